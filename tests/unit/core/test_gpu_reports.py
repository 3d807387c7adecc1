"""From the reports of HTCondor's GPU monitor to a window. test_gpus.py has the verdicts."""

import pytest

from htcondor_lowcpu.core.gpu import GpuUse
from htcondor_lowcpu.core.rule import Rule
from htcondor_lowcpu.core.sample import Gpus

STALE = "its GPU has stopped reporting"


def watched(rule):
    """The first report has come, at the time 1000."""
    gpu = GpuUse()
    gpu.configure(rule, 60)
    gpu.learn(Gpus(1, 0, 1000))
    return gpu


@pytest.fixture
def gpu():
    return watched(Rule(300, 1))


def report(gpu, seconds, busy=0.0, excused=False):
    """It comes this long after the first."""
    gpu.add(seconds, seconds, excused)
    gpu.learn(Gpus(1, busy, 1000 + seconds))


def test_one_report_measures_nothing(gpu):
    assert (gpu.problem, gpu.recent_percent) == ("its GPU has not been measured yet", None)
    assert gpu.window_percents == (0, 0)


def test_a_report_that_is_seen_twice_changes_nothing(gpu):
    report(gpu, 100)
    gpu.learn(Gpus(1, 0, 1100))
    assert gpu.seconds_left == 200


@pytest.mark.parametrize(
    "later",
    [Gpus(1, 0, 1300, STALE), Gpus(1, 0, 1310, STALE), Gpus(0, 0, 1310), Gpus(1, 0, 900)],
    ids=["gone stale", "new but unusable", "no devices", "clock stepped back"],
)
def test_a_stall_lapses_when_the_figures_cannot_be_trusted(gpu, later):
    report(gpu, 300)
    assert gpu.is_stalled
    gpu.learn(later)
    assert (gpu.is_stalled, gpu.recent_percent) == (False, None)


def test_after_a_problem_the_first_report_only_sets_the_mark(gpu):
    gpu.learn(Gpus(1, 0, 1010, STALE))
    report(gpu, 400)
    assert not gpu.is_stalled


def test_only_an_idle_gpu_with_a_timeout_is_on_course_for_a_stall(gpu):
    report(gpu, 60, busy=30)
    report(measured := watched(Rule(0, 1)), 60)
    assert (gpu.seconds_left, measured.seconds_left) == (None, None)


def test_the_figures_of_a_reason_are_of_the_gpu_and_of_the_cpu_while_that_was_idle(gpu):
    gpu.add(100, 800, excused=False)
    gpu.learn(Gpus(1, 50, 1100))
    gpu.add(100, 100, excused=False)
    gpu.learn(Gpus(1, 50, 1200))
    assert gpu.window_percents == (25, 100)


def test_the_cpu_time_since_a_report_is_left_for_the_next_one(gpu):
    gpu.add(60, 60, excused=False)
    gpu.learn(Gpus(1, 0, 1050))
    gpu.learn(Gpus(1, 0, 1060))
    assert gpu.window_percents == (0, pytest.approx(100))


def test_a_job_is_low_by_its_own_limit():
    report(gpu := watched(Rule(300, 20)), 100, busy=10)
    assert gpu.is_low


def test_a_job_without_a_gpu_rule_is_measured_against_the_default_limit():
    report(gpu := watched(None), 100, busy=0.5)
    assert (gpu.is_low, gpu.is_stalled, gpu.window_percents[0]) == (True, False, 0.5)
