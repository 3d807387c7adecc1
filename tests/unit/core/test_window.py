import random

import pytest

from htcondor_lowcpu.core.rule import Rule
from htcondor_lowcpu.core.window import MAX_POINTS, RESOLUTION, Window

from ..runs import CpuUse


def used_since(samples, seconds):
    """Brute force, taking the rate as even within each sample."""
    total = 0.0
    for length, cpu in reversed(samples):
        total += cpu * min(1.0, seconds / length)
        seconds -= length
        if seconds <= 0:
            break
    return total


def random_samples(rng, count):
    rate = 0.0
    for _ in range(count):
        if rng.random() < 0.01:
            rate = rng.choice([0, 0, 0.001, 0.009, 0.011, 0.05, 1, 8])
        length = rng.choice([rng.uniform(0.01, 30), 10.0])
        yield length, length * rate * rng.uniform(0.5, 1.5)


@pytest.mark.parametrize("seed", range(8))
def test_the_window_agrees_with_brute_force_under_uneven_sampling(seed):
    rng = random.Random(seed)
    span = rng.choice([30, 600, 1800, 7200])
    window, samples, elapsed = Window(span, span / 100), [], 0.0
    for length, cpu in random_samples(rng, 1000):
        window.add(length, cpu, cpu)
        samples.append((length, cpu))
        elapsed += length
        mean = 100 * window.rates().used
        covered = min(span, elapsed)
        assert mean >= 0
        assert len(window) <= MAX_POINTS
        # Thinning may move work by one step, but not into or out of the rest of the window.
        step = span / RESOLUTION
        least, most = used_since(samples, covered - step), used_since(samples, covered + step)
        assert least - 1e-6 <= mean * covered / 100 <= most + 1e-6
        if len(samples) < MAX_POINTS:
            assert mean == pytest.approx(100 * used_since(samples, covered) / covered, abs=1e-6)
        if window.seconds_left() == 0:
            assert elapsed >= span
            assert used_since(samples, span) < window.budget
        elif elapsed >= span + 30:
            assert used_since(samples, span + 30) >= window.budget * (1 - 1.01 / RESOLUTION)


@pytest.mark.parametrize("span", [1800, 86400, 30 * 86400])
def test_thinning_does_not_delay_the_verdict_on_a_hang(span):
    window, step = Window(span, span / 100), span / 4320
    for _ in range(5000):
        window.add(step, step * 4, step * 4)
    idle = 0.0
    while window.seconds_left() > 1e-6:
        window.add(step, 0, 0)
        idle += step
    assert span * 0.99 <= idle <= span + 1e-3


def judged(percent, seconds, waiting=0.0, limit=5):
    judge = CpuUse(timeout=600, limit=limit, recent_seconds=60)
    for _ in range(seconds // 10):
        judge.record(10, percent / 10, waiting * 10)
    return judge


@pytest.mark.parametrize(
    ("percent", "seconds", "state"),
    [(0, 0, "Unknown"), (0, 590, "Low"), (0, 600, "Stalled"), (4.9, 600, "Stalled"),
     (5, 6000, "Working"), (5.1, 6000, "Working")],
)  # fmt: skip
def test_states_at_under_and_over_the_thresholds(percent, seconds, state):
    assert judged(percent, seconds).state() == state


def test_waiting_for_a_cpu_counts_in_the_jobs_favour():
    assert judged(1, 6000, waiting=0.5).state() == "Starved"
    assert judged(1, 6000, waiting=0.01).state() == "Stalled"


def test_a_job_of_many_cores_that_always_waits_is_starved():
    assert judged(100, 6000, waiting=1, limit=800).state() == "Starved"


def test_a_new_rule_keeps_the_window():
    judge = judged(2, 500)
    judge.configure(Rule(300, 5), 60)
    assert (judge.state(), judge.window_percent) == ("Stalled", pytest.approx(2))
    judge.configure(Rule(3000, 5), 60)
    assert (judge.state(), judge.window_percent) == ("Low", None)


def test_an_emptied_window_must_fill_again():
    judge = judged(0, 600)
    judge.start_afresh(0)
    assert (judge.state(), judge.seconds_left) == ("Low", 600)


def test_a_short_window_keeps_few_points_and_all_of_its_span():
    window = Window(60)
    for n in range(200):
        window.add(10, n, n)
        assert len(window) <= 16
        assert n < 5 or window.rates().used == pytest.approx((n - 2.5) / 10)
