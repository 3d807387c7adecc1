"""GPU-hours by owner, and whom a GPU timeout would have held. Pure."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

from ...history.ladder import WINDOWS
from ...history.runs import Run, gpu_parts
from .accounts import hours
from .whatif import why_no_default_binds

_SECONDS = ("gpu", "measured", "busy", "idle")
_COUNTS = ("runs", "would_hold", "used_later")


class GpuAccounts:
    def __init__(self, timeout: int, limit: float, all_runs: bool) -> None:
        """Owners' would-be holds are those of this timeout. The limit is for all timeouts."""
        self._timeout, self._limit, self._all_runs = timeout, limit, all_runs
        self._owners: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(int))
        self._timeouts: dict[int, Counter[str]] = {window: Counter() for window in WINDOWS}

    def add(self, run: Run) -> None:
        parts = gpu_parts(run)
        if not parts:
            return
        account, devices = self._owners[run[-1]["owner"]], parts[-1]["devices"]
        account["runs"] += 1
        account["gpu"] += devices * run[-1]["wall_seconds"]
        for name in _SECONDS[1:]:
            account[name] += devices * sum(part[f"{name}_seconds"] for part in parts)
        if why_no_default_binds(parts[-1]["rule"]) and not self._all_runs:
            return
        for window, counts in self._timeouts.items():
            counts["judged"] += any(str(window) in part["windows"] for part in parts)
            for outcome in self._outcomes(parts, window):
                counts[outcome] += 1
                account[outcome] += window == self._timeout

    def _outcomes(self, parts: list[dict[str, Any]], window: int) -> list[str]:
        """A run used its GPU later if a minute after the hold reached the limit."""
        for number, part in enumerate(parts):
            for mean, _, _, peak in part["windows"].get(str(window), {}).get("dips", ()):
                if mean < self._limit:
                    later = parts[number + 1 :]
                    was_busy = any(p["measured_seconds"] > p["idle_seconds"] for p in later)
                    return ["would_hold", *["used_later"] * (peak >= self._limit or was_busy)]
        return []

    def figures(self) -> dict[str, Any] | None:
        """None if no run had a GPU. Owners are in the order of their idle GPU-hours."""
        if not self._owners:
            return None
        accounts = self._owners.values()
        total = {name: sum(each[name] for each in accounts) for name in (*_SECONDS, *_COUNTS)}
        owners = [{"owner": name, **_row(self._owners[name])} for name in sorted(self._owners)]
        return {
            **_row(total),
            "timeout": self._timeout,
            "limit": self._limit,
            "owners": sorted(owners, key=lambda row: -(row["idle_hours"] or 0)),
            "timeouts": [
                {"timeout": window, **{name: counts[name] for name in ("judged", *_COUNTS[1:])}}
                for window, counts in self._timeouts.items()
            ],
        }


def _row(account: dict[str, float]) -> dict[str, Any]:
    row: dict[str, Any] = {name: account[name] for name in _COUNTS}
    row.update({f"{name}_hours": hours(account[name]) for name in _SECONDS})
    return row if account["measured"] else {**row, "busy_hours": None, "idle_hours": None}
