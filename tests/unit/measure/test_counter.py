"""With a counter, a job's traffic is its own, whatever else happens on its node."""

import pytest

from htcondor_lowcpu.core.rule import Rule

from ..fake_node import FakeNode
from ..runs import shown, with_rules

FULL = 13


@pytest.fixture
def node(tmp_path):
    node = FakeNode(tmp_path, helper=True)
    yield node
    node.close()


def causes(node, job, samples, cpu=0.001, **each_sample):
    """Beside a stream of short connections that could be anybody's."""
    found = []
    for _ in range(samples):
        node.sockets.put(cookie := int(node.now), moved=10**6)
        node.sockets.end(cookie)
        if job.counter:
            job.counter.add(**each_sample)
        node.states(job, 1, cpu)
        found.append(node.ledger_of(job).verdict.cause or node.ledger_of(job).verdict.state)
    return found


@pytest.mark.parametrize("kind", ["cgroup2", "docker_systemd"])
@pytest.mark.parametrize(
    ("traffic", "last"),
    [
        ({}, "idle"),
        ({"sent": 4000, "received": 5900}, "idle"),
        ({"sent": 5100, "received": 5100}, "io"),
        ({"sent": 10**9, "looped": 10**9}, "idle"),
        ({"sent": 10**9 + 10_100, "looped": 10**9}, "io"),
        ({"sent": 10**9, "looped": 2 * 10**9, "received": 10_100}, "io"),
    ],
    ids=["none", "too little", "echo", "itself", "itself and others", "multicast to itself"],
)
def test_only_its_traffic_with_others_counts(node, kind, traffic, last):
    found = causes(node, node.add_job(kind), FULL, **traffic)
    assert (found[-1], "shared-io" in found) == (last, False)


def test_its_stated_rate_is_its_own_and_no_sample_lists_sockets(node):
    job, dumps = node.add_job(), node.sockets.dumps
    causes(node, job, 9, received=3000)
    ad = shown(node.ledger_of(job), 0)
    assert (ad["RecentIORate"], ad["LowCPUIOSource"]) == (300, "counter")
    assert node.sockets.dumps == dumps + 1  # For the diagnosis that goes with its notice.


@pytest.mark.parametrize("kind", ["cgroup1", "processes", "refused"])
def test_without_one_the_fallback_spares_the_job(node, kind):
    node.access.counts = kind != "refused"
    job = node.add_job("cgroup2" if kind == "refused" else kind)
    assert set(causes(node, job, 2 * FULL)[1:]) == {"shared-io"}
    assert shown(node.ledger_of(job), 0)["LowCPUIOSource"] == "sockets"


def test_a_helper_that_comes_late_takes_over_from_the_fallback(node):
    node.access.counts, job = False, node.add_job()
    causes(node, job, 5)
    node.access.counts = True
    assert causes(node, job, 2 * FULL).index("idle") == FULL - 1
    assert not node.network.shares


def test_a_job_with_work_outside_its_cgroup_goes_over_to_the_fallback(node):
    job = node.add_job()
    causes(node, job, 3)
    node.add_process(node.new_pid(), 1, ["curl"], "/user.slice/run-1.scope")
    assert causes(node, job, 2 * FULL)[-1] == "shared-io"
    assert not job.counter.is_attached


@pytest.mark.parametrize(
    "end",
    [
        lambda node, job: node.end_job(job) or node.step(),
        lambda node, job: job.stop() or node.step(),
        lambda node, job: node.states(job, 9, cpu=9),
    ],
    ids=["ended", "staging", "busy"],
)
def test_the_counter_goes_when_it_is_not_needed(node, end):
    job = node.add_job()
    node.states(job, 3)
    assert job.counter.is_attached
    end(node, job)
    assert not job.counter.is_attached


def test_a_download_that_has_stopped_is_low_in_time_for_a_warning(node):
    job = node.add_job(timeout=1800)
    causes(node, job, 9, received=10**9)
    states = node.states(job, 181)
    assert (states.index("Low"), states.index("Stalled")) == (5, 179)


def test_a_job_keeps_its_counter_while_it_stays_quiet(node):
    job = node.add_job()
    causes(node, job, 3)
    first = job.counter
    causes(node, job, 6)
    assert job.counter is first and first.is_attached


def test_a_helper_that_refuses_is_seldom_asked_again_and_the_fallback_goes_on(node, monkeypatch):
    asked = []
    monkeypatch.setattr(node.access, "count", lambda *_: asked.append(node.now))
    job = node.add_job(timeout=6000)
    causes(node, job, 2)
    shares = set(node.network.shares)
    causes(node, job, 50)
    assert len(asked) == 3 and node.network.shares == shares != set()


def test_a_heartbeat_over_the_limit_does_not_begin_the_watch_on_its_traffic_anew(node):
    job = node.add_job()
    found = [causes(node, job, 1, cpu=0.6 * (n % 4 == 0))[0] for n in range(3 * FULL)]
    assert "idle" in found[: FULL + 1]


def test_a_job_with_io_turned_off_gets_no_counter(node):
    job = node.add_job()
    job.rule = job.rule._replace(io_limit=0)
    causes(node, job, 3)
    assert node.run_of(job).job.io.files is None and not node.network.shares
    assert not (job.counter and job.counter.is_attached)


@pytest.mark.parametrize(("received", "is_held"), [(0, True), (10**8, False)])
def test_the_traffic_of_a_busy_job_is_counted_while_its_gpu_is_idle(node, received, is_held):
    job = node.add_job()
    job.gpus, job.rule = 1, with_rules(job.rule, gpu=Rule(120, 1, enforced=True))
    assert ("idle-gpu" in causes(node, job, 3 * FULL, cpu=9, received=received)) == is_held


def test_a_job_that_has_never_been_quiet_loses_its_counter_once_it_has_a_rate(node):
    job = node.add_job()
    assert node.states(job, 3, cpu=0.6)[-1] == "Working"
    assert node.ledger_of(job).cpu.io.traffic is None
