"""What other rules would have made of a run."""

import random
from itertools import accumulate

import pytest

from htcondor_lowcpu.history.ladder import LIMITS, WINDOWS, Ladder


def climb(minutes):
    """The ladder's windows for these percentages, one for each minute. None is an excuse."""
    ladder = Ladder()
    for percent in minutes:
        if percent is None:
            ladder.start_afresh()
        else:
            for _ in range(6):
                ladder.add(10, percent / 10, percent / 10)
    return ladder.windows()


@pytest.mark.parametrize("seed", range(8))
def test_the_ladder_agrees_with_brute_force(seed):
    rng, minutes = random.Random(seed), []
    while len(minutes) < 700:
        level = rng.choice([0, 0, 0.3, 0.8, 3, 8, 30, 100, 400])
        minutes += [level * rng.uniform(0.8, 1.2) for _ in range(rng.choice([2, 9, 40, 150]))]
    windows, totals = climb(minutes), [0, *accumulate(minutes)]
    for window in WINDOWS:
        size = window // 60
        means = {end: (totals[end] - totals[end - size]) / size for end in range(size, len(totals))}
        recorded = windows[str(window)]
        assert recorded["lowest"] == pytest.approx(min(means.values()), abs=0.011)
        for limit in LIMITS:
            end = next((end for end, mean in means.items() if mean < limit), None)
            dip = next((dip for dip in recorded["dips"] if dip[0] < limit), None)
            if end is None:
                assert dip is None
                continue
            after = minutes[end:]
            expected = [means[end], 60 * len(after), 0.6 * sum(after), max(after, default=0)]
            assert dip == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("limit", LIMITS)
def test_a_run_right_at_a_limit_still_has_its_dip_under_it(limit):
    dips = climb([limit] * 100 + [0.99 * limit] * 10)["300"]["dips"]
    assert [dip[1] for dip in dips if dip[0] < limit] == [9 * 60]


def test_a_window_must_be_filled_since_the_last_excuse():
    assert climb([0] * 4) == {}
    assert list(climb([0] * 9 + [None] + [0] * 9)) == ["300"]


def test_other_rules_would_have_spared_a_download_too():
    ladder = Ladder()
    for minute in range(20):
        ladder.add(60, 0, 0, io=600 * (minute >= 7))
    windows = ladder.windows()
    assert (windows["600"]["lowest"], windows["600"]["dips"]) == (100, [])
    assert windows["300"]["dips"][0][::3] == [0, 100]
