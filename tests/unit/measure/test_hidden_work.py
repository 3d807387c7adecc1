"""Work and waiting that a job's own counters miss, and waiting that is no excuse."""

import tracemalloc

import pytest

from ..fake_node import STARTD, put

FULL = 13
ELSEWHERE = "/user.slice/user-500.slice/run-1.scope"


@pytest.mark.parametrize("kind", ["cgroup2", "no_pressure", "processes"])
def test_the_moment_that_each_wake_up_waits_is_no_excuse(node, kind):
    assert node.states(node.add_job(kind, limit=1), FULL, cpu=0.07, waited=0.23)[-1] == "Stalled"


@pytest.mark.parametrize("kind", ["cgroup2", "no_pressure", "processes"])
def test_waiting_excuses_a_job_that_would_reach_its_limit_without_it(node, kind):
    assert "Stalled" not in node.states(node.add_job(kind, limit=1), 40, cpu=0.09, waited=1)


@pytest.mark.parametrize(
    ("idle", "churns", "state", "last"),
    [
        (0, 1, "R", "Starved"),
        (900, 1, "R", "Stalled"),
        (0, 0, "R", "Stalled"),
        (0, 1, "S", "Stalled"),
    ],
)
def test_waiting_that_ended_with_its_processes_spares_on_a_crowded_node(
    node, idle, churns, state, last
):
    job = node.add_job("no_pressure", limit=50)
    put(f"{node.proc}/{job.pid}/status", "\nUid:\t500\nCpus_allowed:\t0,00000002\n")
    for n in range(2 * FULL):
        rows = f"cpu0 0 0 0 {1000 * n} 0\ncpu1 {(1000 - idle) * n} 0 0 {idle * n} 0\n"
        put(f"{node.proc}/stat", rows)
        job.use(1)
        node.put_stat(job.pid, "job", job.starter, job.cpu, state, reaped=0.001, faults=churns * n)
        node.step()
    assert node.ledger_of(job).verdict.state == last


@pytest.mark.parametrize("kind", ["cgroup2", "processes"])
@pytest.mark.parametrize(
    ("user", "cgroup", "delay", "same_session", "spared"),
    [
        (500, ELSEWHERE, 0, False, True),
        (0, ELSEWHERE, 0, True, True),
        (501, ELSEWHERE, 0, False, False),
        (500, ELSEWHERE, -500, False, False),
        (500, "/htcondor/condor_execute_slot1_9@host", 0, False, False),
    ],
    ids=["systemd-run", "sudo", "another user's", "older", "another job's"],
)
def test_a_detached_worker_in_another_cgroup(node, kind, user, cgroup, delay, same_session, spared):
    job = node.add_job(kind)
    node.states(job, FULL - 1)
    worker = node.new_pid()
    node.add_process(worker, 1, ["worker"], cgroup, delay=delay)
    put(f"{node.proc}/{worker}/status", f"\nUid:\t{user}\n")
    states = []
    for n in range(1, FULL):
        node.put_stat(worker, "worker", 1, cpu=9 * n, session=job.pid if same_session else worker)
        states += node.states(job, 1)
    assert set(states) == {"Unknown" if spared else "Stalled"}


@pytest.mark.parametrize("kind", ["cgroup2", "cgroup1"])
def test_a_child_that_leaves_the_cgroup_counts_though_it_ends_before_the_window_does(node, kind):
    job = node.add_job(kind)
    node.states(job, 2, cpu=9)
    worker = node.new_pid()
    node.add_process(worker, job.pid, ["worker"], ELSEWHERE, job.v1)
    for n in range(FULL - 3):
        node.put_stat(worker, "worker", job.pid, cpu=9 * n)
        node.states(job, 1, cpu=0.001)
    node.remove_process(worker)
    assert node.states(job, 2 * FULL).index("Stalled") >= FULL - 3


@pytest.mark.parametrize("is_another", [False, True], ids=["the same process", "a reused pid"])
def test_a_child_that_leaves_the_cgroup_counts_while_its_parent_sleeps(node, is_another):
    job, worker = node.add_job(), node.new_pid()
    node.network.proc.cpu_clock = lambda pid: node.now if pid == worker else 1
    node.add_process(worker, job.pid, ["worker"], job.path)
    put(f"{job.directory}/cgroup.procs", f"{job.pid}\n{worker}\n")
    node.states(job, 2)
    node.states(job, 2, cpu=9)
    if is_another:
        node.remove_process(worker)
        node.add_process(worker, STARTD, ["another"], ELSEWHERE)
    put(f"{node.proc}/{worker}/cgroup", f"0::{ELSEWHERE}\n")
    put(f"{job.directory}/cgroup.procs", f"{job.pid}\n")
    for n in range(FULL - 3):
        node.put_stat(worker, "worker", STARTD if is_another else job.pid, cpu=9 * n)
        node.states(job, 1)
    node.remove_process(worker)
    assert (node.states(job, 2 * FULL).index("Stalled") >= FULL - 3) != is_another


def test_short_lived_orphans_count_for_the_job_that_has_them_and_for_no_other(node):
    job, sleeper = node.add_job("processes"), node.add_job("processes")
    node.states(job, 3)
    node.put_stat(job.pid, "job", job.starter, reaped=0.001)
    for n in range(3 * FULL):
        worker = node.new_pid()
        node.add_process(worker, 1, ["worker"])
        node.put_stat(1, "init", 0, reaped=1.6 * n)
        node.step()
        assert node.ledger_of(job).verdict.state != "Stalled"
        node.remove_process(worker)
    assert node.ledger_of(sleeper).verdict.state == "Stalled"
    assert node.states(job, FULL)[-1] == "Stalled"


@pytest.mark.parametrize("samples", [3, FULL - 1])
def test_a_whole_new_window_begins_after_work_that_left_no_count(node, samples):
    job = node.add_job(limit=50, earlier_count=100)
    node.states(job, samples)
    job.earlier_count = 0
    assert node.states(job, FULL).index("Stalled") == FULL - 1


@pytest.mark.parametrize(
    ("kind", "cpu", "kept"),
    [("cgroup2", 1, True), ("no_pressure", 0, True), ("no_pressure", 1, False)],
)
def test_a_raised_limit_restarts_the_window_only_if_waiting_went_unread(node, kind, cpu, kept):
    job = node.add_job(kind)
    node.states(job, FULL - 3, cpu)
    job.rule = job.rule._replace(limit=50)
    node.monitor.configure(node.settings)
    assert ("Stalled" in node.states(job, 6, cpu)) == kept


def test_a_stall_that_is_only_recorded_gets_one_thorough_look(node):
    job = node.add_job()
    job.rule = job.rule._replace(enforced=False)
    looks = []
    for _ in range(2 * FULL):
        node.states(job, 1)
        looks.append(node.ledger_of(job).last.processes is not None)
    assert node.ledger_of(job).verdict.state == "Stalled"
    assert looks.count(True) == 1


def test_a_job_keeps_no_list_of_the_nodes_other_processes(node):
    for _ in range(100):
        node.add_process(node.new_pid(), 1, ["daemon"])
    tracemalloc.start()
    sizes, jobs = [], []
    for _ in range(8):
        jobs.append(node.add_job())
        for _ in range(3):
            for job in jobs:
                job.use(9)
            node.step()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert (sizes[-1] - sizes[2]) / 5 < 35_000


def test_a_burst_that_a_reset_of_the_counter_may_hide_needs_a_whole_new_window(node):
    job = node.add_job(limit=400, earlier_count=1000)
    node.states(job, 10)
    job.earlier_count = 0
    assert node.states(job, 13).index("Stalled") == 12
