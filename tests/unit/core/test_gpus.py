"""The GPU rule: when it holds a job, and everything that spares one."""

import pytest

from htcondor_lowcpu.condor.reason import hold_reason
from htcondor_lowcpu.core import allowance
from htcondor_lowcpu.core.rule import JOB, Rule
from htcondor_lowcpu.core.sample import UNWATCHED, Gpus, Io, Look, Traffic
from htcondor_lowcpu.history.record import record
from htcondor_lowcpu.history.tally import Tally

from ..runs import shown, with_rules
from .bench import RULE, WINDOW, Bench, each_gpu, gpus

GPU_RULE = Rule(300, 1, JOB, True)
BUSY = {"cpu": 10, "quiet": False, "processes": None}
LATEST = WINDOW + 8  # Time counts from the first report, and a report comes with an answer.


def with_rule(gpu=GPU_RULE, cpu=RULE):
    return Bench(with_rules(cpu, gpu=gpu))


@pytest.fixture
def bench():
    return with_rule()


def test_a_job_with_a_busy_cpu_is_held_for_its_idle_gpus(bench):
    assert WINDOW < bench.samples_until_stalled(slot=gpus(0, 2), **BUSY) <= LATEST
    assert (bench.ledger.verdict.cause, bench.ledger.verdict.holds) == ("idle-gpu", True)
    reason = hold_reason(bench.ledger)
    assert reason.startswith(
        "Job's 2 GPUs were 0% busy over the last 5m, while it used 100% of a core "
        "(job's own limit: 1% busy)"
    )
    assert "CPU-only build" in reason
    assert "[cause=idle-gpu timeout=300]" in reason


@pytest.mark.parametrize(("share", "is_held"), [(0.009, True), (0.011, False), (1, False)])
def test_the_limit_is_of_the_mean_over_the_gpus(bench, share, is_held):
    assert ("Stalled" in bench.step(4 * WINDOW, slot=gpus(share, 4), **BUSY)) == is_held


def test_one_burst_in_each_window_is_enough(bench):
    bursts = {"gpus": lambda now: Gpus(1, 4 * (now // 280), now + 1)}
    assert "Stalled" not in bench.step(9 * WINDOW, slot=bursts, **BUSY)


@pytest.mark.parametrize(
    "conditions",
    [
        {"running": False},
        {"look": Look(says_it_waits=True)},
        {"has_login": True},
        {"outage": True},
        {"io": Io(Traffic(own=2e7))},
        {"io": Io(Traffic(shared=2e7))},
        {"io": UNWATCHED},
        {"io": Io(Traffic(), began=True)},
        {"cpu": 0.4, "quiet": True, "io": Io(Traffic(own=2e4))},
        {"cpu": 0, "quiet": True, "waited": 9},
        {"cpu": 0, "quiet": True, "look": Look(stopped=True), "slot": {"suspended": True}},
        {"slot": {"suspended_seconds": lambda now: now}},
        {"slot": {"gpus": Gpus(1, 5, 1000)}},
        {"slot": {"gpus": Gpus(1, problem="its GPU is shared")}},
        {"slot": {"gpus": lambda now: Gpus(1, 9999 - now, now + 1)}},
        {"silent": True},
    ],
    ids=[
        *("staging", "waits", "login", "outage", "download", "maybe a download", "I/O unwatched"),
        *("I/O not yet counted", "slow download", "starved", "suspended", "suspended unseen"),
        *("counter stands still", "no figures", "counter is reset", "no answer"),
    ],
)
def test_time_under_this_condition_does_not_count(conditions):
    bench = with_rule(cpu=RULE._replace(timeout=9999, io_limit=1000))
    slot = {**gpus(0), **conditions.get("slot", {})}
    assert "Stalled" not in bench.step(3 * WINDOW, **{**BUSY, **conditions, "slot": slot})
    suspended = {"suspended_seconds": bench.ledger.slot.suspended_seconds} if bench.asked else {}
    after = {"gpus": lambda now: Gpus(1, 0, now + 1), **suspended}
    assert bench.samples_until_stalled(slot=after, io=Io(Traffic()), **BUSY) > WINDOW - 7


def test_traffic_beside_much_computing_is_no_download(bench):
    traffic = Io(Traffic(own=5e6))
    assert bench.samples_until_stalled(slot=gpus(0), io=traffic, **BUSY) <= LATEST


@pytest.mark.parametrize("excuse", [{"look": Look(says_it_waits=True)}, {"outage": True}])
def test_an_excuse_empties_the_window(bench, excuse):
    bench.step(WINDOW - 2, slot=gpus(0), **BUSY)
    bench.step(slot=gpus(0), **BUSY, **excuse)
    assert bench.samples_until_stalled(slot=gpus(0), **BUSY) >= WINDOW


def test_a_monitor_that_dies_just_before_the_timeout_holds_nothing(bench):
    dying = {"gpus": lambda now: Gpus(1, 0, min(now, 290) + 1)}
    assert "Stalled" not in bench.step(3 * WINDOW, slot=dying, **BUSY)


def test_a_verdict_lapses_when_the_startd_stops_answering(bench):
    bench.samples_until_stalled(slot=gpus(0), **BUSY)
    assert bench.step(4, silent=True, **BUSY)[-1] == "Working"


def test_a_job_with_an_idle_gpu_is_looked_at_however_busy_its_cpu(bench):
    for share, is_watched in (0, True), (1, False):
        bench.step(WINDOW, slot=gpus(share), **BUSY)
        plan = bench.ledger.plan(bench.now + 10)
        assert (plan.looks_when_busy, plan.io_when_busy) == (is_watched, is_watched)


def test_without_a_timeout_a_gpu_is_only_measured():
    bench = with_rule(Rule(0, 1))
    assert set(bench.step(4 * WINDOW, slot=gpus(0.002), **BUSY)[3:]) == {"Working"}
    attributes = shown(bench.ledger, 0)
    assert (attributes["RecentGPUPercentUsage"], attributes["LowGPURuleTimeout"]) == (0.2, None)


def test_a_stall_that_is_only_recorded_hides_no_hold_by_the_cpu_rule():
    bench = with_rule(Rule(60, 1))
    assert bench.step(WINDOW, slot=gpus(0), **BUSY)[-1] == "Stalled"
    assert not bench.ledger.verdict.holds
    bench.step(WINDOW + 2, slot=gpus(0))
    assert (bench.ledger.verdict.cause, bench.ledger.verdict.holds) == ("idle", True)
    assert "Its GPU was idle too." in hold_reason(bench.ledger)


def test_a_reconfig_holds_nothing_until_the_rule_is_made_again(bench):
    bench.samples_until_stalled(slot=gpus(0), **BUSY)
    bench.ledger.configure(bench.ledger.timing)
    bench.step(silent=True, **BUSY)
    assert not bench.ledger.verdict.holds


def test_the_coming_hold_is_announced(bench):
    bench.step(WINDOW - 5, slot=gpus(0), **BUSY)
    attributes = shown(bench.ledger, 0)
    bench.step(int(bench.ledger.gpu.seconds_left) // 10 - 1, slot=gpus(0), **BUSY)
    assert bench.step(2, slot=gpus(0), **BUSY)[0] == "Stalled"
    assert attributes["LowGPUStallTime"] == attributes["LowCPUHoldTime"] == bench.now - 10


def test_allow_extends_the_gpu_timeout_within_the_sites_bound():
    rule = with_rules(RULE, gpu=GPU_RULE._replace(longest=900))
    assert allowance.extended(rule, 600)["gpu"].timeout == 600
    assert allowance.extended(rule, 9999)["gpu"].timeout == 900
    assert allowance.extended(with_rules(RULE, gpu=Rule(0, 1)), 600)["gpu"].timeout == 0


def test_the_history_has_the_gpus_use_and_what_followed_a_pause():
    bench, tally = with_rule(Rule(0, 1)), Tally()
    late = {"gpus": lambda now: Gpus(2, max(0, now - 600), now + 1)}
    for _ in range(91):
        before = bench.ledger.verdict
        bench.step(slot=late, **BUSY)
        tally.hear(before, bench.ledger)
    gpu = record("slot1", bench.ledger, tally, bench.now, 0)["gpu"]
    seconds = [gpu[f"{name}_seconds"] for name in ("measured", "busy", "idle")]
    assert (gpu["devices"], seconds) == (2, [900, 150, 600])
    ((mean, _, _, peak),) = gpu["windows"]["300"]["dips"]
    assert (mean, peak) == (0, 50)


@pytest.mark.parametrize(
    "conditions",
    [{"io": Io(Traffic())}, {**BUSY, "io": Io(Traffic(own=2e4))}],
    ids=["quiet without I/O", "busy with a little"],
)
def test_what_only_resembles_a_slow_download_is_none(conditions):
    bench = with_rule(cpu=RULE._replace(timeout=9999, io_limit=1000))
    assert bench.samples_until_stalled(slot=gpus(0), **conditions) <= LATEST


def test_a_stall_goes_on_from_one_report_to_the_next(bench):
    bench.samples_until_stalled(slot=gpus(0), **BUSY)
    since = bench.ledger.verdict.since
    bench.step(9, slot=gpus(0), **BUSY)
    assert bench.ledger.verdict.since == since


@pytest.mark.parametrize(("enforced", "questions"), [(True, 12), (False, 2)])
def test_the_startd_is_asked_in_every_round_only_while_a_hold_is_due(enforced, questions):
    bench = with_rule(GPU_RULE._replace(enforced=enforced))
    bench.samples_until_stalled(slot=gpus(0), **BUSY)
    bench.ledger.held, before = False, bench.asked
    bench.step(12, slot={**gpus(0), "vacating": True}, **BUSY)
    assert bench.asked - before == questions


def test_a_quiet_job_that_no_rule_holds_is_recorded_for_its_idle_gpu():
    bench = with_rule(Rule(60, 1), cpu=RULE._replace(enforced=False))
    bench.step(WINDOW // 2, slot=gpus(0))
    assert (bench.ledger.verdict.cause, bench.ledger.verdict.holds) == ("idle-gpu", False)


def test_a_slot_without_a_gpu_adds_no_time_to_a_gpu_window(bench):
    bench.step(WINDOW, **BUSY)
    bench.ledger.learn(bench.now, bench.slot._replace(gpus=Gpus(1, 0, 1)))
    bench.ledger.learn(bench.now, bench.slot._replace(gpus=Gpus(1, 0, 999)))
    assert bench.ledger.gpu.report.judged == 0


@pytest.mark.parametrize(("shares", "unused"), [((0.9, 0), 1), ((0.45, 0.45), 0), ((0, 0), 0)])
def test_a_gpu_that_never_works_beside_one_that_does_is_counted(bench, shares, unused):
    bench.step(20, slot=each_gpu(*shares), **BUSY)
    assert bench.ledger.gpu.unused_devices == 0
    bench.step(25, slot=each_gpu(*shares), **BUSY)
    assert bench.ledger.gpu.unused_devices == unused


@pytest.mark.parametrize(
    ("rule", "figures", "problem"),
    [
        (GPU_RULE, Gpus(1), None),
        (Rule(0, 0), Gpus(), None),
        (GPU_RULE, Gpus(), "its slot has no GPU"),
        (GPU_RULE, Gpus(1, problem="it is shared"), "it is shared"),
        (GPU_RULE._replace(problem="a bad value"), Gpus(1), "a bad value"),
    ],
)
def test_the_slot_says_what_keeps_the_rule_from_holding(rule, figures, problem):
    bench = with_rule(rule)
    bench.step(3, slot={"gpus": lambda now: figures}, **BUSY)
    assert shown(bench.ledger)["LowGPUProblem"] == problem
