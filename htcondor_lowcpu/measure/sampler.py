"""Taking one sample of one run: a few counters if it is busy, and a closer look if it is quiet."""

from __future__ import annotations

import math

from ..core.ledger import Ledger
from ..core.sample import Sample
from .probe import Probe, Reading, Unmeasurable
from .procfs import UNREADABLE
from .survey import Sight
from .tap import UNWATCHED, Traffic

_LOOKS_PER_WINDOW = 30
_NOT_RUNNING, _NO_SIGHT = Reading(False), Sight()


def take(probe: Probe, ledger: Ledger, now: float) -> Sample:
    """The ledger is only asked how closely to look. A failure to read is a sample too."""
    sample = _read(probe, ledger, now)
    # Work that left no count may have been enough for a whole window, so a new one begins after it.
    return sample._replace(distrust=True) if sample.blind or ledger.last.blind else sample


def _read(probe: Probe, ledger: Ledger, now: float) -> Sample:
    reading, seconds = _NOT_RUNNING, now - ledger.last.now
    thorough = ledger.needs_thorough_look(seconds)
    probe.may_glance = not thorough
    try:
        reading = probe.read(now)
        if reading.running:
            return _of_running_job(probe, ledger, now, reading, thorough)
        return Sample(now, cpu=reading.cpu, unidentified=probe.has_doubtful_child)
    except Unmeasurable as problem:
        return Sample(now, cpu=reading.cpu, problem=str(problem), distrust=True)
    except UNREADABLE as problem:
        return Sample(now, cpu=reading.cpu, problem=f"reading its counters failed ({problem})")


def _of_running_job(
    probe: Probe, ledger: Ledger, now: float, reading: Reading, thorough: bool
) -> Sample:
    seconds, meter = now - ledger.last.now, probe.meter
    source, quiet = meter.source if meter else "", ledger.judge.is_quiet(seconds, reading.cpu)
    if quiet and probe.has_ended():
        return Sample(now, cpu=reading.cpu, source=source, quiet=True)
    # With an output timeout it can be held however busy it is, unless it is excused.
    looks = quiet or ledger.rule.output_timeout > 0
    sight = probe.look(now, seconds, spacing(ledger), thorough) if looks else _NO_SIGHT
    processes = tuple(probe.processes()) if thorough else None
    if thorough:
        reading = reading._replace(doubtful_cpu=reading.doubtful_cpu + probe.outside_cpu())
    return Sample(
        now,
        *reading,
        source,
        waiting_unread=not (quiet or meter is None or meter.measures_waiting),
        quiet=quiet,
        sight=sight,
        has_login=looks and probe.has_login,
        processes=processes,
        traffic=_traffic(probe, ledger, now, reading.cpu, quiet, thorough),
    )


def spacing(ledger: Ledger) -> float:
    """The longest time that may pass between two close looks at a job."""
    return min(ledger.rule.timeout, ledger.rule.output_timeout or math.inf) / _LOOKS_PER_WINDOW


def _traffic(
    probe: Probe, ledger: Ledger, now: float, cpu: float, quiet: bool, thorough: bool
) -> Traffic | None:
    if probe.tap is None:
        return None
    if not ledger.watches_traffic(quiet):
        return UNWATCHED
    patience = 0.0 if thorough else min(spacing(ledger), ledger.settings.recent_window / 2)
    return probe.traffic(now, now - ledger.last.now, cpu, patience)
