"""The released name for settling a run's state. The checks are in core/guards.py."""

from __future__ import annotations

from .run import Run


def decide(run: Run, now: float, outage: bool) -> bool:
    return run.settle(now, outage)
