"""The notice that lets an access point copy a job's output in time."""

import json
from types import SimpleNamespace

import pytest

from htcondor_lowcpu.condor.startd import Size
from htcondor_lowcpu.core.kinds.cpu import CPU
from htcondor_lowcpu.core.ledger import Ledger
from htcondor_lowcpu.core.notice import Notice
from htcondor_lowcpu.core.rule import JOB, Rule, Timing, disarmed
from htcondor_lowcpu.core.sample import Files, Gpus, Io, Output, Sample, Traffic
from htcondor_lowcpu.publish.publisher import Publisher

from ..runs import job_with, output_rule, shown, with_rules
from .bench import IDLE, RULE, UNKNOWN_RULE, Bench, gpus

BUSY = {"cpu": 20, "quiet": False}


def until_held(bench, **conditions):
    """The seconds to the hold, as they were announced after each sample before it."""
    announced = []
    while bench.step(**conditions) and not bench.ledger.verdict.holds:
        announced.append(bench.ledger.seconds_to_hold)
        assert len(announced) < 400
    return announced


def with_rule(bench, rule):
    bench.slot = bench.slot._replace(job=job_with(rule))
    bench.ledger.configure(bench.ledger.timing)


@pytest.mark.parametrize(("timeout", "notice"), [(30, 20), (180, 120), (1800, 420)])
def test_in_the_ordinary_course_the_notice_delays_no_hold(timeout, notice):
    bench = Bench(RULE._replace(timeout=timeout))
    announced = until_held(bench)
    assert [seconds for seconds in announced if seconds] == list(range(notice, 0, -10))
    assert (bench.now, bench.ledger.seconds_to_hold) == (timeout, 0)


def test_a_job_that_hangs_after_hard_work_has_its_notice_before_its_recent_rate_falls():
    bench = Bench(RULE._replace(timeout=60))
    bench.step(10, **BUSY)
    assert until_held(bench) == [None, 40, 30, 20, 10]


def test_a_long_sample_interval_leaves_room_for_the_notice():
    bench = Bench(RULE._replace(timeout=1800))
    bench.ledger.timing = Timing(600, 60)
    assert until_held(bench, seconds=600)[-1] == 600
    assert bench.ledger.trackers["output"].seconds == 1800


@pytest.mark.parametrize(("seconds", "notice"), [(10, 190), (30, 170)])
def test_enforcing_the_rule_on_a_stalled_job_gives_it_a_whole_notice(seconds, notice):
    bench = Bench(RULE._replace(enforced=False))
    bench.samples_until_stalled()
    with_rule(bench, RULE)
    bench.step(seconds=seconds)
    ad = shown(bench.ledger, 0)
    assert (ad["LowCPUState"], ad["LowCPUEnforced"]) == ("Stalled", True)
    assert (ad["LowCPUVerdictExpires"], ad["LowCPUHoldTime"]) == (None, bench.now + notice)
    assert until_held(bench) == list(range(notice - 10, 0, -10))
    assert shown(bench.ledger, 0)["LowCPUVerdictExpires"] > bench.now


def test_the_notice_is_never_shorter_than_half():
    bench = Bench(RULE._replace(enforced=False))
    bench.ledger.timing = Timing(300, 60)
    bench.step(3, seconds=300)
    with_rule(bench, RULE)
    bench.step(seconds=300)
    assert bench.ledger.seconds_to_hold == 100


def test_a_shorter_timeout_gives_a_whole_notice_too():
    bench = Bench(RULE._replace(timeout=3000))
    bench.step(100)
    with_rule(bench, RULE._replace(timeout=60))
    assert until_held(bench) == [30, 20, 10]


def test_a_job_that_sinks_under_its_limit_waits_for_its_notice():
    bench = Bench()
    bench.step(40, cpu=0.51, quiet=False)
    assert bench.ledger.seconds_to_hold is None
    announced = until_held(bench, cpu=0.4)
    assert len([seconds for seconds in announced if seconds]) == 19


def test_a_hold_after_a_notice_needs_a_new_answer_from_the_startd():
    bench = Bench(RULE._replace(enforced=False))
    bench.samples_until_stalled()
    with_rule(bench, RULE)
    bench.step(19)
    assert bench.step(silent=True) == ["Stalled"] and not bench.ledger.verdict.holds
    bench.step()
    assert bench.ledger.verdict.holds


@pytest.mark.parametrize("bursts", [[1], [3, 0, 0]], ids=["steady", "bursts"])
def test_a_job_that_works_at_twice_its_limit_gets_none(bursts):
    bench = Bench()
    for cpu in bursts * 60:
        bench.step(cpu=cpu, quiet=not cpu)
        assert bench.ledger.seconds_to_hold is None


def test_a_job_that_moves_data_at_twice_its_limit_gets_none():
    bench = Bench(RULE._replace(io_limit=1000))
    for _ in range(60):
        bench.step(io=Io(Traffic(20_000), Files()))
        assert bench.ledger.seconds_to_hold is None


@pytest.mark.parametrize(
    ("rule", "samples", "sample"),
    [
        (RULE._replace(enforced=False), 1, {}),
        (RULE, 1, BUSY),
        (RULE, 1, {"running": False}),
        (RULE, 20, {"cpu": 1, "quiet": False}),
    ],
)
def test_none_stands_for_a_job_that_will_not_be_held(rule, samples, sample):
    bench = Bench(rule)
    bench.step(12)
    bench.step(samples, **sample)
    assert bench.ledger.seconds_to_hold is None


def test_a_heartbeat_that_puts_no_stall_off_does_not_restart_it():
    bench = Bench()
    bench.step(25)
    bench.step(cpu=4, quiet=False)
    until_held(bench)
    assert bench.now == RULE.timeout


def test_frequent_heartbeats_under_the_limit_do_not_put_it_off():
    bench = Bench()
    for cpu in [0.6, 0] * 16:
        bench.step(cpu=cpu, quiet=not cpu)
    assert bench.ledger.verdict.holds


def test_it_runs_on_while_a_job_under_its_limit_puts_its_stall_off():
    notice = Notice()
    for to_stall in (200, 195, 190, 185, 180, 175):
        notice.add(10)
        tracker = SimpleNamespace(kind=CPU, rule=RULE, seconds_left=to_stall, is_under=True)
        notice.review([tracker], 10)
    assert notice.seconds_left == {"cpu": 140}


def test_the_startd_is_not_asked_in_every_sample_of_a_notice_or_of_a_hold():
    bench = Bench(RULE._replace(enforced=False))
    bench.samples_until_stalled()
    with_rule(bench, RULE)
    before = bench.asked
    assert bench.step(40) and bench.ledger.verdict.holds
    assert bench.asked - before <= 15


def test_a_stall_is_watched_closely_only_in_the_last_sample_of_its_notice():
    bench = Bench(RULE._replace(enforced=False))
    bench.samples_until_stalled()
    with_rule(bench, RULE)
    bench.step()
    before = bench.asked
    for _ in range(18):
        assert not bench.ledger.plan(bench.now + 10).thorough
        assert bench.step(processes=None) == ["Stalled"]
    assert bench.asked == before and bench.ledger.plan(bench.now + 10).thorough
    assert bench.step(processes=None) == ["Low"] and not bench.ledger.verdict.holds


def test_a_stalled_job_gets_it_even_during_a_heartbeat():
    bench = Bench(RULE._replace(enforced=False)._replace(timeout=60))
    bench.ledger.timing = Timing(10, 10)
    bench.samples_until_stalled()
    with_rule(bench, RULE._replace(timeout=60))
    bench.step(cpu=1)
    assert bench.ledger.seconds_to_hold == 30


@pytest.mark.parametrize("upset", ["reconfig", "reconfig without an answer", "restart", "pause"])
def test_it_outlasts_whatever_leaves_the_rule_as_it_is(upset):
    bench = Bench()
    bench.step(26)
    if upset == "restart":
        saved = json.loads(json.dumps(bench.ledger.saved()))
        bench.ledger = Ledger(UNKNOWN_RULE, Timing(), bench.now)
        bench.ledger.add(Sample(bench.now, **IDLE))
        bench.ledger.resume(saved, 0)
    elif upset == "pause":
        bench.step(50, running=False)
    else:
        with_rule(bench, RULE)
        bench.step(silent=upset != "reconfig")
        assert (bench.ledger.seconds_to_hold is None) == (upset != "reconfig")
    assert len(until_held(bench)) <= 5


def test_it_does_not_begin_while_a_job_is_not_running():
    bench = Bench(RULE._replace(enforced=False))
    bench.samples_until_stalled()
    with_rule(bench, RULE)
    bench.step(running=False)
    assert not bench.ledger.notice.seconds_left


def test_turning_enforcement_off_withdraws_it():
    bench = Bench()
    until_held(bench)
    with_rule(bench, RULE._replace(enforced=False))
    bench.step()
    with_rule(bench, RULE)
    assert len(until_held(bench)) == 19


@pytest.mark.parametrize("kind", ["output", "gpu"])
def test_the_other_rules_wait_for_notices_of_their_own(kind):
    other = output_rule(300, enforced=True) if kind == "output" else Rule(300, 1, JOB, True)
    rule = with_rules(RULE, **{kind: other})
    bench = Bench()

    def conditions(rule):
        job = {"job": lambda now: job_with(rule, output=Output((5,), now))}
        return {**BUSY, "slot": {**job, **(gpus() if kind == "gpu" else {})}}

    assert bench.step(60, **conditions(disarmed(rule)))[-1] == "Stalled"
    assert bench.ledger.seconds_to_hold is None
    bench.ledger.configure(Timing())
    assert until_held(bench, **conditions(rule)) == list(range(190, 0, -10))


def test_a_flicker_of_a_stalled_gpu_does_not_restart_it():
    rule = with_rules(RULE, gpu=Rule(300, 1, JOB, True))
    bench = Bench(disarmed(rule))
    bench.step(60, **BUSY, slot=gpus())
    with_rule(bench, rule)
    bench.step(5, **BUSY, slot=gpus())
    flicker = {"gpus": lambda now: Gpus(1, 2.0, now + 1)}
    assert until_held(bench, **BUSY, slot=flicker) == list(range(140, 0, -10))


def test_a_busy_gpu_is_not_asked_about_in_every_sample():
    bench = Bench(with_rules(RULE, gpu=Rule(300, 1, JOB, True)))
    bench.step(60, **BUSY, slot=gpus(0.5))
    assert bench.asked <= 12


@pytest.mark.parametrize("slots", [8, 256])
def test_the_collector_hears_of_a_whole_nodes_jobs_within_half_a_minute(node, slots):
    ads, size, noticed, told = [], Size(), {}, {}
    size.note(slots)
    publisher = Publisher(ads.append, size, node.now)
    for _ in range(8):
        node.add_job(timeout=180)
    for _ in range(18):
        node.step()
        while publisher.publish(node.monitor.views(0), node.now, node.settings):
            pass
        for ad in ads:
            if "LowCPUHoldTime = 1" in ad:
                noticed.setdefault(ad.splitlines()[-1].split()[1], node.now)
            if ad.endswith("- collector update:true\n"):
                named = [slot for slot in noticed if f'"{slot.removeprefix("slot_")}"' in ad]
                told = {**dict.fromkeys(named, node.now), **told}
        ads.clear()
    assert len(told) == 8 and max(told.values()) <= 1000 + 10 + 60 + 30


def test_the_startd_hears_at_once_of_a_served_notice_of_new_files_and_of_a_hold_that_is_off(node):
    ads, job = [], node.add_job(timeout=180)
    publisher = Publisher(ads.append, Size(), node.now)

    def published(samples, cpu=0):
        node.states(job, samples, cpu)
        ads.clear()
        publisher.publish(node.monitor.views(0), node.now, node.settings)
        return "".join(ads)

    job.rule = job.rule._replace(enforced=False)
    published(20)
    job.rule = job.rule._replace(enforced=True)
    node.monitor.configure(node.settings)
    assert "LowCPUVerdictExpires = undefined" in published(1)
    assert published(8) == ""
    node.run_of(job).output_files = "."
    assert 'LowCPUOutputFiles = "."' in published(1)
    assert published(1) == ""
    assert "LowCPUHeld = true" in published(1)
    node.answers = False
    assert "LowCPUHeld = true" in published(7, cpu=9)
    node.answers = True
    assert "LowCPUHeld = undefined" in published(1, cpu=9)
