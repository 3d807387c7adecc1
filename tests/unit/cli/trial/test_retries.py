"""A short connection is the command's only if it keeps time with the command."""

import pytest

from htcondor_lowcpu.cli.trial.retries import Step, retried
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
