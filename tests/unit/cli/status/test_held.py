"""The jobs that we hold, under those that run."""

import gc

import pytest

from htcondor_lowcpu.cli import daemons
from htcondor_lowcpu.cli.errors import CommandError

from ..queue import REASON, held


@pytest.fixture(autouse=True)
def jobs(queue):
    queue.add(slot={})
    queue.add(**held())
    queue.add(8, **held(""), Owner="b\x1bob")
    queue.add(**{**held(), "HoldReasonSubCode": 102})
    yield
    gc.enable()  # The command turns it off.


@pytest.mark.parametrize(
    ("words", "listed"),
    [
        ("", ["7.1", "8.0"]),
        ("7", ["7.1"]),
        ("alice", ["7.1"]),
        ("7.0", []),
        ("7.0 8.0", ["8.0"]),
        ("-pool far", None),
    ],
)
def test_only_our_holds_and_only_those_asked_for(queue, words, listed):
    found = queue.json("status", *words.split())["held_jobs"]
    assert (found and [job["job"] for job in found]) == listed
    assert all(job["reason"] == REASON for job in found or [])


def test_many_holds_are_counted_by_cause(queue):
    for _ in range(30):
        queue.add(9, **held("cause=lock timeout=60"))
    said = queue.printed("status")
    assert "32 jobs held for a stall: 30 lock, 1 sleep, 1 unknown. These are the latest 20." in said
    assert "b?ob" in said


@pytest.mark.parametrize("command", [["status"], ["explain", "7"]])
def test_the_command_that_tells_more_asks_the_same_schedd(queue, command):
    said = " ".join(queue.printed(*command, "-pool", "far", "-name", "ap").split())
    assert "condor_lowcpu explain -pool far -name ap 7.1" in said
    assert "condor_lowcpu explain 7." not in said


def test_a_machine_without_a_schedd_still_lists_the_running_jobs(queue, monkeypatch):
    def absent(*_):
        raise CommandError("cannot ask this machine's schedd")

    monkeypatch.setattr(daemons, "schedd", absent)
    found = queue.json("status")
    assert (len(found["jobs"]), found["held_jobs"]) == (1, None)
