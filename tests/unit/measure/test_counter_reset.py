def test_a_burst_that_a_reset_of_the_counter_may_hide_needs_a_whole_new_window(node):
    job = node.add_job(limit=400, earlier_count=1000)
    node.states(job, 10)
    job.earlier_count = 0
    assert node.states(job, 13).index("Stalled") == 12
