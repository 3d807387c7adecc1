"""Deciding which slots to publish, and when.

For each ad the single-threaded startd matches every stored ad against every slot, so an ad costs
it slots x slots. A small node gets every change at once. A large one gets verdicts at once, then
changes of state, then changed figures, as an allowance permits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ..core.guards import Verdict
from ..rule import Rule
from ..settings import Settings
from ..verdict import EXCUSED, STAGING, UNKNOWN
from . import slot_ad
from .run import FIRST_SAMPLE, Run

PAUSE_SECONDS = 0.3  # Between bursts, for the startd to do other work.
_MATCHES_PER_SECOND = 32_000  # The allowance: half an ad a second at 256 slots.
_MATCHES_PER_BURST = 500_000
_ADS_PER_BURST = 12  # About what the startd reads at one go.
_FORCED_UPDATE_SECONDS = 30  # The long-run limit on collector updates, per node.
_FORCED_UPDATE_BURST = 4
# A constraint costs the startd more than a name. Larger nodes rely on a prompt blank ad alone.
_CONSTRAINED_SLOTS = 64
_LONGEST_HEARTBEAT = 60

_VERDICT, _STATE, _FIGURES = range(3)


class _Sent(NamedTuple):
    run: Run | None = None  # None for figures that an earlier monitor left.
    verdict: Verdict = Verdict("", "", "", 0, Rule(0, 0))
    recent: float | None = None
    sampled: float = -math.inf


class Publisher:
    def __init__(self, write: Callable[[str], None], now: float) -> None:
        self._write = write
        self._sent: dict[str, _Sent] = {}
        self._slots = 1
        self._spent = 0.0  # Ads sent beyond the allowance.
        self._updates = float(_FORCED_UPDATE_BURST)
        self._then = now
        self._beat = -math.inf

    def inherit(self, slots: int, with_figures: list[str]) -> None:
        """Ads outlive their monitor. Those that no run replaces will be blanked."""
        self._slots = max(self._slots, slots)
        for slot in with_figures:
            self._sent.setdefault(slot, _Sent())

    def beat(self, now: float, clock_offset: float, settings: Settings) -> None:
        if now - self._beat >= min(_LONGEST_HEARTBEAT, self._slots / 4) - 0.5:
            self._write(slot_ad.heartbeat(now + clock_offset, settings.sample_interval))
            self._beat = now

    def publish(
        self, runs: Mapping[str, Run], now: float, clock_offset: float, settings: Settings
    ) -> bool:
        """Send one burst. True if more should follow after a pause."""
        self._slots = max(self._slots, len(runs))
        allowance = _MATCHES_PER_SECOND / self._slots**2
        # What one round leaves unspent may be spent in the next, and no later.
        saved = allowance * settings.sample_interval
        self._spent = max(-saved, self._spent - allowance * (now - self._then))
        self._updates += (now - self._then) / _FORCED_UPDATE_SECONDS
        self._updates, self._then = min(self._updates, _FORCED_UPDATE_BURST), now

        due = [(_STATE, -math.inf, slot) for slot in self._sent.keys() - runs.keys()]
        for slot, run in runs.items():
            sent = self._sent.get(slot)
            urgency = self._urgency(run, sent, settings)
            if urgency is not None:
                due.append((urgency, sent.sampled if sent else now, slot))
        due.sort()

        burst = min(_ADS_PER_BURST, max(1, _MATCHES_PER_BURST // self._slots**2))
        for position, (urgency, _, slot) in enumerate(due):
            # Changes of state may run up a debt of two ads a slot, which figures then wait out.
            if urgency != _VERDICT and self._spent >= (2 * self._slots if urgency == _STATE else 0):
                break
            if position == burst:
                return True
            self._send(slot, runs.get(slot), clock_offset, settings)
        return False

    def _urgency(self, run: Run, sent: _Sent | None, settings: Settings) -> int | None:
        if sent is None:
            # A new job's first figures are one sample away, which a large node can wait for.
            if run.why == FIRST_SAMPLE:
                return _FIGURES
            sent = _Sent()
        new, old, age = run.verdict, sent.verdict, run.last.now - sent.sampled
        if sent.run is not run or old.state != new.state or old.rule != new.rule:
            return _VERDICT if new.holds or old.holds else _STATE
        if new.holds and age >= min(settings.sample_interval, 10):
            return _VERDICT
        recent = slot_ad.recent_percent(run) or 0.0
        moved = abs(recent - (sent.recent or 0.0)) >= min(1.0, 0.1 + recent / 10)
        news = old.cause != new.cause or (old.why != new.why and new.state != EXCUSED)
        return _FIGURES if moved or news or age >= settings.recent_window else None

    def _send(self, slot: str, run: Run | None, clock_offset: float, settings: Settings) -> None:
        self._spent += 1
        if run is None:
            del self._sent[slot]
            self._write(slot_ad.for_slot(slot, slot_ad.BLANK))
            return
        before = self._sent.get(slot, _Sent())
        # The comings and goings of a job reach the collector without our help.
        changed = before.run is run and before.verdict.state != run.state
        news = changed and run.state not in (STAGING, UNKNOWN)
        force = news and self._updates >= 1
        self._updates -= force
        recent = slot_ad.recent_percent(run)
        self._sent[slot] = _Sent(run, run.verdict, recent, run.sampled)
        attributes = slot_ad.of_run(run, clock_offset, settings.sample_interval)
        ad = slot_ad.for_slot(slot, attributes, force)
        if run.slot and self._slots <= _CONSTRAINED_SLOTS:
            ad = slot_ad.only_during(slot, run.slot) + ad
        self._write(ad)

    def withdraw_verdicts(self) -> None:
        for slot, sent in self._sent.items():
            if sent.verdict.holds:
                self._write(slot_ad.for_slot(slot, slot_ad.BLANK))
