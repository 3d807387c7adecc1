"""A finished run as a history record. docs/history.md defines the format."""

from __future__ import annotations

from typing import Any

from ..core.sample import Slot
from ..core.states import STALLED
from ..monitor.run import Run
from .tally import FORMAT_VERSION


def record(
    run: Run, slot: Slot, end: float, clock_offset: float, monitor_started: float, ended: bool
) -> dict[str, Any]:
    """`end` and `monitor_started` are monotonic. `ended` is false if the job is still running."""
    tally, rule = run.tally, run.rule
    spent = dict(tally.state_seconds)
    spent[run.state] = spent.get(run.state, 0.0) + end - run.sampled
    # The run was there when the monitor came, so its first part is missing or in another record.
    joined_late = run.first_seen == monitor_started
    held = ended and tally.verdict_stands
    return {
        "version": FORMAT_VERSION,
        "job": slot.job_id,
        "global_job_id": slot.global_job_id,
        "owner": slot.job.owner,
        "command": slot.job.command,
        "machine": slot.machine,
        "slot": run.slot_name,
        "cores": slot.cores,
        "start": slot.job_start,
        "end": int(end + clock_offset),
        "wall_seconds": round(max(end + clock_offset - slot.job_start, end - run.first_seen)),
        "cpu_seconds": round(tally.cpu_seconds + run.unbooked_cpu, 2) if run.source else None,
        "io_bytes": None if tally.io_bytes is None else round(tally.io_bytes),
        "source": run.source or None,
        "state_seconds": {state: round(time) for state, time in spent.items() if round(time)},
        "stalled_seconds": round(tally.stall_window_seconds + spent.get(STALLED, 0.0)),
        "rule": {
            "timeout": rule.timeout,
            "limit": rule.limit,
            "io_limit": rule.io_limit or None,
            "output_timeout": rule.output_timeout or None,
            "origin": rule.origin,
            "enforced": rule.enforced,
            "waiver": rule.waiver or None,
        },
        "held": held,
        "would_hold": tally.would_hold,
        "cut_short": "hold" if held else None if ended else "monitor",
        "joined_late": joined_late,
        "windows": tally.ladder.windows(),
        "processes": tally.processes,
        "diagnosis": tally.diagnosis and tally.diagnosis.recorded(),
    }
