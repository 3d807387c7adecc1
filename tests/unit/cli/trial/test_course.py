"""A trial's verdicts, advice and sparkline, from made-up samples."""

import random
from itertools import accumulate, combinations

import pytest

from htcondor_lowcpu.cli.sparkline import sparkline
from htcondor_lowcpu.cli.trial.advice import advise, levels
from htcondor_lowcpu.cli.trial.course import Course
from htcondor_lowcpu.cli.trial.display import status_line
from htcondor_lowcpu.core.sample import Look, Sample


def step(course, seconds, cpu, look, blind=False, ended=False):
    now = course.ledger.last.now + seconds
    course.add(Sample(now, True, cpu, blind=blind, quiet=True, look=look, processes=()), ended)


def follow(phases, timeout=60, limit=1, **seen):
    """`phases` are (seconds, percent). `seen` is what each sample without CPU shows."""
    course, blind = Course(timeout, limit), seen.pop("blind", False)
    for seconds, percent in phases:
        for _ in range(seconds):
            step(course, 1, percent / 100, Look() if percent else Look(**seen), blind)
    return course


@pytest.mark.parametrize("idle, held_at", [(59, None), (60, 70), (200, 70)])
def test_a_hold_needs_a_whole_window(idle, held_at):
    course = follow([(10, 100), (idle, 0)])
    assert (course.hold and course.hold.seconds) == held_at
    assert not course.worked_again


def test_work_after_the_hold_makes_it_false():
    assert follow([(70, 0), (5, 100)]).worked_again


@pytest.mark.parametrize(
    "seen, state",
    [
        ({"says_it_waits": True}, "Excused"),
        ({"waited": 1}, "Starved"),
        ({"blind": True}, "Unknown"),
    ],
)
def test_what_spares_a_job_spares_the_command(seen, state):
    course = follow([(200, 0)], **seen)
    assert (course.hold, course.state, course.longest_lull) == (None, state, 0)


@pytest.mark.parametrize("percent, is_busy", [(30, False), (100, True)])
def test_a_spurt_is_busy_only_if_it_ends_the_lull(percent, is_busy):
    course = follow([(50, 0), (1, percent)])
    assert (course.state, course.is_busy) == ("Working", is_busy)


def test_time_under_ctrl_z_does_not_count():
    course = follow([(10, 100)])
    step(course, 3600, 0.5, Look())
    assert (course.hold, course.seconds) == (None, 10.5)


def test_a_command_that_has_ended_is_not_held():
    course = follow([(59, 0)])
    step(course, 1, 0, Look(), ended=True)
    assert course.hold is None


@pytest.mark.parametrize(
    "timeout, interval, raised_to", [(0.01, 0.1, 0.3), (5, 0.25, 5), (1800, 1, 1800)]
)
def test_the_interval_suits_the_timeout(timeout, interval, raised_to):
    course = Course(timeout, 1)
    assert (course.interval, course.rule.timeout) == pytest.approx((interval, raised_to))


@pytest.mark.parametrize("seed", range(10))
def test_the_longest_lull_agrees_with_brute_force_and_the_advice_holds_nothing(seed):
    rng = random.Random(seed)
    phases = [(rng.randint(1, 120), rng.choice([0, 0, 3.1, 9.7, 41.3])) for _ in range(6)]
    course = follow(phases, limit=5)
    totals = [0, *accumulate(percent for seconds, percent in phases for _ in range(seconds))]
    spans = combinations(range(len(totals)), 2)
    lulls = [end - start for start, end in spans if totals[end] - totals[start] < 5 * (end - start)]
    assert course.longest_lull == max(lulls, default=0)
    assert follow(phases, *advise(course, finished=True)).hold is None


def test_a_pause_gets_a_longer_timeout_and_slow_work_a_lower_limit():
    assert advise(follow([(50, 100), (400, 0), (50, 100)]), finished=True) == (900, 1)
    assert advise(follow([(900, 30)], limit=50), finished=True) == (300, 10)


def test_a_lull_that_never_ended_gets_no_advice():
    assert advise(follow([(50, 100), (40, 0)]), finished=False) is None
    assert advise(follow([(40, 0), (50, 100)]), finished=False) == (300, 1)


def test_rates_cover_the_whole_trial_or_its_end():
    course = follow([(10, 100), (20, 0), (10, 50)])
    assert course.rates(4) == pytest.approx([100, 0, 0, 50])
    assert course.rates(12, step=1) == pytest.approx([0] * 2 + [50] * 10)


def test_only_rates_under_the_limit_get_the_lowest_mark():
    assert sparkline([0, 0.9, 1, 50, 100], limit=1, encoding="utf-8") == "▁▁▂▅█"


@pytest.mark.parametrize("columns", [10, 50, 80, 200])
def test_the_live_line_never_wraps(columns):
    line = status_line(follow([(100, 100), (45, 0)]), columns)
    assert len(line) < columns
    assert line.endswith("0% Low  hold in 15s") == (columns > 10)


@pytest.mark.parametrize(("resting", "limit"), [(2, 10), (4, 20), (21, 50)])
@pytest.mark.parametrize("finished", [True, False])
def test_the_limit_for_a_framework_lies_between_its_rest_and_its_work(resting, limit, finished):
    advice = advise(follow([(100, 180), (400, resting), (50, 180), (50, resting)]), finished)
    assert advice.limit == limit
    assert not follow([(100, 180), (400, resting), (50, 180)], *advice).hold
    assert follow([(100, 180), (2 * advice.timeout, resting)], *advice).hold


@pytest.mark.parametrize("phases", [[(300, 96)], [(300, 8)], [(1, 20), (300, 100), (1, 20)]])
def test_a_program_with_one_level_keeps_its_limit(phases):
    assert levels(follow(phases))[0] is None
    assert advise(follow(phases), True).limit == 1
