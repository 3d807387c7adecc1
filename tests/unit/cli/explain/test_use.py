"""How many cores a job used, and the advice on request_cpus."""

import pytest

from htcondor_lowcpu.cli.explain import use
from htcondor_lowcpu.condor.ads import bindings
from htcondor_lowcpu.condor.figures import figures_of

from ..slots import SLOT

HOUR, NOW = 3600, 1_750_000_000
STEADY = "If its use is steady, set request_cpus = {}."
SHORT = "The run is too short for advice on request_cpus."


def job(mean=1.1, seconds=HOUR, **changes):
    cpu = mean * seconds
    attributes = {"JobStatus": 4, "ExitCode": 0, "RequestCpus": 8, "RemoteWallClockTime": seconds}
    attributes.update(RemoteUserCpu=cpu, CumulativeRemoteUserCpu=cpu)
    attributes.update(NumJobStarts=1, NumShadowStarts=1)
    return bindings().ClassAd(attributes | changes)


def said(ad, slot=None):
    found = use.of_job(ad, slot, NOW)
    return use.sentences(found) if found else []


def test_a_finished_job_is_told_what_to_request():
    assert said(job(BusyCPUsUsage=2)) == [
        "It used 1.1 of 8 cores.",
        "For nine tenths of its time it needed no more than 2 cores.",
        "Set request_cpus = 2.",
    ]


@pytest.mark.parametrize(
    ("ad", "last"),
    [
        (job(), STEADY.format(2)),
        (job(1.02), STEADY.format(1)),
        (
            job(3.3, BusyCPUsUsage=8),
            "It needs them all in its busy stretches, so keep its request.",
        ),
        (job(3.3, BusyCPUsUsage=1), STEADY.format(4)),
        (job(BusyCPUsUsage=3, seconds=1799), STEADY.format(3)),
        (job(BusyCPUsUsage=3, seconds=1800), "Set request_cpus = 3."),
        (job(BusyCPUsUsage="x"), STEADY.format(2)),
        (job(BusyCPUsUsage=1e30), STEADY.format(2)),
        (job(7.9), "It used 7.9 of 8 cores."),
        (job(1.2, RequestCpus=1), "It used 1.2 of 1 core."),
        (
            job(3.9, RequestCpus=1),
            "That is more than it reserved. Set request_cpus = 4, or have it start fewer threads.",
        ),
        (job(RequestCpus=2, CpusProvisioned=8), "It used 1.1 of 8 cores."),
        (job(seconds=300), STEADY.format(2)),
        (job(seconds=299), SHORT),
        (job(seconds=119), "Its last run took 1m 59s, too short to tell how many cores it used."),
        (job(ExitCode=1), "It used 1.1 of 8 cores."),
        (job(ExitCode=3, JobSuccessExitCode=3), STEADY.format(2)),
        (job(ExitBySignal=True), "It used 1.1 of 8 cores."),
        (job(JobStatus=3), "It used 1.1 of 8 cores."),
        (job(0.001), STEADY.format(1)),
        (job(0.001, ExitCode=1), "It used <0.1 of 8 cores."),
        (
            job(0, CpusUsage=7.5),
            "Its CPU use is unknown, as HTCondor's counters for it are missing or faulty.",
        ),
    ],
)
def test_the_last_word(ad, last):
    assert said(ad)[-1] == last


@pytest.mark.parametrize(
    "ad",
    [
        *(job(JobStatus=status) for status in (1, 5)),
        *(job(JobUniverse=universe) for universe in (7, 11)),
        job(seconds=0),
        job(RequestCpus=bindings().ExprTree("A")),
    ],
)
def test_nothing_is_said_without_a_run_on_a_slot_of_known_size(ad):
    assert said(ad) == []


def test_a_restart_of_the_access_point_does_not_raise_the_figure():
    restarted = job(NumShadowStarts=2, CumulativeRemoteUserCpu=2.1 * HOUR)
    assert said(restarted)[0] == "It used 1.1 of 8 cores."


def running(seconds, state="Working", **changes):
    ad = job(seconds=seconds, JobStatus=2, RemoteWallClockTime=0, ShadowBday=NOW - seconds)
    slot = {**SLOT, "Cpus": 8, "LowCPUState": state, "RecentCPUPercentUsage": 130, **changes}
    return said(ad, figures_of(bindings().ClassAd(slot)))


def test_a_running_job():
    assert running(600, BusyCPUsUsage=2)[::2] == [
        "It is using 1.3 of 8 cores.",
        "If that lasts, set request_cpus = 2 next time.",
    ]
    assert running(2 * HOUR) == ["So far it has used about 1.1 of 8 cores.", STEADY.format(2)]
    assert running(600) == running(600, "Low", BusyCPUsUsage=1) == ["It is using 1.3 of 8 cores."]
    assert "keep its request" in running(2 * HOUR, BusyCPUsUsage=1, RecentCPUPercentUsage=790)[1]
    assert running(60, BusyCPUsUsage=2)[1] == SHORT
    assert running(600, LowCPUMonitorTime=0) == []


def test_a_cluster_gets_the_spread_and_a_request_that_covers_its_busiest_job():
    jobs = [job(0.9, BusyCPUsUsage=1), job(BusyCPUsUsage=2), job(1.5, BusyCPUsUsage=3)]
    assert use.spread([*jobs, job(JobStatus=1), job(seconds=9)], NOW) == [
        "The 3 jobs with a known mean used from 0.9 to 1.5 of 8 cores, with a median of 1.1. "
        "Set request_cpus = 3, which covers the busiest of them.",
    ]
    assert "steady, set request_cpus = 5," in use.spread([job(), job(4.5, ExitCode=1)], NOW)[0]
    failed = job(BusyCPUsUsage=8, ExitCode=1, seconds=600)
    for other in job(BusyCPUsUsage=8), failed, job(ClusterId=9):
        assert "request_cpus" not in use.spread([*jobs, other], NOW)[0]
    assert use.spread([job(ExitCode=1), job(1, RequestCpus=1)], NOW) == [
        "The 1 job with a known mean used 1.0 of 1 core.",
        "The 1 job with a known mean used 1.1 of 8 cores.",
    ]


MEMORY = {"MemoryProvisioned": 8192, "ResidentSetSize": 1250000, "ResidentSetSize_RAW": 1024000}


def test_memory_is_advised_with_a_margin():
    assert said(job(**MEMORY))[-2:] == [
        "The most memory that HTCondor saw in use was 1,000 of 8,192 MB.",
        "Unless it has brief peaks, set request_memory = 1536, which leaves a margin.",
    ]
    assert said(job(**MEMORY | {"MemoryProvisioned": 2000}))[-1].endswith("1,000 of 2,000 MB.")


@pytest.mark.parametrize(
    "doubt",
    [
        {"seconds": 1799},
        {"ExitCode": 1},
        {"ImageSize": 3000000},
        {"MemoryProvisioned": 999},
        {"ResidentSetSize": 0, "ResidentSetSize_RAW": 0},
    ],
    ids=str,
)
def test_nothing_is_said_of_memory_that_cannot_be_trusted(doubt):
    assert "memory" not in " ".join(said(job(**MEMORY | doubt)))
