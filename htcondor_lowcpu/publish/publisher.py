"""Deciding which slots to publish, and when.

For each ad the single-threaded startd matches every stored ad against every slot, so an ad costs
it slots x slots. A small node gets every change at once. A large one gets verdicts at once, rates
in ads that many slots share, and changes of state and other figures as their allowances permit.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from ..condor.settings import Settings
from ..core.ledger import Ledger
from ..core.rule import Rule
from ..core.states import LOW, NEW, STAGING, UNKNOWN
from ..core.verdict import Verdict
from . import shared_rates, slot_ad
from .size import NodeSize

PAUSE_SECONDS = 0.3  # Between bursts, for the startd to do other work.
_VERDICT, _OLD_RATE, _STATE, _FIGURES = range(4)  # Why an ad is due, the most urgent first.
# The allowances. At 256 slots they come to 90 ads a minute, and 10.
_MATCHES_PER_SECOND = {_STATE: 300_000, _FIGURES: 32_000}
_MATCHES_PER_BURST = 500_000
_ADS_PER_BURST = 12  # About what the startd reads at one go.
_FORCED_UPDATE_SECONDS = 30  # The long-run limit on collector updates, per node.
_FORCED_UPDATE_BURST = 4
_RATE_SECONDS = 65  # The age at which a shared rate is renewed, at the least.
_DORMANT_WINDOWS = 3  # For so many recent windows, a quiet job far from a hold keeps its figures.
_LONGEST_HEARTBEAT = 60

# Why, since when, for which slot, and whether it is the slot's own ad or a shared one.
_Due = tuple[int, float, str, bool]


class _Sent(NamedTuple):
    run: Ledger | None = None  # None for figures that an earlier monitor left.
    verdict: Verdict = Verdict("", "", "", 0, Rule(0, 0))
    recent: float | None = None
    sampled: float = -math.inf
    notice: str | None = None  # From `_notice`.
    held: bool = False
    rest: slot_ad.Attributes | None = None  # The ad, if it left its rate to a shared one.


def _notice(run: Ledger) -> str | None:
    """What the run's access point is waiting to hear. None if the run has no notice of a hold."""
    return None if run.seconds_to_hold is None else run.notice.files


class Publisher:
    def __init__(self, write: Callable[[str], None], size: NodeSize, now: float) -> None:
        self._write, self._size = write, size
        self._sent: dict[str, _Sent] = {}
        self._settled: dict[str, Verdict] = {}  # The last decision that left a slot without news.
        self._rates = shared_rates.SharedRates()
        self._spent = dict.fromkeys(_MATCHES_PER_SECOND, 0.0)  # Ads sent beyond each allowance.
        self._updates = float(_FORCED_UPDATE_BURST)
        self._then = now
        self._beat = self._told = -math.inf
        self._outage = False
        self._awaited = False  # A slot has news that an access point is waiting for.
        self.site_rule: str | None = None  # None until the configuration has been read.
        self._told_rule: str | None = None

    def inherit(self, with_figures: list[str]) -> None:
        """Ads outlive their monitor. Those that no run replaces will be blanked."""
        for slot in with_figures:
            self._sent.setdefault(slot, _Sent())

    def beat(
        self, now: float, clock_offset: float, settings: Settings, outage: bool = False
    ) -> None:
        """The collector hears at once of an outage or a new rule, and before a closing expires."""
        renew = outage and settings.outage_closes and now - self._told >= _LONGEST_HEARTBEAT
        tell = renew or outage != self._outage or self.site_rule != self._told_rule
        if tell or now - self._beat >= min(_LONGEST_HEARTBEAT, self._size.slots / 4) - 0.5:
            self._beat, self._outage, self._told = now, outage, now if tell else self._told
            self._told_rule = self.site_rule
            self._write_heartbeat(now + clock_offset, settings, tell)

    def _write_heartbeat(self, timestamp: float, settings: Settings, tell: bool) -> None:
        """Each replaces the last, so each has all that is known of the node."""
        interval = settings.sample_interval
        self._write(slot_ad.heartbeat(timestamp, interval, self._outage, tell, self.site_rule))

    def publish(
        self, runs: Mapping[str, Ledger], now: float, clock_offset: float, settings: Settings
    ) -> bool:
        """Send one burst. True if more should follow after a pause."""
        # Stored shared ads make every ad up to three times as dear.
        matches_per_ad = self._size.slots**2 * (3 if self._size.is_large else 1)
        for urgency, matches in _MATCHES_PER_SECOND.items():
            allowance = matches / matches_per_ad
            # What one round leaves unspent may be spent in the next, and no later.
            saved = allowance * settings.sample_interval
            spent = self._spent[urgency] - allowance * (now - self._then)
            self._spent[urgency] = max(-saved, spent)
        self._updates += (now - self._then) / _FORCED_UPDATE_SECONDS
        self._updates, self._then = min(self._updates, _FORCED_UPDATE_BURST), now

        burst = min(_ADS_PER_BURST, max(1, _MATCHES_PER_BURST // self._size.slots**2))
        # Changes of state may run up a debt, as when a whole node starts its jobs.
        most_debt = {_STATE: 2 * self._size.slots, _FIGURES: 0}
        for urgency, _, slot, is_own in sorted(self._due(runs, settings)):
            if urgency in most_debt and self._spent[urgency] >= most_debt[urgency]:
                continue
            if burst <= 0:
                return True
            if is_own:
                ads = self._own_ad(slot, runs, clock_offset)
            else:
                ads = self._shared_ad(slot, runs, clock_offset, runs[slot].measured)
            for ad in ads:
                self._write(ad)
            burst -= len(ads)
            if urgency in most_debt:
                self._spent[urgency] += len(ads)
        # The heartbeat is in every slot, so one update brings the collector the news of them all.
        if self._awaited and self._updates >= 1:
            self._write_heartbeat(now + clock_offset, settings, tell=True)
            self._awaited, self._updates = False, self._updates - 1
        return False

    def _due(self, runs: Mapping[str, Ledger], settings: Settings) -> Iterator[_Due]:
        for slot in self._sent.keys() - runs.keys():
            yield _STATE, -math.inf, slot, True
        oldest = max(_RATE_SECONDS, self._size.slots / 6)
        for slot, run in runs.items():
            shown = self._rates.shown.get(slot)
            if shown and shown.run is run and run.measured - shown.sampled >= oldest:
                yield _OLD_RATE, shown.sampled, slot, False
            if self._settled.get(slot) is not run.verdict:
                yield from (news := list(self._news(slot, run, settings)))
                if not news:
                    self._settled[slot] = run.verdict

    def _news(self, slot: str, run: Ledger, settings: Settings) -> Iterator[_Due]:
        sent, shown = self._sent.get(slot), self._rates.shown.get(slot)
        if (urgency := self._urgency(run, sent, settings)) is not None:
            yield urgency, sent.sampled if sent else run.first_seen, slot, True
        is_newer = shown and shown.run is run and run.last.now > shown.sampled
        if shown and is_newer and shared_rates.band_of(run) != shown.band:
            yield _FIGURES, shown.sampled, slot, False

    def _urgency(self, run: Ledger, sent: _Sent | None, settings: Settings) -> int | None:
        # A new job's first figures are a few samples away, which a large node can wait for. Nor
        # should a startd that is too busy to answer about its jobs be sent an ad for each at once.
        if self._size.is_large and not (sent and sent.run):
            if run.verdict.cause == NEW:
                return None
            if run.slot is None:
                return _FIGURES
        sent = sent or _Sent()
        new, old, age = run.verdict, sent.verdict, run.last.now - sent.sampled
        if old.holds != new.holds:
            return _VERDICT
        if sent.run is not run or old.state != new.state or old.rule != new.rule:
            return _VERDICT if new.holds else _STATE
        if sent.notice != _notice(run) or sent.held != run.held:
            return _STATE
        if new.holds:  # It is renewed well before it expires.
            renewal = 15 if self._size.is_large else min(settings.sample_interval, 10)
            return _VERDICT if age >= renewal else None
        if sent.rest is None:
            if self._size.is_large and shared_rates.band_of(run):  # The node has grown.
                return _STATE
            recent = slot_ad.recent_percent(run) or 0.0
            if abs(recent - (sent.recent or 0.0)) >= min(1.0, 0.1 + recent / 10):
                return _FIGURES
        news = old.cause != new.cause or old.diagnosis != new.diagnosis
        dormant = self._size.is_large and new.state == LOW and sent.notice is None
        is_old = age >= settings.recent_window * (_DORMANT_WINDOWS if dormant else 1)
        return _FIGURES if news or is_old else None

    def _shared_ad(
        self, slot: str, runs: Mapping[str, Ledger], clock_offset: float, since: float
    ) -> list[str]:
        """Nothing if one has given the slot its rate `since` then."""
        run, shown = runs[slot], self._rates.shown.get(slot)
        band = shared_rates.band_of(run)
        given = shown and shown.run is run and shown.band == band and shown.sampled >= since
        return [] if band is None or given else [self._rates.ad(band, runs, clock_offset)]

    def _own_ad(self, slot: str, runs: Mapping[str, Ledger], clock_offset: float) -> list[str]:
        """It may need a shared ad before it, or turn out to have no news."""
        run, before = runs.get(slot), self._sent.pop(slot, _Sent())
        if run is None:
            return [slot_ad.for_slot(slot, slot_ad.BLANK)]
        attributes = slot_ad.of_run(run, clock_offset)
        recent = slot_ad.recent_percent(run)
        sent = _Sent(run, run.verdict, recent, run.last.now, _notice(run), run.held)
        if sent.notice != before.notice or run.rule.allowed > before.verdict.rule.allowed:
            self._awaited = True
        ads = []
        if not (self._size.is_large and shared_rates.band_of(run)):
            self._sent[slot] = sent
            self._rates.shown.pop(slot, None)
        else:
            attributes, timestamp = shared_rates.without_rate(run, attributes), run.last.now
            old = before.rest if before.run is run else None
            if old and shared_rates.much_the_same(old, attributes, timestamp + clock_offset):
                self._sent[slot] = sent._replace(rest=old)
                return []
            self._sent[slot] = sent._replace(rest=attributes)
            ads = self._shared_ad(slot, runs, clock_offset, -math.inf)

        # The comings and goings of a job reach the collector without our help.
        changed = before.run is run and before.verdict.state != run.verdict.state
        may_force = self._updates >= 1 and not self._awaited
        force = changed and run.verdict.state not in (STAGING, UNKNOWN) and may_force
        self._updates -= force
        # A constraint costs the startd more than a name, so a large node relies on a blank ad.
        constrained = not self._size.is_large or run.verdict.holds
        constraint = slot_ad.only_during(slot, run.slot) if run.slot and constrained else ""
        return [*ads, constraint + slot_ad.for_slot(slot, attributes, force)]

    def withdraw_verdicts(self) -> None:
        for slot, sent in self._sent.items():
            if sent.verdict.holds:
                self._write(slot_ad.for_slot(slot, slot_ad.BLANK))
