"""A short connection is the command's only if it keeps time with the command."""

from types import SimpleNamespace

import pytest

from htcondor_lowcpu.cli.trial import retries
from htcondor_lowcpu.cli.trial.retries import RetryWatch, Step, retried
from htcondor_lowcpu.diagnose.scene import Retry

OURS, OTHER = Retry("10.0.0.1:80", True), Retry("10.0.0.2:80", False)
WAKES = range(5, 500, 25)


@pytest.mark.parametrize(
    ("wakes", "ours", "other", "found"),
    [
        (WAKES, WAKES, (), OURS),
        (WAKES, range(6, 500, 25), range(0, 500, 2), OURS),
        (WAKES, WAKES, WAKES, None),
        (WAKES, (), range(12, 500, 25), None),
        (WAKES, (), range(5, 500, 24), None),
        (WAKES, (), range(500), None),
        (WAKES, (), range(5, 500, 100), None),
        (WAKES[:3], (), WAKES[:3], None),
        (range(0, 500, 4), (), range(0, 500, 4), None),
        ((), (), WAKES, None),
    ],
)
def test_which_server_is_named(wakes, ours, other, found):
    steps = [Step(n in wakes, [OURS] * (n in ours) + [OTHER] * (n in other)) for n in range(500)]
    assert retried(steps) == found


def test_the_steps_of_the_window_outlast_a_pause_and_older_ones_do_not_count(monkeypatch):
    clock = SimpleNamespace(monotonic=iter([10, 50, 90, 100]).__next__)
    monkeypatch.setattr(retries, "time", clock)
    watch = RetryWatch(SimpleNamespace(cpu_clock=lambda pid: 1.0))
    for _ in range(3):
        watch.step([7])  # Only the first finds that the process has run.
        watch.pause()
    assert [step.ran for step in watch.of_last(60)] == [False, False]
