"""A run's I/O over its window."""

import pytest

from htcondor_lowcpu.core.io import IoUse
from htcondor_lowcpu.core.sample import Io, Traffic


@pytest.fixture
def io():
    io = IoUse()
    io.configure(timeout=400, limit=1000, recent_seconds=60)
    return io


def move(io, samples, rate):
    for _ in range(samples):
        io.add(10, Io(Traffic(own=10 * rate)))


def test_before_any_time_has_passed_there_is_no_rate(io):
    io.add(10, Io(Traffic(own=5000), began=True))
    assert (io.rate(recent=True), io.trickle) == (None, 0)


def test_a_trickle_is_reported_until_it_has_stopped_for_a_quarter_of_the_window(io):
    move(io, 40, 400)
    assert io.trickle == 400
    move(io, 9, 0)
    assert io.trickle == 310
    move(io, 1, 0)
    assert io.trickle == 0


def test_a_late_burst_excuses_a_job_only_if_it_lifts_the_mean_of_the_window(io):
    move(io, 40, 0)
    move(io, 6, 2000)
    assert (io.is_moving, io.excuses) == (True, False)
    move(io, 15, 2000)
    assert io.excuses


def test_a_sample_without_io_leaves_io_out_of_the_judgement(io):
    move(io, 6, 2000)
    io.add(10, None)
    assert io.seconds_left == 0
