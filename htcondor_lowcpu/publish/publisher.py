"""Deciding which ads to print, and when.

Every round prints the table, which has all slots' figures. A slot gets an ad of its own when its
run has news. Each ad costs the single-threaded startd a match of every stored ad against every
slot, so news that can wait is spread out to keep that work within a budget.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..condor.attributes import View
from ..condor.settings import Settings
from ..condor.startd import Occupancy, Size
from ..core.ledger import Ledger
from ..core.states import NEW, STAGING, UNKNOWN, WORKING
from . import slot_ad

PAUSE_SECONDS = 0.3  # Between bursts, for the startd to do other work.
# Why an ad is due, the most urgent first.
_VERDICT, _FIRST, _NOTICE, _AWAITED, _STATE = range(5)
_MATCHES_PER_SECOND = 120_000  # About 2.5% of a core.
# A notice leads to two ads that cannot wait: the verdict, and the blank once the job has gone.
_SHARE_OF_NOTICES = 1 / 3
_MATCHES_PER_BURST = 500_000
_ADS_PER_BURST = 12  # About what the startd reads at one go.
_RENEWAL_SECONDS = 20  # Of a verdict to hold, well before it expires.
_FORCED_UPDATE_SECONDS = 30  # The long-run limit on collector updates, per node.
_FORCED_UPDATE_BURST = 4
_LONGEST_HEARTBEAT = 60


class _Budget:
    """It starts full, and fills again at a steady rate."""

    def __init__(self, per_second: float, now: float) -> None:
        self.left, self._per_second, self._then = math.inf, per_second, now

    def refill(self, now: float, seconds: float) -> None:
        """It holds what comes in so many seconds. A debt is forgiven after a minute."""
        left = max(self.left, -60 * self._per_second) + self._per_second * (now - self._then)
        self.left, self._then = min(left, self._per_second * seconds), now


class _Sent(NamedTuple):
    """A slot's last ad."""

    ledger: Ledger | None = None  # None for an ad that an earlier monitor left.
    sampled: float = -math.inf
    state: str = ""
    holds: bool = False
    hold_time: float | None = None
    awaited: object = None  # From `_awaited`.
    news: object = None  # From `_news`.


_NOTHING = _Sent()


def _has_moved(ledger: Ledger, sent: _Sent) -> bool:
    """A job that still works a little keeps putting its hold off. A tenth is worth an ad."""
    to_hold = ledger.seconds_to_hold
    if to_hold is None or sent.hold_time is None:
        return False
    announced = max(0.0, sent.hold_time - ledger.last.now)
    return abs(to_hold - announced) > max(1, to_hold / 10)


def _awaited(view: View) -> object:
    """What the job's access point or its owner is waiting to hear."""
    has_notice = view.ledger.seconds_to_hold is not None
    return has_notice, has_notice and (view.output_files, view.stacks), view.cpu.rule.allowed


def _news(view: View) -> object:
    """All else that a slot's ad rests on. Comparing this is far cheaper than making the ad."""
    ledger, traffic = view.ledger, view.verdict.state != WORKING and view.cpu.io.traffic
    counted = view.cpu.source, traffic and traffic.exact
    problems = ledger.slot and (ledger.slot.job.output.problem, ledger.slot.gpus.problem)
    return view.verdict, ledger.rules, ledger.held, ledger.gpu.unused_devices, counted, problems


class Publisher:
    def __init__(self, write: Callable[[str], None], size: Size, now: float) -> None:
        self._write, self._size = write, size
        self._sent: dict[str, _Sent] = {}
        self._defined: dict[str, set[str]] = {}  # By slot: the attributes that have had a value.
        self.host: str | None = None  # The slot that has the table, once the startd has named it.
        self._matches = _Budget(_MATCHES_PER_SECOND, now)
        self._notices = _Budget(_MATCHES_PER_SECOND * _SHARE_OF_NOTICES, now)
        self._updates = _Budget(1 / _FORCED_UPDATE_SECONDS, now)
        self._beat = self._told = self._tabled = -math.inf
        self._outage = False
        self._untold: set[str] = set()  # The slots with news that an access point is waiting for.
        self.site_rule: str | None = None  # None until the configuration has been read.
        self._told_rule: str | None = None

    def inherit(self, census: Sequence[Occupancy]) -> None:
        """Ads outlive their monitor. Those that no run replaces will be blanked."""
        self.host = next((slot.slot for slot in census if not slot.is_dynamic), None)
        self._beat = -math.inf
        for slot in census:
            if slot.has_figures:
                self._sent.setdefault(slot.slot, _Sent())
                self._defined[slot.slot] = set(slot_ad.BLANK)

    def beat(
        self, now: float, clock_offset: float, settings: Settings, outage: bool = False
    ) -> None:
        """The collector hears at once of an outage or a new rule, and before a closing expires."""
        renew = outage and settings.outage_closes and now - self._told >= _LONGEST_HEARTBEAT
        tell = renew or outage != self._outage or self.site_rule != self._told_rule
        if tell or now - self._beat >= min(_LONGEST_HEARTBEAT, self._size.slots / 4) - 0.5:
            self._beat, self._outage, self._told = now, outage, now if tell else self._told
            self._told_rule = self.site_rule
            timestamp, interval = now + clock_offset, settings.sample_interval
            rule, host = self.site_rule, self.host
            self._write(slot_ad.heartbeat(timestamp, interval, outage, tell, rule, host))

    def write_table(self, views: Mapping[str, View], now: float, clock_offset: float) -> None:
        """On a node without jobs, the table is only a sign of life."""
        if self.host and (views or now - self._tabled >= _LONGEST_HEARTBEAT):
            self._tabled = now
            self._write(slot_ad.figures(self.host, views, now + clock_offset))

    def publish(self, views: Mapping[str, View], now: float, settings: Settings) -> bool:
        """Send one burst of the slots' own ads. True if more should follow after a pause."""
        # What one round leaves of its budget may be spent in the next, and no later.
        for budget in (self._matches, self._notices):
            budget.refill(now, max(settings.sample_interval, 10))
        self._updates.refill(now, _FORCED_UPDATE_SECONDS * _FORCED_UPDATE_BURST)

        burst = min(_ADS_PER_BURST, max(1, _MATCHES_PER_BURST // self._size.matches))
        self._pause_notices(views)
        for urgency, _, slot in sorted(self._due(views, now)):
            budgets = [self._matches, self._notices] if urgency == _NOTICE else [self._matches]
            # A verdict is sent whatever it costs. They come no faster than their notices did.
            if urgency != _VERDICT and any(each.left <= 0 for each in budgets):
                continue
            if not burst:
                return True
            self._write(self._ad(slot, views.get(slot)))
            burst -= 1
            # A first ad is matched together with only those that were stored before it.
            stored = len(self._defined) if urgency == _FIRST else self._size.slots
            for budget in budgets:
                budget.left -= stored * self._size.slots
        if self._untold and self._updates.left >= 1:
            self._write(slot_ad.for_collector(sorted(self._untold)))
            self._untold.clear()
            self._updates.left -= 1
        return False

    def _pause_notices(self, views: Mapping[str, View]) -> None:
        """A run's next notice begins to run only with an ad that shows it."""
        for slot, view in views.items():
            is_new_run = self._sent.get(slot, _NOTHING).ledger is not view.ledger
            if is_new_run or view.ledger.seconds_to_hold is None:
                view.ledger.notice.pause()

    def _due(self, views: Mapping[str, View], now: float) -> Iterator[tuple[int, float, str]]:
        """Why each slot's ad is due, its place in the queue, and the slot."""
        for slot in self._sent.keys() - views.keys():
            if self._sent[slot].holds:
                yield _VERDICT, 2, slot
            elif not self._may_stand(self._sent[slot], now):
                yield _STATE, -math.inf, slot
        for slot, view in views.items():
            ledger, sent = view.ledger, self._sent.get(slot, _NOTHING)
            to_hold, age = ledger.seconds_to_hold, ledger.last.now - sent.sampled
            is_new_run = sent.ledger is not ledger
            if view.verdict.holds != sent.holds:
                yield _VERDICT, 0, slot
            elif view.verdict.holds:
                is_obeyed = ledger.slot is not None and ledger.slot.vacating
                if is_new_run or (age >= _RENEWAL_SECONDS and not is_obeyed):
                    yield _VERDICT, 1, slot
            elif to_hold is not None and ledger.notice.is_paused:
                # The oldest news first, so that short timeouts cannot keep a long one waiting.
                yield _NOTICE, max(sent.sampled, ledger.first_seen), slot
            elif not is_new_run and (sent.awaited != _awaited(view) or _has_moved(ledger, sent)):
                yield _AWAITED, to_hold or 0, slot
            elif is_new_run and view.verdict.cause == NEW and self._may_stand(sent, now, ledger):
                continue
            elif is_new_run or sent.news != _news(view):
                yield _STATE if slot in self._defined else _FIRST, sent.sampled, slot

    def _may_stand(self, sent: _Sent, now: float, successor: Ledger | None = None) -> bool:
        """Where ads are dear, a harmless one stays until the slot's next job has a state."""
        if sent is _NOTHING and successor:
            return now - successor.first_seen < self._size.patience
        is_harmless = sent.state == WORKING and sent.hold_time is None
        ended = sent.ledger.last.now if sent.ledger and is_harmless else -math.inf
        return now - ended < self._size.patience

    def _ad(self, slot: str, view: View | None) -> str:
        before = self._sent.pop(slot, _NOTHING)
        if view is None:
            return slot_ad.for_slot(slot, self._trimmed(slot, slot_ad.BLANK))
        ledger, verdict, to_hold = view.ledger, view.verdict, view.ledger.seconds_to_hold
        hold_time = None if to_hold is None else ledger.last.now + to_hold
        awaited, is_same_run = _awaited(view), before.ledger is ledger
        self._sent[slot] = _Sent(
            ledger, ledger.last.now, verdict.state, verdict.holds, hold_time, awaited, _news(view)
        )
        if to_hold is not None and ledger.notice.is_paused:
            ledger.notice.resume()
            self._untold.add(slot)
        elif is_same_run and awaited != before.awaited:
            self._untold.add(slot)

        # The comings and goings of a job reach the collector without our help.
        changed = is_same_run and verdict.state not in (before.state, STAGING, UNKNOWN)
        force = changed and self._updates.left >= 1 and not self._untold
        self._updates.left -= force
        return slot_ad.for_slot(slot, self._trimmed(slot, slot_ad.of_run(view)), force)

    def _trimmed(self, slot: str, attributes: slot_ad.Attributes) -> slot_ad.Attributes:
        """The startd copies each stored ad again and again, so it gets no needless attribute.

        But the ad that policy sees never forgets one. So what has had a value is always set.
        """
        defined = self._defined.setdefault(slot, set(slot_ad.ALWAYS_SET))
        defined.update(name for name, value in attributes.items() if value is not None)
        return {name: value for name, value in attributes.items() if name in defined}

    def withdraw_verdicts(self) -> None:
        for slot, sent in self._sent.items():
            if sent.holds:
                self._write(slot_ad.for_slot(slot, slot_ad.BLANK))
