"""Taking one sample of one run: a few counters if it is busy, and a closer look if it is quiet."""

from __future__ import annotations

import math

from ..core.ledger import Ledger
from ..core.sample import Sample
from ..measure.probe import Probe, Reading, Unmeasurable
from ..measure.procfs import UNREADABLE
from ..measure.tap import UNWATCHED, Traffic

_LOOKS_PER_WINDOW = 30


def take(probe: Probe, ledger: Ledger, now: float) -> Sample:
    """The ledger is only asked how closely to look. A failure to read is a sample too."""
    reading = Reading(False)
    probe.may_glance = not ledger.needs_thorough_look(now - ledger.last.now)
    try:
        reading = probe.read(now)
        if reading.running:
            return _of_running_job(probe, ledger, now, reading)
        return Sample(now, cpu=reading.cpu, unidentified=probe.has_doubtful_child)
    except Unmeasurable as problem:
        return Sample(now, cpu=reading.cpu, problem=str(problem), distrust=True)
    except UNREADABLE as problem:
        return Sample(now, cpu=reading.cpu, problem=f"reading its counters failed ({problem})")


def _of_running_job(probe: Probe, ledger: Ledger, now: float, reading: Reading) -> Sample:
    seconds, meter = now - ledger.last.now, probe.meter
    source = meter.source if meter else ""
    sample = Sample(now, *reading, source)
    if not ledger.judge.is_quiet(seconds, reading.cpu):
        unread = meter is not None and not meter.measures_waiting
        if ledger.rule.output_timeout:  # It can be held however busy it is, unless it is excused.
            sight = probe.look(now, seconds, _spacing(ledger), thorough=False)
            sample = sample._replace(sight=sight, has_login=probe.has_login)
        return sample._replace(waiting_unread=unread, traffic=_traffic(probe, ledger, sample))
    if probe.has_ended():
        return Sample(now, cpu=reading.cpu, source=source, quiet=True)
    thorough = ledger.needs_thorough_look(seconds)
    sample = sample._replace(
        quiet=True,
        sight=probe.look(now, seconds, _spacing(ledger), thorough),
        has_login=probe.has_login,
        processes=tuple(probe.processes()) if thorough else None,
    )
    return sample._replace(
        doubtful_cpu=sample.doubtful_cpu + (probe.outside_cpu() if thorough else 0.0),
        traffic=_traffic(probe, ledger, sample),
    )


def _spacing(ledger: Ledger) -> float:
    return min(ledger.rule.timeout, ledger.rule.output_timeout or math.inf) / _LOOKS_PER_WINDOW


def _traffic(probe: Probe, ledger: Ledger, sample: Sample) -> Traffic | None:
    if probe.tap is None:
        return None
    if not ledger.watches_traffic(sample.quiet):
        return UNWATCHED
    return probe.traffic(sample.now, sample.now - ledger.last.now, sample.cpu)
