"""LowCPUOutputTimeout: a job is held only on proof that it has written nothing."""

import json
import random

import pytest

from htcondor_lowcpu.condor.ads import bindings
from htcondor_lowcpu.condor.hold import split_reason
from htcondor_lowcpu.condor.output import output_of
from htcondor_lowcpu.condor.reason import hold_reason
from htcondor_lowcpu.core.ledger import Ledger
from htcondor_lowcpu.core.rule import Rule, Timing, disarmed
from htcondor_lowcpu.core.sample import Look, Output, Sample
from htcondor_lowcpu.core.verdict import Diagnosis

from ..condor.jobs import rule_of
from ..fake_node import FakeNode
from ..runs import job_with, output_rule, shown, with_rules
from .bench import UNKNOWN_RULE, Bench, gpus

RULE = with_rules(Rule(9000, 1), output=output_rule(400, enforced=True))
BUSY = {"cpu": 10.0, "quiet": False, "processes": None}
LATEST = 3 + 40 + 2 * 6  # Samples: the first question, the timeout, and two more questions.


def with_cpu_rule(**changes):
    return {**RULE, "cpu": RULE["cpu"]._replace(**changes)}


def job(written=lambda now: 5, update=lambda now: now, rule=RULE, problem=""):
    return {"job": lambda now: job_with(rule, output=Output((written(now),), update(now), problem))}


@pytest.fixture
def bench():
    return Bench(RULE)


def restart_monitor(bench):
    saved = json.loads(json.dumps(bench.ledger.saved()))
    bench.ledger = Ledger(UNKNOWN_RULE, Timing(), bench.now)
    bench.ledger.add(Sample(bench.now, running=True))
    bench.ledger.resume(saved, 0.0)


def until_held(bench, slot=None):
    return bench.samples_until_stalled(slot=slot or job(), **BUSY)


def test_the_sites_bound_is_no_part_of_the_hold_reason(bench):
    until_held(bench, job(rule=with_cpu_rule(longest=9000, narrowed="The site narrowed it")))
    sentences, tag = split_reason(hold_reason(bench.ledger))
    assert tag == ("silent", 400, 0, "")
    assert "for 6m 40s (job's own limit)" in sentences and "narrowed" not in sentences


def test_a_busy_job_that_writes_nothing_is_held(bench):
    assert 41 < until_held(bench) <= LATEST
    assert (bench.ledger.verdict.cause, bench.ledger.verdict.holds) == ("silent", True)


@pytest.mark.parametrize(
    "slot",
    [
        job(written=lambda now: now // 390),
        job(update=lambda now: min(now, 390)),
        job(problem="no file"),
        job(rule=RULE["cpu"]),
    ],
    ids=["writes", "frozen starter", "no file", "did not ask"],
)
def test_what_never_convicts(bench, slot):
    assert "Stalled" not in bench.step(300, slot=slot, **BUSY)


@pytest.mark.parametrize(
    ("sample", "slot", "afresh"),
    [
        ({**BUSY, "look": Look(says_it_waits=True)}, {}, True),
        ({**BUSY, "has_login": True}, {}, True),
        ({**BUSY, "outage": True}, {}, True),
        ({"running": False}, {}, False),
        ({"look": Look(stopped=True)}, {"suspended": True}, False),
    ],
    ids=["waits", "login", "outage", "staging", "suspended"],
)
def test_time_that_does_not_count(bench, sample, slot, afresh):
    bench.step(25, slot=job(), **BUSY)
    assert "Stalled" not in bench.step(100, slot={**job(), **slot}, **sample)
    assert (40 if afresh else 15) < until_held(bench) <= LATEST - (0 if afresh else 20)


def test_a_suspension_between_samples_is_taken_back(bench):
    bench.step(39, slot=job(), **BUSY)
    paused = {**job(), "suspended_seconds": lambda now: now - 380}
    assert "Stalled" not in bench.step(50, slot=paused, **BUSY)


def test_the_startd_is_asked_once_a_minute(bench):
    bench.step(60, slot=job(written=lambda now: now), **BUSY)
    assert bench.asked == 10


def test_a_verdict_stands_between_updates_and_ends_with_a_write(bench):
    until_held(bench)
    last = bench.ledger.slot.job.output.update
    assert bench.step(9, slot=job(update=lambda now: last), **BUSY) == ["Stalled"] * 9
    assert bench.step(slot=job(written=lambda now: 6), **BUSY) == ["Working"]


def test_a_recorded_silence_stands_until_the_job_writes_and_is_then_an_idle_stall():
    rule = {**disarmed(RULE), "cpu": Rule(100, 1)}
    bench = Bench(rule)

    def causes(slot):
        return [bench.step(slot=slot) and bench.ledger.verdict.cause for _ in range(20)]

    bench.step(LATEST, slot=job(rule=rule))
    last = bench.ledger.slot.job.output.update
    assert set(causes(job(rule=rule, update=lambda now: last))) == {"silent"}
    assert causes(job(rule=rule, written=lambda now: 6))[-1] == "idle"


def test_a_diagnosis_leaves_the_cause_silent(bench):
    until_held(bench)
    bench.ledger.diagnosed(Diagnosis("pipe", "waits", "waits on /a", "waits on /a"))
    assert (bench.ledger.verdict.cause, bench.ledger.verdict.holds) == ("silent", True)


def test_a_busy_gpu_does_not_excuse_silence(bench):
    slot = {**job(), **gpus(1)}
    assert bench.samples_until_stalled(slot=slot) <= LATEST


def test_a_verdict_lapses_when_the_startd_stops_answering(bench):
    until_held(bench)
    assert bench.step(5, silent=True, **BUSY)[-1] == "Working"


def test_an_old_proof_does_not_hold_when_enforcement_begins(bench):
    until_held(bench, job(rule=disarmed(RULE)))
    assert not bench.ledger.verdict.holds
    last = bench.ledger.slot.job.output.update
    bench.ledger.configure(Timing())
    assert "Stalled" not in bench.step(20, slot=job(update=lambda now: last), **BUSY)
    assert until_held(bench) <= 6


def test_a_stall_that_was_only_recorded_becomes_a_hold_for_silence():
    rule = with_cpu_rule(timeout=100)
    bench = Bench(rule)
    assert bench.step(20, slot=job(rule=rule))[-1] == "Stalled"
    assert (bench.ledger.verdict.cause, bench.ledger.verdict.holds) == ("idle", False)
    bench.step(LATEST - 20, slot=job(rule=rule))
    assert (bench.ledger.verdict.cause, bench.ledger.verdict.holds) == ("silent", True)


@pytest.mark.parametrize(("written", "soon"), [(5, True), (6, False)])
def test_silence_outlasts_a_monitor_unless_the_job_wrote_meanwhile(bench, written, soon):
    bench.step(37, slot=job(), **BUSY)
    restart_monitor(bench)
    assert (until_held(bench, job(written=lambda now: written)) < 20) == soon


def test_an_excuse_that_ends_a_silence_is_saved_at_once_although_the_cpu_window_goes_on(bench):
    bench.step(20, slot=job(), **BUSY)
    assert bench.ledger.emptied < 0
    bench.step(slot=job(), outage=True, **BUSY)
    assert bench.ledger.cpu.emptied < 0 and bench.ledger.emptied == bench.now


def test_after_a_restart_an_old_update_proves_nothing(bench):
    frozen = job(update=lambda now: 7)
    bench.step(100, slot=frozen, **BUSY)
    restart_monitor(bench)
    assert "Stalled" not in bench.step(100, slot=frozen, **BUSY)


@pytest.mark.parametrize("seed", range(20))
def test_whenever_updates_come_a_job_that_writes_in_time_is_never_held(bench, seed):
    """Updates show the writes before them. The job's longest silence is just short of its limit."""
    chance, writes, updates = random.Random(seed), [0.0], [0.0]
    while writes[-1] < 4000:
        writes.append(writes[-1] + chance.choice([399, chance.uniform(0, 399)]))
    while updates[-1] < 4000:
        updates.append(updates[-1] + chance.choice([1, 30, 300, 900]) * chance.random())

    def update(now):
        return max(time for time in updates if time <= now)

    def written(now):
        return int(max(time for time in writes if time <= update(now)))

    for _ in range(13):
        assert "Stalled" not in bench.step(30, slot=job(written, update), **BUSY)
        if chance.random() < 0.5:
            restart_monitor(bench)


def test_a_busy_job_that_asked_can_say_that_it_waits(tmp_path):
    node = FakeNode(tmp_path)
    busy = node.add_job()
    busy.rule = with_cpu_rule(timeout=86400)  # It is looked at by the shorter of its timeouts.
    assert node.states(busy, 2, 10)[-1] == "Working"
    node.put_stat = lambda pid, _, *more, put=node.put_stat: put(pid, "lowcpu-wait", *more)
    assert node.states(busy, 2, 10)[-1] == "Excused"
    node.close()


@pytest.mark.parametrize(
    ("attributes", "site", "expected"),
    [
        ('LowCPUOutputTimeout = "10m"', {}, (600, True, False)),
        ("LowCPUOutputTimeout = 600; LowCPUTimeout = 0", {"exempt": "true"}, (600, True, False)),
        ("LowCPUOutputTimeout = 600", {"enforce": "none"}, (600, False, False)),
        ('LowCPUOutputTimeout = 600; LowCPULimit = "x"', {}, (0, False, False)),
        ("LowCPUOutputTimeout = 0; LowCPULimit = 5", {}, (0, False, True)),
        ('LowCPUOutputTimeout = "soon"; LowCPULimit = 5', {}, (0, False, False)),
        ("LowCPUOutputTimeout = 1", {"enforce": "all"}, (30, True, True)),
    ],
)
def test_it_is_a_rule_of_its_own(attributes, site, expected):
    output, cpu = rule_of(attributes, "output", **site), rule_of(attributes, **site)
    assert (output.timeout, output.enforced, cpu.enforced) == expected


BOTH = 'Out = "o"; Err = "e"; StdoutMtime = 101'


@pytest.mark.parametrize(
    ("attributes", "version", "expected"),
    [
        (f"{BOTH}; StderrMtime = 102", "24.5.1", (102, 101)),
        ('Out = "o"; Err = "o"; StdoutMtime = 101', "25.0.1", (101,)),
        ('Out = "/dev/null"; Err = "e"; StderrMtime = 102', "25.0.1", (102,)),
        (f"{BOTH}; StderrMtime = 102", "24.0.9", "older than 24.5"),
        (f"{BOTH}; StderrMtime = 102; WantDocker = true", "25.0.1", "from Docker"),
        (f"{BOTH}; StderrMtime = 102; WantDocker = true; NetworkIn = 0.0", "25.0.1", (102, 101)),
        (f"{BOTH}; StderrMtime = 102; WantDocker = true; StatsLifetime = 9", "25.0.1", (102, 101)),
        (BOTH, "25.0.1", "is streamed"),
        (f"{BOTH}; StderrMtime = 99", "25.0.1", "has not said"),
        ('Out = "/dev/null"; StdoutMtime = 101', "25.0.1", "neither"),
    ],
)
def test_every_stream_must_be_in_sight(attributes, version, expected):
    slot = bindings().ClassAd(
        {"CondorVersion": f"$CondorVersion: {version} 2025 $", "JobStart": 100}
    )
    found = output_of(bindings().ClassAd(f"[{attributes}]"), slot)
    assert expected in found.problem if isinstance(expected, str) else expected == found.written


@pytest.mark.parametrize(
    ("slot", "conditions", "is_shown"),
    [
        (job(), BUSY, True),
        (job(written=lambda now: now), BUSY, False),
        (job(written=int), {}, True),
    ],
    ids=["busy and silent", "busy and writing", "quiet"],
)
def test_a_busy_job_shows_a_deadline_only_once_it_is_known_to_be_silent(
    bench, slot, conditions, is_shown
):
    bench.step(25, slot=slot, **conditions)
    assert bool(shown(bench.ledger)["LowCPUOutputStallTime"]) == is_shown


@pytest.mark.parametrize(
    ("slot", "problem"),
    [
        (job(), None),
        (job(rule=RULE["cpu"]), None),
        (job(problem="no file"), "no file"),
        (job(rule=disarmed(RULE)), "this node only records such jobs"),
    ],
)
def test_the_slot_says_what_keeps_the_rule_from_holding(bench, slot, problem):
    bench.step(3, slot=slot, **BUSY)
    assert shown(bench.ledger)["LowCPUOutputProblem"] == problem
