"""Diagnoses that real programs cannot easily be made to give."""

import os
import re
import socket

import pytest

from htcondor_lowcpu.condor.reason import reason
from htcondor_lowcpu.core import evidence
from htcondor_lowcpu.core.process import Process
from htcondor_lowcpu.core.verdict import Diagnosis
from htcondor_lowcpu.diagnose import scene, stall
from htcondor_lowcpu.diagnose.scene import Link, Scene
from htcondor_lowcpu.diagnose.stall import Use
from htcondor_lowcpu.measure.owner import Owner
from htcondor_lowcpu.measure.sockets import CONNECTING
from htcondor_lowcpu.publish import slot_ad

from ..fake_node import FakeNode, put
from ..fake_sockets import HERE, FakeSockets
from ..runs import shown

QUIET = {"ms_since_received": 125_000, "ms_since_sent": 125_000, "sent": 80}
HEDGED = "job has had nothing from 10.0.0.2:443 for {}, and may be waiting for it"
PLAIN = "1 process, job sleeping"


@pytest.fixture
def sockets():
    return FakeSockets()


@pytest.fixture
def node(tmp_path, sockets):
    node = FakeNode(tmp_path, sockets=sockets)
    yield node
    node.close()


def stalled(node, job, cpu=0.0):
    assert node.states(job, 14, cpu)[-1] == "Stalled"
    return node.run_of(job)


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("cgroup2", QUIET, "job has had nothing from 10.0.0.2:443 for 2m 5s"),
        ("cgroup2", {**QUIET, "unsent": 9}, "job waits to send to 10.0.0.2:443"),
        ("cgroup2", {**QUIET, "state": CONNECTING}, "job cannot connect to 10.0.0.2:443"),
        ("cgroup2", {**QUIET, "ms_since_received": 900_000}, HEDGED.format("15m")),
        ("cgroup2", {**QUIET, "received": 500}, HEDGED.format("2m 5s")),
        ("cgroup2", {**QUIET, "sent": 1}, HEDGED.format("2m 5s")),
        ("processes", QUIET, PLAIN),  # It may be that of another job of the same user.
        ("processes", {**QUIET, "ports": (40000, 9618)}, PLAIN),
        ("cgroup2", {"ms_since_received": 3000}, PLAIN),
        ("cgroup2", {**QUIET, "unread": 9}, PLAIN),
        ("cgroup2", {**QUIET, "state": 8}, PLAIN),
        ("cgroup2", {**QUIET, "state": 10}, PLAIN),
        ("cgroup2", {**QUIET, "cgroup": 1}, PLAIN),
        ("cgroup2", {**QUIET, "peer": HERE, "ports": (7, 7)}, PLAIN),
    ],
)
def test_a_connection_is_blamed_only_as_far_as_it_is_known(node, sockets, kind, fields, words):
    job = node.add_job(kind)
    sockets.put(1, job, **fields)
    why = stalled(node, job).ledger.verdict.why
    assert why.endswith(words)


def test_a_users_connection_is_pinned_only_on_the_job_that_waits_on_it(tmp_path, sockets):
    node = FakeNode(tmp_path, sockets=sockets, helper=True)
    client, other = node.add_job("processes"), node.add_job("processes")
    sockets.put(1, client, **QUIET)
    client.wait = {"call": "read", "files": [{"kind": "socket", "inode": 1}]}
    places = [stalled(node, job).ledger.verdict.diagnosis.place for job in (client, other)]
    node.close()
    assert places == ["10.0.0.2:443", None]


@pytest.mark.parametrize(("kind", "samples", "told"), [
    ("cgroup2", 14, True), ("cgroup2", 6, False), ("processes", 14, False)
])  # fmt: skip
def test_a_client_is_told_of_traffic_that_is_its_own_and_goes_on(
    node, sockets, kind, samples, told
):
    job = node.add_job(kind)
    for sample in range(14):
        sockets.put(1, job, moved=4500 * min(sample, samples))
        node.step()
    words = "traffic is 450 B/s. If that traffic is progress, set LowCPUIOLimit below it."
    assert node.ledger_of(job).verdict.holds
    said = reason(node.ledger_of(job))
    assert (words in said, "traffic" in said) == (told, told)


def test_a_containers_own_connections_are_read(node):
    job = node.add_job("docker_systemd")
    os.unlink(f"{node.proc}/{job.pid}/net/dev")
    put(f"{node.proc}/{job.pid}/net/dev", "")
    peer = int.from_bytes(socket.inet_aton("10.1.4.7"), "little")
    line = f"   0: 0200090A:9C40 {peer:08X}:0446 01 00000000:00000000 00:00000000 00000000 500 0 77"
    put(f"{node.proc}/{job.pid}/net/tcp", f"heading\n{line}\n")
    assert stalled(node, job).ledger.verdict.diagnosis.place == "10.1.4.7:1094"


@pytest.mark.parametrize(
    ("events", "cause"), [("oom 3\noom_kill 0\n", "idle"), ("oom_kill 1\n", "out-of-memory")]
)
def test_a_kill_for_lack_of_memory_needs_the_cgroups_record(node, events, cause):
    job = node.add_job()
    put(f"{job.directory}/memory.events", events)
    run = stalled(node, job)
    words = "; the kernel killed 1 process of this job for lack of memory. Raise request_memory."
    assert (run.ledger.verdict.cause, words in reason(run.ledger)) == (cause, cause != "idle")


@pytest.mark.parametrize("holder", ["own", "other", "init", "gone"])
def test_who_has_the_lock(node, holder):
    job, other = node.add_job(), node.add_job()
    pid = {"own": job.pid, "other": other.pid, "init": 1, "gone": 9999}[holder]
    put(
        f"{node.proc}/locks",
        "1: POSIX  ADVISORY  WRITE 7 08:01:5 0 EOF\n"
        f"2: FLOCK  ADVISORY  WRITE {pid} 08:01:9 0 EOF\n"
        "2: -> FLOCK  ADVISORY  WRITE 8 08:01:9 0 EOF\n"
        f"2:  -> FLOCK  ADVISORY  READ {job.pid} 08:01:9 0 EOF\n",
    )
    whose = {"own": " (this job)", "other": " (another job)"}.get(holder, "")
    who = "another process" if holder == "gone" else f"process {pid}{whose}"
    assert (
        stalled(node, job).ledger.verdict.why
        == f"1 process, job waits for a file lock that {who} has"
    )


def test_the_holder_of_an_ofd_lock_is_not_guessed(node):
    job = node.add_job()
    put(
        f"{node.proc}/locks",
        "1: OFDLCK ADVISORY  WRITE -1 08:01:9 0 EOF\n"
        f"1: -> POSIX  ADVISORY  WRITE {job.pid} 08:01:9 0 EOF\n",
    )
    assert stalled(node, job).ledger.verdict.why == "1 process, job waits for a file lock"


def test_a_job_at_a_steady_tenth_of_a_core_is_slow(node):
    job = node.add_job(limit=40)
    job.state = "D"  # As any job can be, for a moment.
    said = reason(stalled(node, job, cpu=1).ledger)
    assert node.ledger_of(job).verdict.cause == "slow"
    assert "request fewer" in said
    assert "LowCPUTimeout" not in said


def test_a_job_that_has_fallen_to_a_tenth_of_a_core_may_be_stuck(node):
    job = node.add_job(limit=40)
    node.states(job, 10, cpu=80)
    said = reason(stalled(node, job, cpu=1).ledger)
    assert (node.ledger_of(job).verdict.cause, "request fewer" in said) == ("idle", True)


def test_a_job_that_works_on_too_few_cores_is_not_said_to_wait(node, sockets):
    job = node.add_job(limit=400)
    sockets.put(1, job, **QUIET)
    run = stalled(node, job, cpu=10)
    assert (run.ledger.verdict.cause, run.ledger.verdict.why) == (
        "slow",
        "1 process, job is running",
    )
    assert "request fewer" in reason(run.ledger)


def test_a_diagnosis_outlasts_what_the_hold_does_to_the_job(node):
    job = node.add_job()
    job.state = "D"
    run = stalled(node, job)
    job.state = "T"
    node.states(job, 2)
    assert (run.ledger.verdict.cause, run.tally.diagnosis.cause) == ("file", "file")


def test_what_an_earlier_job_left_in_the_cgroup_is_not_blamed_on_this_one(node):
    node.add_process(77, 1, ["cat"])
    node.put_stat(77, "cat", 1, state="D")
    node.step()
    job = node.add_job()
    put(f"{job.directory}/cgroup.procs", f"77\n{job.pid}\n")
    put(f"{job.directory}/memory.events", "oom_kill 1\n")
    assert stalled(node, job).ledger.verdict.why == PLAIN


def test_a_fault_in_the_diagnosis_does_not_cost_the_hold(node, monkeypatch):
    monkeypatch.setattr(stall, "diagnose", lambda *_: {}["fault"])
    assert stalled(node, node.add_job()).ledger.verdict.holds
    assert "could not be diagnosed: KeyError" in node.log()


def process(pid, name, parent=1, state=b"S", threads=1):
    return Process(pid, name, state, parent, 0, 0, 0, 0, 0, threads, pid, 0, 0)


def seen(*processes, links=()):
    return Scene(processes, {p.pid: [p] for p in processes}, {}, list(links), 0)


def test_a_process_whose_main_thread_has_ended_has_not_exited():
    headless, dead = process(5, b"sim", state=b"Z", threads=2), process(6, b"gone", state=b"Z")
    assert [row["state"] for row in evidence.table([dead, headless])] == ["sleeping", "exited"]


@pytest.mark.parametrize(("parent", "who"), [(b"job.sh", "gzip"), (b"python", "the job")])
def test_a_connection_is_not_pinned_on_one_of_two_programs(parent, who):
    link = Link(7, "10.0.0.2:443", "receiving", 100, True, True)
    found = stall.diagnose(
        seen(process(5, parent), process(6, b"gzip", 5), links=[link]), Use(), 100, []
    )
    assert found.public == f"2 processes, {who} has had nothing from 10.0.0.2:443 for 1m 40s"


@pytest.mark.parametrize(("reader", "writer", "blamed"), [(5, 6, True), (6, 5, False)])
def test_of_two_processes_born_in_one_tick_the_second_is_the_one_left_behind(
    reader, writer, blamed
):
    twins = [process(pid, b"job")._replace(started=100) for pid in (5, 6)]
    pipe = {"kind": "pipe", "writing": False, "other_end": [writer]}
    wait = {"pid": reader, "thread": reader, "call": "read", "files": [pipe]}
    assert (stall.diagnose(seen(*twins), Use(), 100, [wait]).cause == "pipe") == blamed


SLEEP, LOOP = {"call": "sleep"}, {"call": "poll", "files": [{"kind": "other"}]}
EVENT = "sim waits for an event or a timer"


def diagnosed(*pairs, use=None):
    """Each pair is a process and its wait, if that could be read."""
    waits = [{"pid": each.pid, "thread": each.pid, **wait} for each, wait in pairs if wait]
    return stall.diagnose(seen(*(each for each, _ in pairs)), use or Use(), 100, waits)


@pytest.mark.parametrize(
    ("ticks", "waits", "words"),
    [
        (500, (LOOP, SLEEP), EVENT),
        (500, (None, None), "sim sleeping"),
        (500, (SLEEP, SLEEP), "sim sleeps on a timer"),
        (500, ({"call": "child"}, SLEEP), "logger sleeps on a timer"),
        (10, (LOOP, SLEEP), f"logger sleeps on a timer, and {EVENT}"),
    ],
)
def test_a_process_that_ticks_is_not_blamed_for_the_main_program(ticks, waits, words):
    both = process(5, b"sim")._replace(cpu=ticks), process(6, b"logger", 5)._replace(cpu=10)
    assert diagnosed(*zip(both, waits)).public == f"2 processes, {words}"


@pytest.mark.parametrize("name", [b"docker-init", b"starter", b"squashfuse_ll"])
def test_what_runs_a_container_is_not_taken_for_the_main_program(name):
    runtime = process(5, name)._replace(cpu=500), {"call": "signal"}
    found = diagnosed(runtime, (process(6, b"sim", 5), SLEEP))
    assert found.public == "2 processes, sim sleeps on a timer"


def test_what_runs_a_container_is_not_blamed_for_a_vague_wait():
    runtime = process(5, b"docker-init"), {"call": "signal"}
    timed = {"call": "futex", "timed": True, "shared": False}
    found = diagnosed(runtime, (process(6, b"sim", 5), timed))
    assert found.public == "2 processes, sim waits for a timer or a thread"


def test_a_child_that_reads_its_parents_output_is_not_blamed_while_another_child_hangs():
    pipe = {"call": "read", "files": [{"kind": "pipe", "writing": False, "other_end": [5]}]}
    found = diagnosed(
        (process(5, b"job.sh"), {"call": "child"}),
        (process(6, b"tee", 5), pipe),
        (process(7, b"sim", 5), LOOP),
    )
    assert found.public == f"3 processes, {EVENT}"


def test_a_unix_sockets_name_is_private_and_no_outage():
    file = {"kind": "unix", "writing": False, "other_end": [], "path": "/run/db"}
    job, wait = process(5, b"job"), {"thread": 5, "call": "read", "files": [file]}
    found = diagnosed((job, wait))
    assert found.public == "1 process, job waits for data from a Unix socket"
    assert found.private.endswith("the Unix socket /run/db")
    assert stall.blocked_on(seen(job), [wait], 100) == ""


def test_a_server_that_is_polled_is_no_outage():
    link = Link(7, "10.0.0.2:443", "receiving", 1, True, False, True)
    polling, waits = seen(process(5, b"job"), links=[link]), [{"pid": 5, "thread": 5, **SLEEP}]
    assert stall.diagnose(polling, Use(), 100, waits).place == "10.0.0.2:443"
    assert stall.blocked_on(polling, waits, 100) == ""


def test_a_steady_rate_does_not_hide_a_task_that_is_stuck():
    fifo = {"call": "open", "files": [{"kind": "fifo", "path": "/a"}]}
    assert diagnosed((process(5, b"job"), fifo), use=Use(steady=True)).cause == "pipe"


FILE = {"kind": "file", "path": "/a", "mount": "/", "type": "nfs"}


@pytest.mark.parametrize(
    "answer",
    [
        [7], [None], [{}], [{"call": "read"}], [{"thread": [], "call": "x"}],
        [{"thread": 5, "call": "read", "files": 3}],
        [{"thread": 5, "call": "read", "files": [{"kind": "busy"}]}],
        [{"thread": 5, "call": "read", "files": [{"kind": "stopped"}]}],
        [{"thread": 5, "call": "read", "files": [{**FILE, "path": 3}]}],
        [{"thread": 5, "line": "x", "file": "f", "own": 1}],
    ],
    ids=str,
)  # fmt: skip
def test_a_malformed_answer_leaves_the_plain_reason(answer):
    found = stall.diagnose(seen(process(5, b"job")), Use(), 100, answer)
    assert found == Diagnosis("idle", PLAIN, PLAIN, PLAIN)


def test_a_hostile_path_stays_text_and_out_of_the_public_reason(node):
    path = '/secret"\n- x\nStart = false\x1b$(A)\\' + "x" * 5000
    wait = {"thread": 5, "call": "read", "files": [{**FILE, "path": path, "mount": path}]}
    run = stalled(node, node.add_job())
    run.ledger.diagnosed(stall.diagnose(seen(process(5, b"job")), Use(), 100, [wait]))
    ad = shown(run.ledger, 0)
    lines = slot_ad.for_slot("slot1", ad).splitlines()
    (private,) = [line for line in lines if "secret" in line]
    assert (len(lines), private.isprintable()) == (len(ad) + 2, True)
    assert private.startswith("_condor_priv") and private.endswith(' explain 101.0"')
    assert re.search(r"administrator\. \[cause=file place=\w{4} timeout=120\] See: ", private)


def test_what_cannot_be_read_costs_only_its_own_clue(node):
    job = node.add_job()
    alive = [process(job.pid, b"job")]
    assert scene.observe(node.network.proc, [], alive, Owner((), {9: 9}), "/nowhere") == seen(
        *alive
    )._replace(processes=alive)
