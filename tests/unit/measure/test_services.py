"""A job that waits for a process on its node is spared while that process computes."""

import pytest

from htcondor_lowcpu.condor.reason import hold_reason, reason

from ..fake_node import FakeNode
from ..fake_sockets import HERE, THERE

SERVICE, CHILD, INODE = 50, 51, 7
FULL = 13  # Samples until a job with the timeout of 120 s is stalled.
UNIX = {"kind": "unix", "inode": INODE, "other_end": [], "path": "/run/db", "writing": False}
TCP, PIPE = {"kind": "socket", "inode": INODE, "writing": False}, {"kind": "other"}


@pytest.fixture
def node(tmp_path):
    node = FakeNode(tmp_path, helper=True)
    yield node
    node.close()


def waiting(node, *files, name="postgres", holder=SERVICE):
    """A job that waits on these files, and a service that has been there for long."""
    node.add_process(SERVICE, 1, [name], delay=-900)
    node.add_process(CHILD, SERVICE, ["worker"], delay=-900)
    node.put_stat(SERVICE, name, 1, cpu=500)
    job = node.add_job()
    job.more_figures, job.peers = {"has_socket": True}, {str(INODE): [holder]}
    job.wait = {"call": "read" if len(files) == 1 else "poll", "files": list(files or [UNIX])}
    return job


def causes(node, job, percent=10, samples=3 * FULL, each=lambda _: None):
    """While the service's child uses so much of a core. The job's limit is 5%."""

    def work(sample):
        each(sample)
        node.put_stat(CHILD, "worker", SERVICE, cpu=(node.now - 1000) * percent / 100)

    return node.causes(job, samples, work, cpu=0)


def asked_root(node):
    return [now for what, now in node.access.readers if what == "peers"]


@pytest.mark.parametrize("percent", [5.1, 100])
def test_a_job_is_excused_while_the_service_uses_the_jobs_limit(node, percent):
    job = waiting(node)
    assert set(causes(node, job, percent)[6:]) == {"local-service"}
    assert "it waits for postgres, which is busy" in reason(node.ledger_of(job))
    assert percent < 10 or node.ledger_of(job).seconds_to_hold is None
    assert not node.ledger_of(job).is_long_quiet(node.now)


@pytest.mark.parametrize("percent", [0, 4.9])
def test_an_idle_service_delays_no_hold_and_is_named(node, percent):
    job = waiting(node)
    assert causes(node, job, percent).index("network") + 1 == FULL
    assert "; postgres, at the other end, is idle" in hold_reason(node.ledger_of(job))


def test_the_services_work_stays_in_the_window_after_it_has_stopped(node):
    job = waiting(node)
    causes(node, job, 100)
    later = node.causes(job, 2 * FULL, cpu=0)
    assert later.index("network") + 1 == FULL - 1 and "Starved" not in later


def test_the_excuse_ends_with_the_wait_though_the_connection_stays_open(node):
    job = waiting(node)
    causes(node, job)
    job.wait = {"call": "sleep"}
    assert causes(node, job)[FULL + 2] == "sleep"


def test_root_is_asked_once_and_only_about_a_job_that_is_near_a_stall(node):
    job = waiting(node)
    node.causes(job, 30, cpu=5)
    assert asked_root(node) == []
    began = node.now
    causes(node, job)
    (when,) = asked_root(node)
    assert when >= began + 30


def test_a_job_without_a_socket_is_not_searched(node):
    job = waiting(node)
    job.more_figures = {}
    causes(node, job, samples=FULL - 1)
    assert "waits" not in dict(node.access.readers)


@pytest.mark.parametrize("name", ["condor_schedd", "sssd_nss", "systemd-journal", "rsyslogd"])
def test_the_daemons_that_serve_every_job_shelter_none(node, name):
    assert causes(node, waiting(node, name=name))[FULL - 1] == "network"


def test_a_child_that_has_the_socket_too_counts_once(node):
    job = waiting(node)
    job.peers = {str(INODE): [SERVICE, CHILD]}
    assert causes(node, job, 3)[FULL - 1] == "network"


def test_init_is_no_service(node):
    assert causes(node, waiting(node, holder=1))[FULL - 1] == "network"


def test_a_connection_within_the_job_is_no_service(node):
    job = waiting(node)
    job.peers = {str(INODE): [job.pid, SERVICE]}
    assert causes(node, job)[FULL - 1] == "network"
    job.wait["files"] = [{**UNIX, "inode": 8, "other_end": [job.pid]}]
    causes(node, job)
    assert len(asked_root(node)) == 1


ASKED = {"sent": 99, "received": 9, "ms_since_sent": 50_000, "ms_since_received": 60_000}
ANSWERED = {**ASKED, "ms_since_sent": 70_000}


@pytest.mark.parametrize(
    ("socket", "files", "is_main_thread", "is_excused"),
    [
        (ASKED, [TCP, PIPE], True, True),
        ({**ASKED, "ms_since_sent": 60_000}, [TCP, PIPE], True, True),
        ({**ANSWERED, "received": 0}, [TCP, PIPE], True, True),
        ({**ANSWERED, "ms_since_received": 500}, [TCP, PIPE], True, True),
        (ANSWERED, [TCP, PIPE], True, False),
        ({"sent": 1}, [TCP, PIPE], True, False),
        (ANSWERED, [TCP], False, True),
        ({"sent": 1}, [TCP], True, True),
        ({"sent": 1}, [TCP], False, False),
        ({**ASKED, "peer": THERE}, [TCP], True, False),
        ({**ASKED, "state": 10}, [TCP], True, False),
    ],
    ids=[
        *("asked", "asked at once again", "never answered", "streaming", "answered", "unused"),
        *("part of an answer", "a greeting", "a listening thread", "another host", "a listener"),
    ],
)
def test_which_waits_on_tcp_are_for_an_answer(node, socket, files, is_main_thread, is_excused):
    job = waiting(node, *files)
    job.wait["thread"] = job.pid + (not is_main_thread)
    node.sockets.put(INODE, job, **{"peer": HERE, **socket})
    assert (causes(node, job)[-1] == "local-service") == is_excused


def test_a_service_that_is_found_only_before_the_verdict_is_measured_first(node):
    job = waiting(node)
    wait, job.wait = job.wait, {"call": "sleep"}
    causes(node, job, samples=FULL - 1)
    job.wait = wait
    assert causes(node, job, samples=2) == ["Low", "local-service"]


def test_a_job_is_not_held_while_nobody_can_say_whom_it_waits_for(node):
    job = waiting(node)
    job.peers = None
    assert "network" not in causes(node, job, 0)


def test_a_service_stays_while_the_jobs_threads_cannot_be_read(node):
    job = waiting(node)
    causes(node, job)
    job.wait = None
    assert causes(node, job)[-1] == "local-service"


def test_a_new_process_for_each_request_is_found_with_all_its_work(node):
    job = waiting(node)
    last = [SERVICE]

    def next_request(sample):
        node.remove_process(last[0])
        last[0] = 60 + sample
        node.add_process(last[0], 1, ["backend"], delay=5)
        node.put_stat(last[0], "backend", 1, cpu=5)
        job.wait["files"], job.peers = [{**UNIX, "inode": last[0]}], {str(last[0]): last}

    found = node.causes(job, 3 * FULL, next_request, cpu=0)
    assert found[-1] == "local-service" and "network" not in found


@pytest.mark.parametrize("files", [7, [7], [{"kind": "unix"}], [{**UNIX, "inode": "x"}]], ids=str)
def test_a_malformed_wait_costs_no_verdict(node, files):
    job = waiting(node)
    job.wait["files"] = files
    causes(node, job, samples=FULL)
    assert node.ledger_of(job).verdict.holds


def test_a_socket_that_the_node_does_not_list_hides_no_other_wait(node):
    job = waiting(node, {**TCP, "inode": INODE + 1}, UNIX)
    assert causes(node, job)[-1] == "local-service"


def test_a_holder_of_the_socket_that_has_ended_hides_no_other(node):
    job = waiting(node)
    job.peers = {str(INODE): [SERVICE - 1, SERVICE]}
    assert causes(node, job)[-1] == "local-service"


@pytest.mark.parametrize("percent", [10, 100], ids=["near a stall", "far from one"])
def test_the_successor_of_a_service_that_has_ended_is_looked_for_at_once(node, percent):
    job = waiting(node)
    causes(node, job, percent, samples=8)
    for pid in range(60, 66):
        node.remove_process(job.peers[str(INODE)][0])
        node.add_process(pid, 1, ["backend"], delay=5)
        node.put_stat(pid, "backend", 1, cpu=5)
        job.peers, asked = {str(INODE): [pid]}, len(asked_root(node))
        node.causes(job, 2, cpu=0)
        assert len(asked_root(node)) == asked + 1


def test_a_socket_that_was_opened_just_before_the_verdict_is_searched(node):
    job = waiting(node)
    wait, job.wait, job.more_figures = job.wait, {"call": "sleep"}, {}
    causes(node, job, samples=FULL - 1)
    job.wait, job.more_figures = wait, {"has_socket": True}
    job.use(0.01)
    assert causes(node, job, samples=2) == ["Low", "local-service"]
