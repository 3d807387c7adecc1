"""A stalled job's processes, described for people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import text
from .process import PAGE_BYTES, TICK, Process

_MOST_ROWS = 20
# The states that say most about a stall come first.
_DOING = {
    b"D": "blocked on I/O",
    b"T": "stopped",
    b"t": "stopped by a debugger",
    b"R": "runnable",
    b"S": "sleeping",
    b"Z": "exited",
}


def table(processes: Sequence[Process]) -> list[dict[str, Any]]:
    """The most telling processes first: by state, then those without children, then by CPU."""
    # A process whose first thread has ended shows as a zombie while its others live.
    processes = [p._replace(state=b"S") if p.state == b"Z" and p.is_alive else p for p in processes]
    parents, order = {p.parent for p in processes if p.state != b"Z"}, list(_DOING)
    ranked = sorted(
        processes,
        key=lambda p: (
            order.index(p.state if p.state in _DOING else b"S"),
            p.pid in parents,
            -p.cpu,
        ),
    )
    return [
        {
            "pid": process.pid,
            "parent": process.parent,
            "name": process.name.decode(errors="replace"),
            "state": _DOING.get(process.state, "sleeping"),
            "cpu_seconds": round(process.cpu * TICK, 2),
            "memory_mb": round(process.resident_pages * PAGE_BYTES / 2**20, 1),
        }
        for process in ranked[:_MOST_ROWS]
    ]


def summary(processes: Sequence[Process]) -> str:
    """For example: 3 processes, python blocked on I/O."""
    counted = text.count(len(processes), "process", "processes")
    if not processes:
        return counted
    first = table(processes)[0]
    return f"{counted}, {text.inert(first['name'], 20)} {first['state']}"
