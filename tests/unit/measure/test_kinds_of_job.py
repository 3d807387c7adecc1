"""The real readers and the real loop, on fixture trees, in the cases that no test pool has."""

import os

import pytest

from htcondor_lowcpu.measure.mounts import mounts as mounts_of
from htcondor_lowcpu.measure.procfs import Procfs

from ..fake_node import PLACES, put

FULL = 13  # Samples: the first, and a window of 120 s.


@pytest.mark.parametrize("kind", PLACES)
def test_each_kind_of_job_is_measured_and_stalls_after_a_full_window(node, kind):
    job = node.add_job(kind)
    assert node.states(job, 30, cpu=5)[1:] == ["Working"] * 29
    run = node.run_of(job)
    assert run.ledger.cpu.recent_percent == pytest.approx(50)
    assert run.ledger.cpu.source == (
        "cgroup1" if job.v1 else kind if kind == "processes" else "cgroup2"
    )
    # A window that still holds 5 s of work is under 5% of 120 s.
    assert node.states(job, 12).index("Stalled") == 10


@pytest.mark.parametrize("kind", PLACES)
def test_a_throttled_job_is_starved(node, kind):
    job = node.add_job(kind)
    assert set(node.states(job, 40, cpu=0.1, waited=9)[2:]) == {"Starved"}
    assert node.states(job, FULL)[-1] == "Stalled"


@pytest.mark.parametrize("kind", ["no_pressure", "cgroup1", "processes"])
def test_a_job_that_never_gets_a_cpu_at_all_is_starved(node, kind):
    job = node.add_job(kind)
    job.state = "R"
    assert set(node.states(job, 40)[3:]) == {"Starved"}


@pytest.mark.parametrize("kind", [kind for kind in PLACES if not kind.startswith("docker")])
def test_a_job_that_has_exited_is_staging_until_its_starter_notices(node, kind):
    job = node.add_job(kind)
    assert node.states(job, 8)[-1] == "Low"
    job.state = "Z"
    job.use(0.0001)
    assert set(node.states(job, 2 * FULL)) == {"Staging"}
    job.stop()
    job.start()
    assert node.states(job, 3, cpu=5)[-1] == "Working"
    assert node.run_of(job).tally.cpu_seconds == pytest.approx(15, abs=0.1)


@pytest.mark.parametrize("kind", PLACES)
def test_suspension_pauses_the_window(node, kind):
    job = node.add_job(kind)
    node.states(job, 6)
    job.suspended = True
    assert set(node.states(job, 100)) == {"Suspended"}
    assert node.queries < 12
    job.suspended = False
    assert node.states(job, 9).index("Stalled") == 7


def test_suspensions_between_samples_are_taken_off_the_window(node):
    job = node.add_job()
    node.states(job, 5)
    job.suspended_seconds = 40
    assert node.states(job, 2 * FULL).index("Stalled") == FULL - 5 + 4 - 1


def test_an_earlier_jobs_count_is_not_this_jobs(node):
    job = node.add_job(earlier_count=9000)
    node.states(job, 3, cpu=1)
    run = node.run_of(job)
    assert (run.tally.cpu_seconds, run.ledger.cpu.recent_percent) == pytest.approx((3, 10))


def test_a_counter_that_falls_was_reset(node):
    job = node.add_job(earlier_count=9000)
    node.states(job, 3, cpu=1)
    job.earlier_count = job.cpu = 0
    node.states(job, 1, cpu=1)
    assert node.ledger_of(job).cpu.recent_percent == pytest.approx(10)


def test_work_that_a_reset_may_have_wiped_out_is_not_taken_for_none(node):
    job = node.add_job(earlier_count=9000)
    node.states(job, FULL - 1)
    job.earlier_count = 0
    assert node.states(job, 2 * FULL).index("Stalled") == FULL - 1


def test_a_pilots_cgroup_is_not_its_payloads(node):
    job = node.add_job()
    put(f"{node.proc}/{job.starter}/cgroup", f"0::{job.path}\n")
    node.states(job, 2)
    assert node.ledger_of(job).cpu.source == "processes"


def test_a_steady_job_costs_the_startd_one_question(node):
    node.states(node.add_job(), 100, cpu=5)
    assert node.queries == 1


def test_no_verdict_without_the_startds_word(node):
    job = node.add_job()
    node.states(job, 2)
    node.answers = False
    assert node.states(job, 30)[-1] == "Unknown"
    node.answers = True
    assert node.states(job, 1) == ["Stalled"]


def test_a_read_that_fails_leaves_the_other_slots_judged(node):
    broken, hung = node.add_job(), node.add_job()
    for _ in range(FULL):
        broken.spoil_counter()
        node.step()
    assert [node.ledger_of(job).verdict.state for job in (broken, hung)] == ["Unknown", "Stalled"]
    assert node.states(broken, FULL).index("Stalled") == FULL - 1


def test_work_that_only_htcondor_sees_empties_the_window_of_a_job_without_a_cgroup(node):
    job = node.add_job("processes", timeout=600)
    job.htcondor_percent = 90
    assert "Stalled" not in node.states(job, 200)
    assert node.ledger_of(job).verdict.cause == "unseen-work"
    job.htcondor_percent = 0
    assert 60 - 1 <= node.states(job, 70).index("Stalled") <= 60 + 6


def test_work_that_only_htcondor_sees_ends_a_stall(node):
    job = node.add_job("processes", timeout=600)
    assert node.states(job, 70)[-1] == "Stalled"
    job.htcondor_percent = 90
    assert node.states(job, 4)[-1] == "Unknown"


def test_a_daemon_of_doubtful_origin_shelters_only_the_jobs_that_it_may_be_from(node):
    one, other, sleeper = (node.add_job("processes") for _ in range(3))
    for _ in range(4):
        node.step()
    orphan = node.new_pid()
    node.add_process(orphan, 1, ["worker"])
    for job in (one, other):
        node.put_stat(job.pid, "job", job.starter, reaped=0.001)
    for seconds in range(30):
        node.put_stat(orphan, "worker", 1, cpu=5 * seconds)
        node.step()
    assert [node.ledger_of(job).verdict.state for job in node.jobs.values()] == ["Unknown"] * 2 + [
        "Stalled"
    ]
    assert node.ledger_of(sleeper).cpu.recent_percent == 0


def test_a_reaped_childs_work_is_counted_once(node):
    job = node.add_job("processes")
    child = node.new_pid()
    node.add_process(child, job.pid, ["child"])
    node.step()
    node.put_stat(child, "child", job.pid, cpu=7)
    node.step()
    node.remove_process(child)
    node.step()  # It ended just after its parent was read.
    node.put_stat(job.pid, "job", job.starter, reaped=9)
    node.step()
    assert node.run_of(job).tally.cpu_seconds == pytest.approx(9)


def test_a_new_rule_does_not_skip_an_excuse(node):
    job = node.add_job(limit=1)
    node.states(job, 30, cpu=0.2)
    job.rule = job.rule._replace(limit=5)
    node.monitor.configure(node.settings)
    states = []
    for _ in range(2):
        job.use(0.2)
        node.put_stat(job.pid, "lowcpu-wait", job.starter, job.cpu)
        node.step()
        states.append(node.ledger_of(job).verdict.state)
    assert states == ["Low", "Excused"]


def test_waiting_that_went_unread_under_a_lower_limit_convicts_nobody(node):
    node.answers = False
    job = node.add_job("cgroup1", timeout=60, limit=50)
    node.states(job, 9, cpu=1, waited=9)
    node.answers = True
    states = node.states(job, 20, cpu=1, waited=9)
    assert "Stalled" not in states
    assert states[-1] == "Starved"


def test_a_job_that_looks_like_a_hook_is_staging_until_named_and_keeps_its_daemon(node):
    job = node.add_job("processes")
    put(f"{node.proc}/{job.starter}/oom_score_adj", "800")
    node.step()
    orphan = node.new_pid()
    node.add_process(orphan, 1, ["worker"])
    put(f"{node.proc}/{orphan}/environ", f"_CONDOR_SCRATCH_DIR=/execute/dir_{job.starter}\0")
    states = []
    for sample in range(30):
        job.reported_pid = job.pid if sample > 2 else None
        node.put_stat(orphan, "worker", 1, cpu=10 * sample)
        states += node.states(job, 1)
    assert (states[0], states[-1], "Stalled" in states) == ("Staging", "Working", False)


def test_the_command_line_of_a_blocked_process_is_not_read(node):
    job = node.add_job()
    job.state = "D"
    os.unlink(f"{node.proc}/{job.pid}/cmdline")
    os.mkdir(f"{node.proc}/{job.pid}/cmdline")  # A read fails here, where a real one would hang.
    assert node.states(job, FULL)[-1] == "Stalled"
    assert node.ledger_of(job).verdict.why == "1 process, job blocked on I/O"


def test_a_large_node_asks_about_new_jobs_together_and_still_in_time(node):
    node.monitor.size.note(512)
    node.add_job(timeout=3600)
    node.step()
    before, job = node.queries, node.add_job(timeout=30)
    states = []
    for _ in range(4):
        states += node.states(job, 1)
        node.add_job(timeout=3600)
    assert (states, node.queries - before) == (["Unknown"] * 3 + ["Low"], 1)
    assert node.monitor.next_verdict() == node.now + 60  # The next question, at the latest.
    assert node.states(job, 4) == ["Low"] * 3 + ["Stalled"]  # The newest job cannot wait longer.
    assert node.ledger_of(job).verdict.holds


def test_on_a_large_node_stalls_share_a_query_and_none_is_held_without_one(node):
    node.monitor.size.note(512)
    jobs = [node.add_job(timeout=timeout) for timeout in range(120, 180, 10)]
    node.states(jobs[0], 9)
    before, held = node.queries, []
    for _ in range(12):
        node.step()
        for job in [job for job in jobs if node.ledger_of(job).verdict.holds]:
            assert node.ledger_of(job).answer.time == node.now
            held.append(node.now), jobs.remove(job), node.end_job(job)
    assert not jobs and node.queries - before == len(set(held)) == 2
    assert "Unknown" not in node.log()


@pytest.mark.parametrize("enforced", [True, False])
def test_on_a_large_node_a_stall_that_stands_does_not_wait_for_others(node, enforced):
    node.monitor.size.note(512)
    job, other = node.add_job(timeout=60), node.add_job(timeout=9000)
    job.rule = job.rule._replace(enforced=enforced)
    node.states(job, 9)
    for number in range(8):
        if number % 2:
            node.ledger_of(other).answer.outdate()
        elif not enforced:
            node.ledger_of(job).answer.outdate()
        assert node.states(job, 1) == ["Stalled"]


def test_a_resumption_is_noticed_right_after_a_read_that_failed(node):
    job = node.add_job("processes")
    node.states(job, 3)
    job.suspended = True
    assert node.states(job, 30)[-1] == "Suspended"
    job.spoil_counter()
    node.step()
    job.suspended = False
    assert node.states(job, 1) != ["Suspended"]


def test_a_mount_point_may_have_any_name(node):
    with open(f"{node.proc}/self/mountinfo", "ab") as mounts:
        mounts.write(b"9 2 0:9 / /mnt/a\rb\x0b\x85\xff\\040-\\040c rw - fuse  rw\n")
    node.restart_monitor()
    assert node.states(node.add_job(), FULL)[-1] == "Stalled"
    assert os.fsencode(mounts_of(Procfs(node.proc))[-1].point) == b"/mnt/a\rb\x0b\x85\xff - c"


def test_a_login_excuses_no_job_that_is_working(node):
    job = node.add_job()
    node.states(job, 3, cpu=9)
    node.add_process(node.new_pid(), job.starter, ["sshd"])
    assert node.states(job, 3, cpu=9) == ["Working"] * 3
