"""From the reports of HTCondor's GPU monitor to a window. test_gpus.py has the verdicts."""

import json
import re

import pytest

from htcondor_lowcpu.core.kinds.gpu import GpuTracker
from htcondor_lowcpu.core.rule import NO_RULE, Rule
from htcondor_lowcpu.core.sample import Gpus, Sample, Slot

from ..runs import CpuUse

STALE = "its GPU has stopped reporting"


class Gpu(GpuTracker):
    def __init__(self, rule):
        self.cpu = CpuUse(300, 1, 60)
        super().__init__(self.cpu)
        self.configure(rule, 60)

    def run(self, seconds, cpu):
        self.cpu.record(seconds, cpu)
        self.add(Sample(0), seconds, seconds)

    def hear(self, gpus):
        self.learn(Slot("", "", "", 0, 1, None, gpus=gpus), gpus.updated)

    @property
    def window_percents(self):
        """Of its GPUs and of a core, as a hold reason gives them."""
        return tuple(map(float, re.findall(r"([\d.]+)%", self.stall_in_words())[:2]))


def watched(rule):
    """The first report has come, at the time 1000."""
    gpu = Gpu(rule)
    gpu.hear(Gpus(1, 0, 1000))
    return gpu


@pytest.fixture
def gpu():
    return watched(Rule(300, 1))


def report(gpu, seconds, busy=0.0):
    """It comes this long after the first."""
    gpu.run(seconds, seconds)
    gpu.hear(Gpus(1, busy, 1000 + seconds))


def test_one_report_measures_nothing(gpu):
    assert (gpu.why_unknown, gpu.recent_percent) == ("its GPU has not been measured yet", None)
    assert gpu.window_percents == (0, 0)


def test_a_report_that_is_seen_twice_changes_nothing(gpu):
    report(gpu, 100)
    gpu.hear(Gpus(1, 0, 1100))
    assert gpu.seconds_left == 200


@pytest.mark.parametrize(
    "later",
    [Gpus(1, 0, 1300, STALE), Gpus(1, 0, 1310, STALE), Gpus(0, 0, 1310), Gpus(1, 0, 900)],
    ids=["gone stale", "new but unusable", "no devices", "clock stepped back"],
)
def test_a_stall_lapses_when_the_figures_cannot_be_trusted(gpu, later):
    report(gpu, 300)
    assert gpu.is_stalled
    gpu.hear(later)
    assert (gpu.is_stalled, gpu.recent_percent) == (False, None)


def test_after_a_problem_the_first_report_only_sets_the_mark(gpu):
    gpu.hear(Gpus(1, 0, 1010, STALE))
    report(gpu, 400)
    assert not gpu.is_stalled


def test_only_an_idle_gpu_with_a_timeout_is_on_course_for_a_stall(gpu):
    report(gpu, 60, busy=30)
    report(measured := watched(Rule(0, 1)), 60)
    assert (gpu.seconds_left, measured.seconds_left) == (None, None)


def test_the_figures_of_a_reason_are_of_the_gpu_and_of_the_cpu_while_that_was_idle(gpu):
    gpu.run(100, 800)
    gpu.hear(Gpus(1, 50, 1100))
    gpu.run(100, 100)
    gpu.hear(Gpus(1, 50, 1200))
    assert gpu.window_percents == (25, 100)


def test_the_cpu_time_since_a_report_is_left_for_the_next_one(gpu):
    gpu.run(60, 60)
    gpu.hear(Gpus(1, 0, 1050))
    gpu.hear(Gpus(1, 0, 1060))
    assert gpu.window_percents == (0, pytest.approx(100))


def test_a_job_is_low_by_its_own_limit():
    report(gpu := watched(Rule(300, 20)), 100, busy=10)
    assert gpu.is_low


def test_a_job_without_a_gpu_rule_is_measured_against_the_default_limit():
    report(gpu := watched(NO_RULE), 100, busy=0.5)
    assert (gpu.is_low, gpu.is_stalled, gpu.window_percents[0]) == (True, False, 0.5)


def restarted(gpu):
    """As the next monitor takes it up."""
    taken_up = Gpu(gpu.rule)
    taken_up.restore(json.loads(json.dumps(gpu.saved())))
    return taken_up


@pytest.mark.parametrize(("busy_meanwhile", "is_stalled"), [(0, True), (5, False)])
def test_a_saved_window_goes_on_with_the_work_between_two_monitors(gpu, busy_meanwhile, is_stalled):
    report(gpu, 200)
    gpu = restarted(gpu)
    gpu.hear(Gpus(1, busy_meanwhile, 1500))  # The time between does not count.
    assert not gpu.is_stalled
    gpu.run(100, 100)
    gpu.hear(Gpus(1, busy_meanwhile, 1600))
    assert gpu.is_stalled == is_stalled


def test_a_saved_stall_needs_a_new_report(gpu):
    report(gpu, 300)
    gpu = restarted(gpu)
    gpu.hear(Gpus(1, 0, 1300))
    assert (gpu.is_stalled, gpu.why_unknown) == (False, "its GPU has not been measured yet")


def test_only_a_window_that_held_something_counts_as_emptied(gpu):
    gpu.hear(Gpus(1, 0, 1010, STALE))
    assert gpu.emptied < 0
    gpu.hear(Gpus(1, 0, 1000))
    report(gpu, 100)
    gpu.hear(Gpus(1, 0, 1200, STALE))
    assert gpu.emptied == 1200
