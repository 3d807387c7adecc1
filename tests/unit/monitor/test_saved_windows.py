"""Windows outlast a monitor, but only for a run that is provably the same."""

import os
from pathlib import Path

import pytest

from ..fake_node import put

KINDS = ["cgroup2", "cgroup1", "processes", "docker_systemd"]
AFRESH = 60  # Samples until a verdict, after the first.


def idle_job(node, kind="cgroup2"):
    job = node.add_job(kind, timeout=600)
    node.states(job, 50)
    return job


def wait_after_restart(node, job):
    node.restart_monitor()
    return node.states(job, 2 * AFRESH).index("Stalled")


@pytest.mark.parametrize("kind", KINDS)
def test_a_monitor_that_keeps_crashing_holds_the_hung_job_alone(node, kind):
    hung = node.add_job(kind)
    steady = node.add_job("processes")
    bursty = node.add_job("no_pressure")
    for sample in range(60):
        if sample % 4 == 3:
            node.restart_monitor()
        steady.use(0.6)
        bursty.use(7 * (sample % 8 == 3))  # Always while no monitor is there.
        node.step()
        assert "Stalled" not in {node.ledger_of(job).verdict.state for job in (steady, bursty)}
        assert node.ledger_of(hung).verdict.state == "Stalled" or sample < 30 or sample % 4 == 3


def test_time_without_a_monitor_does_not_count(node):
    job = idle_job(node)
    node.monitor.saved.save(node.monitor.runs.values())
    node.now += 300
    assert wait_after_restart(node, job) == AFRESH - 49


def test_a_suspension_is_remembered_until_the_startd_has_told_of_it(node):
    job = idle_job(node)
    node.monitor.saved.save(node.monitor.runs.values())
    job.suspended_seconds = 100
    assert wait_after_restart(node, job) == AFRESH - 49 + 10


def test_a_held_run_is_still_known_as_held_so_that_the_startd_kills_it(node):
    job = idle_job(node)
    assert node.states(job, 11)[-1] == "Stalled"
    job.vacating = True
    node.restart_monitor()
    node.states(job, 2)
    assert node.ledger_of(job).held


def test_a_young_monitor_saves_often(node):
    job = node.add_job(timeout=3600)
    node.states(job, 2)
    first = Path(node.saved_path).read_bytes()
    node.states(job, 2)
    assert Path(node.saved_path).read_bytes() != first


def rewrite(node, change):
    path = Path(node.saved_path)
    path.write_bytes(change(path.read_bytes()))


def restart_job(_, job):
    job.stop()
    job.start()


def reset_counter(_, job):
    job.cpu = 0
    job.use(0)


SPOILERS = {
    "missing": lambda node, _: os.unlink(node.saved_path),
    "empty": lambda node, _: rewrite(node, lambda _: b""),
    "torn": lambda node, _: rewrite(node, lambda data: data[:-40]),
    "flipped": lambda node, _: rewrite(node, lambda data: data.replace(b"600", b"100")),
    "foreign": lambda node, _: rewrite(node, lambda _: b"\xff\x00[1]\n{}"),
    "later format": lambda node, _: rewrite(
        node, lambda data: data.replace(b"windows ", b"windows 9")
    ),
    "reboot": lambda node, _: put(f"{node.proc}/sys/kernel/random/boot_id", "second\n"),
    "long absence": lambda node, _: setattr(node, "now", node.now + 600),
    "restarted job": restart_job,
    "reset counter": reset_counter,
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_any_doubt_costs_the_window_and_nothing_else(node, spoil):
    job = node.add_job(timeout=600)
    node.states(job, 50, cpu=0.01)
    spoil(node, job)
    assert wait_after_restart(node, job) == AFRESH
    assert "Error" not in node.log().replace("[Errno", "")


def test_without_a_cgroup_a_child_that_came_and_went_unseen_costs_the_window(node):
    job = idle_job(node, "processes")
    node.put_stat(job.pid, "job", job.starter, reaped=0.001)
    node.restart_monitor()
    node.step()
    assert node.ledger_of(job).cpu.seconds_left == 600


def test_a_window_that_an_excuse_emptied_does_not_come_back(node):
    job = idle_job(node)
    node.monitor.saved.save(node.monitor.runs.values())
    login = node.new_pid()
    node.add_process(login, job.starter, ["sshd"])
    assert node.states(job, 1) == ["Excused"]
    written = os.stat(node.saved_path)
    node.states(job, 3)
    assert os.stat(node.saved_path) == written
    node.remove_process(login)
    assert wait_after_restart(node, job) == AFRESH


def test_a_file_that_cannot_be_written_is_reported_and_not_left_stale(node):
    job = node.add_job(timeout=600)
    node.states(job, 5)
    os.mkdir(f"{node.saved_path}.new")
    assert node.states(job, AFRESH).index("Stalled") == AFRESH - 5
    assert "cannot save the windows" in node.log()
    assert not os.path.exists(node.saved_path)


def test_a_job_with_a_saved_window_is_not_new_to_a_monitor_that_has_been_away(node):
    job = idle_job(node)
    node.monitor.saved.save(node.monitor.runs.values())
    node.now, node.answers = node.now + 60, False
    node.restart_monitor()
    node.step()
    assert node.ledger_of(job).verdict.cause == "no-answer"


def test_a_window_that_cannot_be_tied_to_its_run_is_not_saved(node):
    job = node.add_job(timeout=600)
    node.add_process(node.new_pid(), 1, ["worker"], "/user.slice/run-1.scope", delay=1)
    node.states(job, 50)
    node.monitor.saved.save(node.monitor.runs.values())
    assert node.monitor.saved.load() == {}
