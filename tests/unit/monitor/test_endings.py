"""The cases of STARTD_HISTORY that a test pool cannot be made to show."""

import math

import pytest

from htcondor_lowcpu.monitor import endings

RECORD = {"global_job_id": "ap#7.0#1", "start": 1000, "cut_short": None}
TOE = '[ How = "OF_ITS_OWN_ACCORD"; When = {}; HowCode = 0; ExitCode = {}; ExitBySignal = false ]'


def ad(start=1000, end=1400, **changes):
    values = {"GlobalJobId": '"ap#7.0#1"', "JobStartDate": start, "CompletionDate": end}
    values.update(RemoteWallClockTime=end - start, StarterExitStatus=0, JobState='"Exited"')
    values.update({"ExitCode": 0, **changes})
    return "".join(f"{name} = {value}\n" for name, value in values.items()) + "*** Offset = 0\n"


@pytest.fixture
def watch(tmp_path):
    def make(content, version="25.0.1", **record):
        (tmp_path / "history").write_text(content)
        found = endings.Endings()
        found.configure({"STARTD_HISTORY": f"{tmp_path}/history", "CONDOR_VERSION": version}.get)
        found.add({**RECORD, "wall_seconds": 400, **record}, 0)
        return found

    return make


def settled(found, now=math.inf):
    return [record["ending"] for record in found.settled(now)]


@pytest.mark.parametrize(
    ("content", "ending"),
    [
        (ad(), "success"),
        (ad(ExitCode=1) + ad(GlobalJobId='"ap#7.1#1"'), "failure"),
        (ad(ExitCode=1) + ad(1500, 1600), "failure"),
        (ad(100, 900), None),
        (ad(998, 1000), None),
        (ad().partition("***")[0], None),
        (ad(ExitCode="1 - 1"), None),
        (ad(JobState='"Running"'), None),
        ("\0" * 99, None),
    ],
)
def test_only_this_runs_whole_ad_tells(watch, content, ending):
    assert settled(watch(content)) == [ending]


@pytest.mark.parametrize(
    ("when", "code", "ending"), [(1400, 0, "success"), (900, 0, "killed"), (1200, 85, "killed")]
)
def test_the_tag_of_an_earlier_run_or_a_checkpoint_proves_no_success(watch, when, code, ending):
    assert settled(watch(ad(ToE=TOE.format(when, code)), "24.0.9")) == [ending]


def test_an_ad_that_is_only_partly_in_the_tail_is_not_read(watch, monkeypatch):
    monkeypatch.setattr(endings, "_TAIL_BYTES", len(ad()) + 1)
    assert settled(watch("VacateReasonCode = 1009\n" + ad())) == [None]


def test_a_record_waits_for_its_ad_but_not_for_ever(watch, tmp_path):
    late, never = watch(""), watch("", start=5000)
    assert settled(late, 1) == settled(never, 1) == [] and late.next_look(1) < 2
    (tmp_path / "history").write_text(ad())
    assert (settled(late, 2), late.next_look(2)) == (["success"], math.inf)
    (tmp_path / "history").unlink()
    assert (settled(never, 2), settled(never, 20)) == ([], [None])


@pytest.mark.parametrize("why", ["hold", "monitor"])
def test_a_run_that_was_cut_short_has_no_ending_to_wait_for(watch, why):
    assert settled(watch(ad(), cut_short=why), 0) == [None]


@pytest.mark.parametrize(
    ("changes", "seconds", "peak"),
    [
        ({}, 1800, 1100),
        ({}, 1799, None),
        ({"ExitCode": 1}, 1800, None),
        ({"ImageSize": 9000000}, 1800, None),
    ],
)
def test_memory_is_recorded_only_where_it_can_be_trusted(watch, changes, seconds, peak):
    figures = {"ResidentSetSize": 1024000, "ImageSize": 1126400, "MemoryProvisioned": 8192}
    (record,) = watch(ad(**figures | changes), wall_seconds=seconds).settled(math.inf)
    assert record["memory"] == (peak and {"requested_mb": 8192, "peak_mb": peak})
