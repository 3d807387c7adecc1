"""The timeline, and the other fields that tell one run's story."""

import json

import pytest

from htcondor_lowcpu.condor.settings import Settings
from htcondor_lowcpu.history.timeline import MOST_STRETCHES, Timeline, rates_of

from ..fake_node import FakeNode
from ..fake_sockets import FakeSockets

CLOCK = 1_750_000_000


def timeline_of(*phases):
    timeline = Timeline()
    for seconds, rate in phases:
        timeline.add(seconds, rate)
    return timeline


@pytest.mark.parametrize(
    ("phases", "recorded"),
    [
        ([], None),
        ([(600, None)], None),
        ([(120, 90), (60, 45), (60, 1), (60, 0.99), (10, 0)], [90, "995100"]),
        ([(60, 50), (60, None), (60, 0)], [50, "9-0"]),
        ([(60, 50), (29, 0), (31, None), (30, 0), (30, None)], [50, "9-0"]),
        ([(120, 0)], [0, "00"]),
    ],
)
def test_marks(phases, recorded):
    assert timeline_of(*phases).recorded(limit=1) == recorded


@pytest.mark.parametrize(("minutes", "step", "marks"), [(40, 60, 40), (41, 120, 21), (1e6, 0, 0)])
def test_a_timeline_is_bounded(minutes, step, marks):
    timeline = timeline_of((30 * minutes, 100), (30 * minutes, 0))
    _, found = timeline.recorded(1)
    assert MOST_STRETCHES / 2 < len(found) <= MOST_STRETCHES
    assert (len(found) - 1) * timeline.step < 60 * minutes <= len(found) * timeline.step
    assert found.startswith("9" * 9) and found.endswith("0" * 9)
    assert not step or (timeline.step, len(found)) == (step, marks)


def test_a_rate_over_the_limit_is_never_read_back_as_under_it():
    assert rates_of([9, "0-19"], limit=5) == [0, None, 5, 9]


def record_of(tmp_path, life):
    """`life` has, for each sample of 10 s, a percentage of a core and bytes a second."""
    sockets, moved = FakeSockets(), 0
    node = FakeNode(tmp_path, Settings(outage_grace=0), sockets)
    job = node.add_job(timeout=600, limit=1)
    for percent, rate in life:
        job.use(percent / 10)
        moved += 10 * rate
        sockets.put(1, job, moved, ports=(40000, 443))
        node.step()
    record = node.record_of(job, CLOCK)
    node.close()
    return record


def test_work_then_a_download_then_a_hang(tmp_path):
    record = record_of(tmp_path, [(90, 0)] * 61 + [(0, 10**6)] * 30 + [(0, 0)] * 60)
    assert record["timeline"] == {
        "step": 60,
        "cpu": [90, "9" * 10 + "0" * 15],
        "io": [10**6, "-" * 10 + "9" * 5 + "0" * 10],
    }
    assert record["end"] - record["last_worked"] == 600


def test_a_heartbeat_is_not_work(tmp_path):
    record = record_of(tmp_path, [(90, 0)] * 30 + [(0, 0)] * 30 + [(2, 0)] + [(0, 0)] * 9)
    assert record["end"] - record["last_worked"] == 400


def test_a_job_that_never_worked(tmp_path):
    assert record_of(tmp_path, [(0, 0)] * 30)["last_worked"] is None


@pytest.mark.parametrize("minutes", [1, 4, 14, 29, 40, 80])
def test_the_story_adds_at_most_a_third_to_a_record(tmp_path, minutes):
    record = record_of(tmp_path, [(77.77, 0)] * (6 * minutes - 4) + [(0, 1234567)] * 4)
    record["accounting_group"] = "group_physics.higgs.production"
    added = ("timeline", "last_worked", "accounting_group")
    rest = {name: value for name, value in record.items() if name not in added}
    whole, before = (len(json.dumps(each, separators=(",", ":"))) for each in (record, rest))
    assert whole <= before * 4 / 3
