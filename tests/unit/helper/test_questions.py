"""Which processes the helper agrees to read, and what its client makes of its failures."""

import contextlib
import json
import os
import socket
import threading

import pytest

from htcondor_lowcpu.helper.jobs import Jobs
from htcondor_lowcpu.measure import helper_client, helper_socket
from htcondor_lowcpu.measure.procfs import Procfs
from htcondor_lowcpu.measure.reader import Question

from ..fake_node import put

CONDOR = 64


@pytest.fixture
def jobs(node):
    proc = Procfs(node.proc)
    return Jobs(proc, proc.process(1), CONDOR)


def test_only_the_jobs_own_processes_are_members(node, jobs):
    job, boxed, other = node.add_job(), node.add_job("docker_systemd"), node.add_job("processes")
    node.add_process(77, 1, ["login"])
    put(f"{node.proc}/77/mountinfo", f"1 2 0:1 / /execute/dir_{job.starter} rw - ext4 lv rw\n")
    everybody = [1, 77, job.starter, job.pid, boxed.pid, other.pid]
    for each in (job, boxed, other):
        assert jobs.members(each.starter, everybody) == [each.pid]


def test_a_daemon_in_the_jobs_cgroup_is_a_member_wherever_it_is_listed(node, jobs):
    job = node.add_job()
    node.add_process(77, 1, ["login"])
    node.add_process(78, 1, ["daemon"], job.path)
    assert jobs.members(job.starter, [9999, 77, 78, job.pid]) == [78, job.pid]


def test_a_starter_must_be_one_of_this_masters(node, jobs):
    job = node.add_job()
    node.add_process(77, job.pid, ["condor_starter", "-a", "slot1"])
    node.add_process(78, 77, ["payload"])
    assert (jobs.members(77, [78]), jobs.cgroup(77, 78)) == ([], None)
    assert jobs.cgroup(job.starter, job.pid).directory == job.directory


@pytest.mark.parametrize("refused", [(0, 500), (500, 0), (CONDOR, 500), (501, 501)])
def test_one_question_is_about_one_user_who_is_neither_root_nor_condor(node, jobs, refused):
    first, second = node.add_job(), node.add_job()
    jobs._owner = {first.pid: (500, 500), second.pid: refused}.get
    both = [[job.starter, job.pid] for job in (first, second)]
    assert jobs.of_one_user(both) == ((500, 500), [[first.pid]])
    assert (jobs.of_one_user(both[1:])[0] is None) == (refused != (501, 501))


@pytest.fixture
def door(monkeypatch):
    monkeypatch.setattr(helper_socket, "address", lambda _: f"\0lowcpu-test-{os.getpid()}")
    with socket.socket(socket.AF_UNIX) as door:
        door.bind(helper_socket.address(None))
        yield door


def ask(client):
    client.begin_round()
    return client.read("waits", [Question(1, [os.getpid()])])


@pytest.fixture
def client():
    return helper_client.HelperClient(Procfs(), os.getpid())


def test_a_helper_that_is_not_running_is_named(door, client):
    assert (ask(client), client.count(1, 2), client.problems) == ({}, None, {"it is not running"})


def test_a_stuck_helper_is_left_alone_in_the_next_round(door, client, monkeypatch):
    monkeypatch.setattr(helper_client, "_SECONDS_PER_ANSWER", 0.2)
    door.listen()
    assert (ask(client), client.problems) == ({}, {"it does not answer"})
    assert ask(client) == {}
    door.setblocking(False)
    door.accept()[0].close()
    with pytest.raises(BlockingIOError):
        door.accept()


def test_a_reader_is_believed_only_about_the_pids_that_it_was_asked_about(door, client):
    own = {"pid": os.getpid(), "call": "sleep"}
    lines = [{"pid": 1}, {"pid": []}, 7, own, {"problem": "it broke"}]

    def answer():
        with contextlib.closing(door.accept()[0]) as link:
            link.recv(999)
            link.sendall(b"{\n" + b"".join(json.dumps(line).encode() + b"\n" for line in lines))

    door.listen()
    threading.Thread(target=answer).start()
    assert (ask(client), client.problems) == ({os.getpid(): [own]}, {"it broke"})
