"""A large node books a steady job's samples together. That may hide nothing, and lose nothing."""

import os

import pytest

from htcondor_lowcpu.core.rule import output_rule
from htcondor_lowcpu.monitor import steady
from htcondor_lowcpu.publish import size, slot_ad

from ..core.bench import Bench
from ..fake_node import FakeNode, put
from ..fake_sockets import FakeSockets

KINDS = ["cgroup2", "cgroup1", "processes"]
LONG, FULL = 1800, 181
FAR_ABOVE = 15  # CPU seconds in a sample, at the limit of 5%.


@pytest.fixture(autouse=True)
def every_node_is_large(monkeypatch):
    monkeypatch.setattr(size, "LARGEST_SMALL_NODE", 0)


def is_booked(node, job, cpu=0.0):
    node.states(job, 1, cpu)
    return node.ledger_of(job).last.now == node.now


def steady_job(node, kind="cgroup2", cpu=0.0, **rule):
    """It has just had a full sample, and would not have another for a minute or three."""
    job = node.add_job(kind, timeout=LONG, **rule)
    period = 18 if cpu >= FAR_ABOVE else 6
    node.states(job, 9, cpu)
    assert any(is_booked(node, job, cpu) for _ in range(period))
    assert [is_booked(node, job, cpu) for _ in range(period)] == [*[False] * (period - 1), True]
    return job


@pytest.mark.parametrize("kind", KINDS)
def test_the_history_has_the_work_that_was_not_booked_yet(node, kind):
    job = steady_job(node, kind, cpu=9)
    assert not any(is_booked(node, job, 9.5) for _ in range(4))
    assert node.record_of(job)["cpu_seconds"] == pytest.approx(job.cpu)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("before", "after"), [(9, 8), (9, 10), (0, 0.02), (0.49, 0.51), (0.51, 0.49)]
)
def test_a_change_of_pace_is_booked_at_once(node, kind, before, after):
    job = steady_job(node, kind, before)
    assert [is_booked(node, job, cpu) for cpu in (before, before, after)] == [False, False, True]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("samples", [0, 2, 4, 17])
def test_a_hang_is_found_at_the_same_sample_as_on_a_small_node(node, kind, samples):
    job = steady_job(node, kind, cpu=100)
    node.states(job, samples, cpu=100)
    assert node.states(job, FULL + 1).index("Stalled") in (FULL - 2, FULL - 1)


@pytest.mark.parametrize("cpu", [2, FAR_ABOVE - 1, FAR_ABOVE + 1])
def test_a_hang_is_never_found_early_and_at_most_a_thirtieth_of_the_timeout_late(node, cpu):
    job = steady_job(node, cpu=cpu)
    node.states(job, 107, cpu)
    due = LONG - 10 * (LONG * 0.05) / cpu  # Until then, its window holds enough of its work.
    found = 10 * (node.states(job, FULL + 1).index("Stalled") + 1)
    assert due <= found <= due + LONG / 30 + 10


def test_every_sample_is_booked_as_a_verdict_draws_near(node):
    node.now = 1040  # Full samples come at whole minutes.
    job = steady_job(node)
    booked = []
    while node.ledger_of(job).verdict.state != "Stalled":
        booked.append(is_booked(node, job))
    assert booked[-9:] == [True] * 9


def test_time_in_which_the_monitor_did_not_run_still_does_not_count(node):
    run = node.run_of(steady_job(node))
    left = run.ledger.seconds_left
    node.step(70)
    assert run.ledger.seconds_left == left


@pytest.mark.parametrize(
    "change",
    [
        lambda job: setattr(job, "rule", job.rule._replace(timeout=300)),
        lambda job: setattr(job, "rule", job.rule._replace(output=output_rule(99999))),
        lambda job: setattr(job, "gpus", 1),
        lambda job: setattr(job, "suspended", True),
    ],
    ids=["short timeout", "output timeout", "gpu", "suspended"],
)
def test_some_jobs_are_always_sampled_from_the_next_reconfig(node, change):
    change(job := steady_job(node))
    node.monitor.configure(node.settings)
    assert all(is_booked(node, job) for _ in range(12))


@pytest.mark.parametrize("kind", KINDS)
def test_a_busy_job_that_ends_is_seen_at_once(node, kind):
    (job := steady_job(node, kind, cpu=FAR_ABOVE + 1)).stop()
    node.step()
    assert node.ledger_of(job).verdict.state == "Staging"


def test_a_login_is_seen_at_once(node):
    job = steady_job(node)
    node.add_process(node.new_pid(), job.starter, ["sshd"])
    assert node.states(job, 1) == ["Excused"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_counter_that_cannot_be_read_is_not_one_that_stands_still(node, kind):
    job = steady_job(node, kind)
    job.use(0.001)
    job.spoil_counter()
    node.step()
    assert node.ledger_of(job).verdict.state == "Unknown"


def discard_children(node, job):
    with open(path := f"{node.proc}/{job.pid}/stat") as file:
        fields = file.read().split()
    put(path, " ".join([*fields[:32], str(1 << 16), *fields[33:]]))


@pytest.mark.parametrize(
    "event",
    [
        lambda node, job: node.add_process(node.new_pid(), job.pid, ["worker"]),
        lambda node, job: node.put_stat(job.pid, "job", job.starter, reaped=0.001),
        lambda node, job: node.put_stat(job.pid, "job", job.starter, state="Z"),
        lambda node, job: node.run_of(job).job.meter.follow(job.starter),
        lambda node, job: node.run_of(job).job.maybe_mine.follow(job.starter),
        lambda node, job: setattr(node.run_of(job).job, "rounds_since_orphan", 0),
        discard_children,
    ],
    ids=["child", "reaped", "ended", "orphan", "doubtful orphan", "chain", "ignores SIGCHLD"],
)
def test_without_a_cgroup_any_sign_of_other_processes_gets_a_full_sample(node, event):
    job = steady_job(node, "processes")
    job.use(0.001)
    event(node, job)
    node.step()
    assert node.ledger_of(job).last.now == node.now


def test_a_lost_child_is_looked_for_in_the_next_sample_too(node):
    job = steady_job(node, "processes")
    job.use(0.001)
    node.put_stat(job.pid, "job", job.starter, reaped=0.001)
    node.step()
    node.step()
    assert node.ledger_of(job).last.now == node.now


def test_steady_jobs_are_excused_as_soon_as_an_outage_begins(node):
    jobs = [node.add_job(timeout=LONG, owner=owner) for owner in "ab"]
    node.now += 900  # They may have worked before the monitor came.
    third = node.add_job(timeout=LONG, owner="c")
    node.states(third, 20, cpu=9)
    while not node.monitor.in_outage:
        assert node.states(third, 1) != ["Stalled"]
    assert [node.ledger_of(job).verdict.cause for job in jobs] == ["outage"] * 2


@pytest.mark.parametrize("with_another", [False, True])
def test_a_connection_that_ends_between_two_full_samples_is_counted(tmp_path, with_another):
    sockets = FakeSockets()
    node = FakeNode(tmp_path, sockets=sockets)
    node.now = 1040  # Full samples come at whole minutes.
    if with_another:
        node.add_job(timeout=120)  # It asks for a look in every round.
    job = node.add_job(timeout=LONG)
    sockets.put(1, job, cgroup=os.stat(job.directory).st_ino)
    node.states(job, 16)
    sockets.put(1, job, 10**8)
    sockets.end(1)
    assert node.states(job, 6) == ["Low"] * 5 + ["Excused"]
    assert node.run_of(job).tally.io_bytes == 10**8
    node.close()


def test_a_new_busy_job_shows_no_io_rate_and_is_watched_no_longer_than_on_a_small_node(tmp_path):
    node = FakeNode(tmp_path, sockets=FakeSockets())
    job = node.add_job(timeout=LONG)
    assert node.states(job, 5, FAR_ABOVE + 1)[-1] == "Working"
    assert node.network.shares
    assert slot_ad.of_run(node.ledger_of(job), 0)["RecentIORate"] is None
    node.states(job, 4, FAR_ABOVE + 1)
    assert not node.network.shares
    node.close()


def test_a_busy_job_without_io_figures_keeps_its_pace():
    bench = Bench()
    assert bench.step(10, cpu=20, quiet=False)[-1] == "Working"
    expected = steady.expectation(bench.ledger)
    assert expected.lowest < 200 < expected.highest
