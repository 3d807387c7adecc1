"""On a large node, a job that goes on at its pace has several samples booked as one.

In between, only its CPU counter is read. Nothing is lost, as the next full sample covers all of
the time, and that comes at once when the pace changes or a verdict draws near.
"""

from __future__ import annotations

from typing import NamedTuple

from ..core.ledger import Ledger
from ..core.states import LOW, WORKING
from ..measure.starter_job import StarterJob

_SAMPLES = 6
# At this many times its limit, a job earns a window's credit in a thirtieth of the window. However
# long its last sample was, a verdict is then no later than that.
_FAR_ABOVE, _SAMPLES_FAR_ABOVE = 30, 18


class Steady(NamedTuple):
    """Until that time, a pace between these percentages is no news."""

    until: float = 0.0
    lowest: float = 0.0
    highest: float = 0.0
    busy: bool = False


def expectation(ledger: Ledger) -> Steady:
    """For a ledger that has just been decided."""
    pace, rule, interval = ledger.cpu.recent_percent, ledger.rule, ledger.timing.sample_interval
    if pace is None or ledger.verdict.state not in (LOW, WORKING):
        return Steady()
    seconds = min(_SAMPLES * interval, ledger.look_gap)
    if pace >= _FAR_ABOVE * rule.limit:
        # The watch on its I/O, which costs more than samples do, is about to end with one.
        seconds = 0 if ledger.last.io and ledger.last.io.watched else _SAMPLES_FAR_ABOVE * interval
    if (
        ledger.seconds_left <= seconds + 3 * interval
        or rule.output  # The startd is asked about these and the next as time goes by.
        or (ledger.slot and ledger.slot.gpus.devices)
    ):
        return Steady()
    # The full samples of all such jobs fall in the same rounds, so that they can share a reader.
    until = (ledger.last.now // seconds + 1) * seconds if seconds else 0.0
    lowest, highest = max(0.0, 0.9 * pace - 0.1), 1.1 * pace + 0.1
    if pace < rule.limit:
        return Steady(until, lowest, min(highest, rule.limit))
    return Steady(until, max(lowest, rule.limit), highest, busy=True)


def goes_on(expected: Steady, job: StarterJob, ledger: Ledger, now: float) -> bool:
    """If so, the ledger is told, and needs no sample in this round."""
    if now >= expected.until or ledger.must_ask or (cpu := job.unread_cpu(expected.busy)) is None:
        return False
    pace = 100 * (cpu - ledger.unbooked_cpu) / (now - ledger.measured)
    if not expected.lowest <= pace <= expected.highest:
        return False
    ledger.measured, ledger.unbooked_cpu = now, cpu
    return True
