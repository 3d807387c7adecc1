"""Telling a fault of the site's from hung jobs."""

import pytest

from htcondor_lowcpu.core.outage import Member, OutageWatch


def quiet(owners, since=0, has_worked=True, place=""):
    return [Member(owner, since, has_worked, place) for owner in owners]


def busy(owners):
    return [Member(owner) for owner in owners]


def excused(jobs, now=60, watch=None, grace=100):
    outages = (watch or OutageWatch()).outages(now, jobs, grace)
    return "".join(jobs[at].owner for at in sorted({at for o in outages for at in o.jobs}))


SWEEP = quiet("a" * 14)


@pytest.mark.parametrize(
    ("jobs", "owners"),
    [
        (quiet("abc"), "abc"),
        (quiet("aabbcc") + busy("abc" + "d" * 50), "aabbcc"),
        (quiet("abc") + quiet("d", has_worked=False), "abcd"),
        (quiet("abc") + quiet("d", since=-9000), "abc"),
        (quiet("aab"), ""),
        (quiet("abc") + busy("c"), ""),
        (SWEEP + quiet("bcd", has_worked=False), ""),
        (SWEEP + quiet("bcd", since=-9000), ""),
        (SWEEP + quiet("bcd") + busy("bcd"), ""),
        (quiet("bcd", -9000, False, "/nfs") + busy("bcd" * 9) + SWEEP, "bcd"),
        (quiet("bbc", -9000, False, "/nfs") + quiet("d", -9000, False, "/other"), ""),
        (quiet("a" * 99, place="10.0.0.2:443"), ""),
    ],
)
def test_an_outage_needs_a_common_cause_and_excuses_only_what_that_has_stopped(jobs, owners):
    assert excused(jobs) == owners


@pytest.mark.parametrize("jobs", [quiet("abc"), quiet("abc", -9000, place="/nfs")])
def test_its_grace_ends(jobs):
    watch = OutageWatch()
    assert [excused(jobs, now, watch) for now in (60, 159, 160, 200)] == ["abc", "abc", "", ""]


def test_it_lasts_while_new_jobs_start_into_it():
    watch = OutageWatch()
    for now in range(60, 3000, 100):
        jobs = quiet("abc") + quiet("aabbcc" * (now > 60), now - 60, has_worked=False)
        assert len(excused(jobs, now, watch, grace=9000)) == len(jobs)


@pytest.mark.parametrize(("pause", "owners"), [(200, ""), (700, "abc")])
def test_its_grace_runs_on_through_a_short_break_and_anew_after_a_long_one(pause, owners):
    watch = OutageWatch()
    assert excused(quiet("abc"), 0, watch)
    assert not excused(busy("abc"), pause, watch)
    assert excused(quiet("abc", pause), pause + 1, watch) == owners
