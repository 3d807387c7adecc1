"""Each thing that spares a job, on a ledger that would otherwise hold it."""

import pytest

from htcondor_lowcpu.core.process import Process
from htcondor_lowcpu.core.rule import Timing
from htcondor_lowcpu.core.sample import Gpus, Io, Look, Sample, Service, Traffic

from ..runs import CpuUse, job_with
from .bench import IDLE, RULE, WINDOW, Bench, gpus

NO_FIGURES = {"gpus": Gpus(1, problem="its GPU has no figures")}


@pytest.fixture
def bench():
    return Bench()


def test_an_idle_job_is_held_after_one_window(bench):
    assert bench.step(WINDOW + 1) == ["Unknown", *["Low"] * (WINDOW - 1), "Stalled"]
    assert (bench.ledger.verdict.cause, bench.ledger.verdict.holds) == ("idle", True)
    assert bench.asked == 2


PAUSES, EMPTIES, RUNS = "pauses", "empties", "runs"
STOPPED = Look(stopped=True)
UNSEEN = {"source": "processes", "slot": {"htcondor_percent": 5}}
SPARED = [
    ("Suspended", "", PAUSES, {"look": STOPPED, "slot": {"suspended": True}}),
    ("Unknown", "virtual-machine", RUNS, {"slot": {"job": job_with(RULE, is_vm=True)}}),
    ("Unknown", "unmeasurable", PAUSES, {"running": False, "problem": "no"}),
    ("Unknown", "unmeasurable", EMPTIES, {"running": False, "problem": "no", "distrust": True}),
    ("Staging", "", PAUSES, {"running": False}),
    ("Unknown", "no-answer", PAUSES, {"look": STOPPED, "silent": True}),
    ("Unknown", "no-answer", RUNS, {"silent": True}),
    ("Excused", "waits", EMPTIES, {"look": Look(says_it_waits=True)}),
    ("Excused", "gpu", EMPTIES, {"slot": gpus(0.5)}),
    ("Excused", "login", EMPTIES, {"has_login": True}),
    ("Excused", "outage", EMPTIES, {"outage": True}),
    ("Working", "", EMPTIES, {"cpu": 9}),
    ("Unknown", "no-gpu-figures", EMPTIES, {"slot": NO_FIGURES}),
    ("Unknown", "unseen-work", EMPTIES, UNSEEN),
    ("Unknown", "uncounted-work", EMPTIES, {"blind": True}),
    ("Unknown", "uncounted-work", EMPTIES, {"doubtful_cpu": 5}),
    ("Working", "", EMPTIES, {"doubtful_cpu": 5, "slot": {"htcondor_percent": 5}}),
    ("Starved", "", EMPTIES, {"waited": 5}),
    ("Starved", "", EMPTIES, {"look": Look(waited=5)}),
    ("Low", "", RUNS, {"processes": None}),
]


@pytest.mark.parametrize(("state", "cause", "window", "conditions"), SPARED)
def test_it_is_spared_while_the_condition_lasts(bench, state, cause, window, conditions):
    bench.step(11)
    states = bench.step(2 * WINDOW, **conditions)
    assert "Stalled" not in states
    assert (states[-1], bench.ledger.verdict.cause) == (state, cause)
    bench.ledger.answer.is_outdated = True
    wait = bench.samples_until_stalled()
    assert wait in {RUNS: [1], PAUSES: [21], EMPTIES: range(WINDOW - 2, WINDOW + 2)}[window]


@pytest.mark.parametrize(
    "conditions",
    [
        {"look": STOPPED},
        {"slot": gpus(0)},
        {"slot": {"htcondor_percent": 90}},
        {"source": "processes", "slot": {"htcondor_percent": 4.9}},
        {"doubtful_cpu": 0.4},
        {"cpu": 0.49},
    ],
)
def test_what_only_resembles_an_excuse_is_none(bench, conditions):
    assert bench.samples_until_stalled(**conditions) <= WINDOW + 8


@pytest.mark.parametrize("conditions", [{"outage": True}, {"slot": NO_FIGURES}, UNSEEN])
@pytest.mark.parametrize("quiet", [True, False])
def test_a_busy_job_is_working_whatever_else_is_so(bench, conditions, quiet):
    assert set(bench.step(2 * WINDOW, cpu=9, quiet=quiet, **conditions)[1:]) == {"Working"}


def test_htcondors_figure_lags_behind_work_that_has_ended(bench):
    bench.step(5, cpu=9, **UNSEEN)
    assert "Unknown" not in bench.step(17, **UNSEEN)


def test_a_doubt_does_not_colour_a_later_wait_for_a_cpu(bench):
    bench.step(3, blind=True)
    assert bench.step(8, waited=5)[-1] == "Starved"


def test_a_job_that_the_startd_has_never_named_is_new_and_then_unanswered(bench):
    causes = [bench.step(silent=True) and bench.ledger.verdict.cause for _ in range(4)]
    assert causes == ["new", "new", "new", "no-answer"]


def test_a_job_that_has_stopped_is_unknown_until_the_startd_says_why(bench):
    bench.step(3)
    assert bench.step(look=STOPPED, silent=True) == ["Unknown"]
    assert bench.step(look=STOPPED, slot={"suspended": True}) == ["Suspended"]
    assert bench.step(silent=True, cpu=9) != ["Suspended"]


def test_work_shows_that_a_suspension_has_ended(bench):
    bench.step(20, slot={"suspended": True})
    assert bench.step(cpu=9, quiet=False) == ["Working"]


def test_a_suspension_that_the_processes_do_not_show_is_watched_until_it_ends(bench):
    assert set(bench.step(2 * WINDOW, slot={"suspended": True})) == {"Suspended"}
    assert bench.asked < 10
    assert bench.samples_until_stalled() in range(WINDOW, 2 * WINDOW + 2)


def test_a_gap_between_samples_does_not_count(bench):
    bench.step(2)
    bench.step(seconds=9999)
    assert bench.samples_until_stalled() == WINDOW - 1


def test_a_restarted_job_has_run_only_since_its_restart(bench):
    bench.step(WINDOW)
    assert bench.step(age=1) + bench.step() == ["Low", "Stalled"]


def test_a_verdict_is_confirmed_with_the_startd_from_time_to_time(bench):
    bench.step(WINDOW + 1)
    assert bench.step(4, silent=True) == ["Stalled"] * 3 + ["Unknown"]


def test_a_verdict_that_holds_nothing_costs_no_more_questions_or_looks():
    bench = Bench(RULE._replace(enforced=False))
    bench.samples_until_stalled()
    assert not bench.ledger.plan(bench.now + 10).thorough
    assert set(bench.step(WINDOW, processes=None)) == {"Stalled"}
    assert (bench.asked, bench.ledger.verdict.holds) == (2, False)
    assert bench.step(processes=None) == ["Stalled"]
    bench.ledger.configure(Timing())
    assert bench.step(processes=None, slot={"job": job_with(RULE)}) == ["Low"]


def test_after_a_reconfig_nothing_is_held_until_the_rule_is_known(bench):
    bench.samples_until_stalled()
    bench.ledger.configure(Timing())
    assert (bench.step(silent=True), bench.ledger.cpu.rule.enforced) == (["Unknown"], False)


def test_only_a_higher_limit_and_recently_unread_waiting_empty_the_window():
    def wait(limit, unread, later):
        bench = Bench()
        bench.step(5, waiting_unread=unread)
        bench.step(later)
        bench.ledger.configure(Timing())
        return bench.samples_until_stalled(slot={"job": job_with(RULE._replace(limit=limit))})

    assert wait(50, True, 10) == WINDOW + 1
    assert wait(5, True, 10) == wait(50, False, 10) == WINDOW - 14
    assert wait(50, True, WINDOW) == 1


def test_a_job_counts_towards_an_outage_once_it_has_been_quiet_a_while(bench):
    bench.step(9, cpu=9)
    blocked = [bench.step() and bench.ledger.is_long_quiet(bench.now) for _ in range(7)]
    assert blocked == [False] * 5 + [True] * 2
    bench.step(cpu=0.6)  # A heartbeat.
    assert bench.ledger.is_long_quiet(bench.now)
    bench.step(running=False)
    assert not bench.ledger.is_long_quiet(bench.now)


def test_work_from_before_the_first_sample_is_not_recent_work(bench):
    assert bench.ledger.add(Sample(0, cpu=1000, **IDLE)) is None


def test_a_sample_without_a_process_adds_nothing_and_keeps_the_source(bench):
    bench.step(3)
    assert bench.ledger.add(Sample(bench.now + 10)) is None
    assert bench.ledger.cpu.source == "cgroup2"


def test_a_busy_job_with_a_busy_gpu_is_working_and_costs_a_question_a_minute(bench):
    bench.step(2 * WINDOW, slot=gpus(1))
    asked = bench.asked
    assert bench.step(WINDOW, cpu=9, quiet=False, slot=gpus(1))[-1] == "Working"
    assert bench.asked == asked + WINDOW / 6


def test_work_that_outlasts_a_heartbeat_ends_a_quiet_spell(bench):
    bench.step(9)
    bench.step(cpu=9)
    assert not bench.ledger.is_long_quiet(bench.now)
    bench.step(3)  # Its recent rate is still high, but a new spell has begun.
    assert bench.ledger.cpu.spell.since == bench.now - 30


def test_a_job_that_gets_away_from_its_verdict_was_not_held(bench):
    bench.samples_until_stalled()
    bench.step(cpu=99, quiet=False)
    assert not bench.ledger.held


def test_a_job_that_the_startd_is_ending_was_held_and_is_not_asked_about_again(bench):
    bench.samples_until_stalled()
    bench.step(running=False, slot={"vacating": True})
    asked = bench.asked
    bench.step(3, running=False)
    assert (bench.ledger.held, bench.asked) == (True, asked)


def test_a_job_that_is_evicted_without_a_verdict_was_not_held(bench):
    bench.step(3, slot={"vacating": True})
    assert not bench.ledger.held


def test_a_job_that_has_no_process_is_not_asked_about_for_a_verdict(bench):
    bench.step(WINDOW + 1, processes=None)
    asked = bench.asked
    bench.step(5, running=False)
    assert bench.asked == asked


def test_only_a_stopped_job_is_unknown_for_want_of_an_answer(bench):
    bench.step(3)
    bench.ledger.configure(Timing())
    assert bench.step(silent=True) == ["Low"]


def test_a_thorough_look_comes_only_when_a_verdict_can(bench):
    looks = [bench.step() and bench.ledger.plan(bench.now + 10).thorough for _ in range(WINDOW + 2)]
    assert looks == [False] * (WINDOW - 1) + [True] * 3


def test_the_words_of_a_recorded_stall_are_renewed_only_when_it_becomes_a_hold():
    bench = Bench(RULE._replace(enforced=False))
    bench.samples_until_stalled()
    two = (Process(5, b"job", b"S", *[0] * 10),) * 2
    bench.step(processes=two)
    assert bench.ledger.verdict.why == "0 processes"
    bench.ledger.configure(Timing())
    bench.step(19, processes=two, slot={"job": job_with(RULE)})
    assert (bench.ledger.verdict.why, bench.ledger.verdict.holds) == ("0 processes", False)
    bench.step(processes=two, slot={"job": job_with(RULE)})
    bench.step(slot={"job": job_with(RULE)})
    assert bench.ledger.verdict.why == "2 processes, job sleeping"


def test_a_job_is_no_longer_new_once_its_rule_is_known(bench):
    bench.step()
    assert not bench.ledger.is_new(bench.now)


def test_traffic_is_watched_until_the_work_since_a_quiet_sample_would_last_a_window():
    bench = Bench(RULE._replace(io_limit=1000))
    bench.step(3)
    watched = [
        bench.step(cpu=9, quiet=False) and bench.ledger.plan(bench.now).io_when_busy for _ in "ab"
    ]
    assert watched == [True, False]


def test_traffic_is_not_watched_where_it_cannot_count(bench):
    bench.step(3)
    assert not bench.ledger.plan(bench.now).io_limit


@pytest.mark.parametrize(
    "conditions", [{"running": False}, {"slot": {"suspended": True}}], ids=["staging", "suspended"]
)
def test_the_sample_after_an_answer_that_it_does_not_run_is_not_counted(bench, conditions):
    bench.step(3)
    bench.ledger.answer.is_outdated = True
    bench.step(**conditions)
    assert not bench.ledger.counting


def test_work_counts_as_running_time_though_the_startd_last_said_suspended(bench):
    bench.step(3, slot={"suspended": True})
    bench.step(cpu=9, quiet=False, silent=True)
    assert bench.ledger.counting


def test_a_stall_is_not_even_recorded_without_a_thorough_look():
    bench = Bench(RULE._replace(enforced=False))
    assert "Stalled" not in bench.step(2 * WINDOW, processes=None)
    assert bench.ledger.plan(bench.now + 10).thorough


def test_a_heartbeat_begins_no_quiet_spell(bench):
    bench.step(9, cpu=0.49)
    bench.ledger.cpu.spell.since = None
    bench.step(cpu=0.51)
    assert bench.ledger.cpu.spell.since is None


def test_a_busy_sample_gets_a_close_look_if_it_is_the_last_before_a_verdict():
    judge = CpuUse(300, 5, 10)
    for cpu in (*[0.0] * 28, 0.6):
        judge.record(10, cpu)
    assert (judge.state(), judge.quiet_below(5) > 9, judge.quiet_below(10) > 9) == (
        "Working",
        False,
        True,
    )


def test_io_spares_a_job_whose_cpu_window_is_spent():
    judge = CpuUse(30, 5, 10)
    judge.record(30, 0.0)
    assert (judge.state(), judge.state(spared=True)) == ("Stalled", "Low")


@pytest.mark.parametrize(("recent", "state"), [(10, "Starved"), (600, "Stalled")])
def test_recent_waiting_spares_a_job_only_if_it_lies_within_its_window(recent, state):
    judge = CpuUse(300, 5, recent)
    for waited in [10.0] * 30 + [0.0] * 30 + [1.0]:
        judge.record(10, 0.0, waited)
    assert (judge.seconds_left, judge.state()) == (0, state)


def test_a_recorded_stall_gets_a_thorough_sample_only_when_its_rule_may_change():
    bench = Bench(RULE._replace(enforced=False))
    bench.samples_until_stalled()
    assert not bench.ledger.plan(bench.now + 10).thorough
    bench.ledger.configure(Timing())
    assert bench.ledger.plan(bench.now + 10).thorough


@pytest.mark.parametrize(
    ("conditions", "has_worked"),
    [
        ({}, False),
        ({"cpu": 9}, True),
        ({"io": Io(Traffic(own=10**5))}, True),
        ({"age": 61}, True),
    ],
    ids=["never", "computes", "moves data", "before it was found"],
)
def test_only_a_job_that_has_worked_can_begin_an_outage(conditions, has_worked):
    bench = Bench(RULE._replace(io_limit=1000))
    bench.step(8, **conditions)
    assert bench.ledger.cpu.spell.has_worked == has_worked


def test_a_state_goes_on_when_only_its_cause_changes(bench):
    bench.step(3, has_login=True)
    since = bench.ledger.verdict.since
    bench.step(look=Look(says_it_waits=True))
    assert (bench.ledger.verdict.cause, bench.ledger.verdict.since) == ("waits", since)


def test_work_in_time_that_does_not_count_is_taken_at_the_jobs_own_pace():
    use = CpuUse(300, 5, 60)
    use.add(Sample(0, cpu=1), 60, surely_ran=0)
    assert use.entry.seconds == 20  # At its limit, while it has no pace.
    use = CpuUse(300, 5, 60)
    use.record(10, 5)
    use.add(Sample(0, cpu=1), 60, surely_ran=0)
    assert use.entry.seconds == 2


def test_a_busy_job_is_not_watched_for_io_that_would_not_count():
    plans = []
    for io_limit in (0, 1000):
        bench = Bench(RULE._replace(io_limit=io_limit))
        bench.step(3)
        plans.append(bench.ledger.plan(bench.now + 10).io_when_busy)
    assert plans == [False, True]


def test_a_busy_sample_asks_nothing_about_htcondors_figure():
    bench = Bench(RULE._replace(timeout=9000))
    bench.step(19, **UNSEEN)
    bench.ledger.learn(bench.now + 20, bench.ledger.slot)
    wanted = []
    for quiet in (True, False):
        bench.ledger.cpu.note(bench.ledger.last._replace(quiet=quiet))
        wanted.append(bench.ledger.wants_answer(bench.now + 90))
    assert wanted == [True, False]


@pytest.mark.parametrize("work", [{"waited": 20.0}, {"service": Service("db", 20.0)}], ids=str)
def test_work_in_a_sample_that_covers_no_running_time_still_counts(work):
    bench = Bench()
    bench.step(WINDOW - 5)
    bench.step(running=False)
    bench.step(**work)
    assert bench.samples_until_stalled() >= WINDOW
