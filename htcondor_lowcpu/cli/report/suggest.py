"""A default timeout that fits the recorded runs, with longer ones for those that pause. Pure."""

from __future__ import annotations

import statistics
import struct
from array import array
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...history.ladder import WINDOWS
from ...history.runs import Run
from .accounts import hours
from .whatif import FALSE, OUTCOMES, STAYED_LOW, Held, judging_window

FEWEST_RUNS = 100
NEVER = 10**9  # The timeout of work that paused for longer than any window.
_MARGIN = 2  # A period does not show every pause that a workload can make.
_DEFAULTS = [_MARGIN * window for window in WINDOWS if window >= 900]
_MOST_EXCEPTIONS, _FEWEST_MERGED = 20, 3
_RARE = 0.001  # The share of runs that may be the only one of their workload to need more.
# A run's end, workload and cores. For each window: 1 + its outcome's number, and the time after.
_PAUSE = struct.Struct(f"dIf{len(WINDOWS)}s{len(WINDOWS)}f")
_FALSE_MARK = 1 + OUTCOMES.index(FALSE)


class Workload(NamedTuple):
    """None stands for any."""

    owner: str | None
    command: str | None


class Timeouts(NamedTuple):
    default: int
    exceptions: dict[Workload, int]

    def of(self, workload: Workload) -> int:
        keys = workload, workload._replace(owner=None), workload._replace(command=None)
        return max(self.exceptions.get(key, self.default) for key in keys)


class _Pause(NamedTuple):
    """A run that some timeout would have held."""

    end: float
    workload: Workload
    cores: float
    marks: bytes
    core_seconds: tuple[float, ...]

    @property
    def need(self) -> int:
        """The timeout that covers its longest pause with a margin. 0 if it never worked again."""
        covering = self.marks.rfind(_FALSE_MARK) + 1
        if covering == len(WINDOWS):
            return NEVER
        return _MARGIN * WINDOWS[covering] if covering else 0


class Suggestion:
    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._ends, self._pauses = array("d"), bytearray()  # Packed, so that a million fit.
        self._workloads: dict[Workload, int] = {}

    def add(self, run: Run, held: Held) -> None:
        last = run[-1]
        if last["windows"] or held:
            self._ends.append(last["end"])
        if held:
            workload = Workload(last["owner"], last["command"])
            number = self._workloads.setdefault(workload, len(self._workloads))
            found = [held.get(str(window)) for window in WINDOWS]
            marks = bytes(1 + OUTCOMES.index(each[0]) if each else 0 for each in found)
            after = (each[1] if each else 0 for each in found)
            self._pauses += _PAUSE.pack(last["end"], number, last["cores"], marks, *after)

    def figures(self) -> dict[str, Any]:
        """The rule is fitted on all runs, once the same method has been tried on unseen ones."""
        runs = len(self._ends)
        found = {"runs": runs, "limit": self._limit, "timeout": None}
        middle = statistics.median_low(self._ends) if runs else 0
        earlier = sum(end <= middle for end in self._ends)
        if runs < FEWEST_RUNS or runs - earlier < FEWEST_RUNS / 4:
            return {**found, "problem": "too few runs"}
        tried, rule = self._fit(middle, earlier), self._fit(max(self._ends), runs)
        if not (tried and rule):
            return {**found, "problem": "too many exceptions"}
        flat = min(_DEFAULTS[-1], max([tried.default, *tried.exceptions.values()]))
        in_order = sorted(rule.exceptions.items(), key=lambda each: (-each[1], str(each[0])))
        return {
            **found,
            "timeout": rule.default,
            "exceptions": [{**key._asdict(), "timeout": need % NEVER} for key, need in in_order],
            "trial": {
                "fitted_runs": earlier,
                "tried_runs": runs - earlier,
                "suggested": self._trial(tried, middle),
                "flat": [
                    self._trial(Timeouts(timeout, {}), middle)
                    for timeout in sorted({tried.default, flat})
                ],
            },
        }

    def _unpacked(self) -> Iterator[_Pause]:
        workloads = [*self._workloads]
        for end, number, cores, marks, *after in _PAUSE.iter_unpack(self._pauses):
            yield _Pause(end, workloads[number], cores, marks, tuple(after))

    def _fit(self, until: float, runs: int) -> Timeouts | None:
        """The shortest default whose exceptions are few, and would seldom have been a surprise.

        If one run alone shows what a workload needs, the rule would have failed without that
        run. So the number of such runs tells how many the next period will bring.
        """
        seen = Counter((p.workload, p.need) for p in self._unpacked() if p.end <= until)
        for default in _DEFAULTS:
            needs, shown_by = dict[Workload, int](), Counter[Workload]()
            for (workload, need), count in seen.items():
                if need > default:
                    needs[workload] = max(need, needs.get(workload, 0))
                    shown_by[workload] += count
            exceptions = _merged(_merged(needs, "owner"), "command")
            merged_away = needs.keys() - exceptions.keys()
            surprises = sum(
                count == 1 and needs[key] > _MARGIN * default and key not in merged_away
                for key, count in shown_by.items()
            )
            is_sound = surprises <= max(1, _RARE * runs) or default == _DEFAULTS[-1]
            if is_sound and len(exceptions) <= _MOST_EXCEPTIONS:
                return Timeouts(default, exceptions)
        return None

    def _trial(self, rule: Timeouts, since: float) -> dict[str, Any]:
        counts, gained = dict.fromkeys(OUTCOMES, 0), 0.0
        for pause in self._unpacked():
            if pause.end > since and (timeout := rule.of(pause.workload)) != NEVER:
                at = judging_window(timeout)
                if pause.marks[at]:
                    outcome = OUTCOMES[pause.marks[at] - 1]
                    counts[outcome] += 1
                    left = pause.core_seconds[at] - (timeout - WINDOWS[at]) * pause.cores
                    gained += max(0, left) * (outcome == STAYED_LOW)
        return {"timeout": rule.default, **counts, "freed_core_hours": hours(gained)}


def _merged(needs: dict[Workload, int], field: str) -> dict[Workload, int]:
    """In a list that is too long, entries that differ only in `field` share their longest time."""
    if len(needs) <= _MOST_EXCEPTIONS:
        return needs
    wider = {key: key._replace(**{field: None}) for key in needs}
    alike, merged = Counter(wider.values()), dict[Workload, int]()
    for key, need in needs.items():
        is_merged = alike[wider[key]] >= _FEWEST_MERGED and wider[key] != (None, None)
        chosen = wider[key] if is_merged else key
        merged[chosen] = max(need, merged.get(chosen, 0))
    return merged
