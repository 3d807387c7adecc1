"""What a trial says of a command is true, from made-up samples."""

from types import SimpleNamespace

import pytest

from htcondor_lowcpu.cli.trial import outcome
from htcondor_lowcpu.cli.trial.course import Course
from htcondor_lowcpu.core.sample import Files, Io, Sample, Traffic
from htcondor_lowcpu.core.verdict import Diagnosis
from htcondor_lowcpu.diagnose import stall

NOTHING, OWN, SHARED = Io(Traffic()), Io(Traffic(own=1e6)), Io(Traffic(shared=1e6))


def told(*phases, timeout=10, status=0, io_limit=1000):
    """`phases` are seconds, percent and each second's I/O."""
    course = Course(timeout, 1, io_limit)
    for seconds, percent, io in phases:
        for _ in range(seconds):
            now = course.ledger.last.now + 1
            course.add(Sample(now, True, percent / 100, quiet=True, processes=(), io=io))
            if course.hold and not course.diagnosis:
                traffic = stall.use_of(course.ledger.cpu).traffic
                course.diagnosis = Diagnosis("sleep", "", "", "", None, traffic)
    command = SimpleNamespace(status=status, interrupted=False, alive=list)
    return "\n".join(outcome.lines(outcome.outcome(course, command, killed=False)))


@pytest.mark.parametrize(
    ("last", "worked"),
    [
        ((1, 5, NOTHING), False),
        ((1, 0, SHARED), False),
        ((1, 90, NOTHING), True),
        ((1, 0, OWN), True),
    ],
)
def test_neither_exiting_nor_the_traffic_of_others_is_work(last, worked):
    said = told((20, 0, NOTHING), last)
    assert ("It worked again" in said, "It then finished with success" in said) == (
        worked,
        not worked,
    )


def test_a_hold_before_a_failure_is_not_called_false():
    assert "false" not in told((20, 0, NOTHING), status=1)


def test_a_download_was_under_the_limit():
    said = told((30, 0, OWN))
    assert "never under" not in said
    assert "Its longest time under 1% was 30s, of which at most 0s" in said


@pytest.mark.parametrize(
    ("io", "words"),
    [
        (OWN, "moved data"),
        (SHARED, "traffic that could not be traced"),
        (Io(Traffic(), Files(answered=True)), "a file system that is slow"),
    ],
)
def test_the_excuse_that_is_given_is_the_one_that_it_had(io, words):
    (excuse,) = [line for line in told((30, 0, io)).splitlines() if "that holds no job" in line]
    assert words in excuse


def test_a_polite_client_gets_an_io_limit_that_lets_it_run():
    client = 30, 0, Io(Traffic(own=450))
    assert "+LowCPUIOLimit = 200" in told(client)
    again = told(client, io_limit=200)
    assert "would not have been held" in again
    assert "+LowCPUIOLimit = 200" in again
    assert "LowCPUIOLimit" not in told((30, 0, Io(Traffic(shared=450))))
