"""A finished run as a history record. docs/history.md defines the format."""

from __future__ import annotations

from typing import Any

from ..core.kinds import KINDS
from ..core.kinds.gpu import GPU
from ..core.ledger import Ledger
from ..core.rule import EXEMPT, Rule
from ..core.states import STALLED
from .tally import GpuTally, Tally

Record = dict[str, Any]

FORMAT_VERSION = 1
ENDINGS = SUCCESS, FAILURE, KILLED = "success", "failure", "killed"


def record(
    slot_name: str,
    ledger: Ledger,
    tally: Tally,
    end: float,
    clock_offset: float,
    joined_late: bool = False,
    ended: bool = True,
    cut_off: bool = False,
) -> Record | None:
    """None for a run that the startd never named, and for a data slot, which runs no job.

    `end` is on the monotonic clock, and `clock_offset` turns that into a timestamp. A run has
    `joined_late` if it was there before the monitor, and has not `ended` if it outlasts it.
    HTCondor restarts a run that is `cut_off` from its access point, and does not hold it.
    """
    slot, rule, state = ledger.slot, ledger.cpu.rule, ledger.verdict.state
    # The GPU rule has figures of its own, and so a part of its own.
    further = {k.name: ledger.trackers[k.name].rule for k in KINDS[1:] if k is not GPU}
    if slot is None or slot.is_data:
        return None
    spent = dict(tally.state_seconds)
    spent[state] = spent.get(state, 0.0) + end - ledger.last.now
    held = ended and ledger.held and not cut_off
    return {
        "version": FORMAT_VERSION,
        "job": slot.job_id,
        "global_job_id": slot.global_job_id,
        "owner": slot.job.owner,
        "accounting_group": slot.job.accounting_group,
        "command": slot.job.command,
        "machine": slot.machine,
        "slot": slot_name,
        "cores": slot.cores,
        "start": slot.job_start,
        "end": int(end + clock_offset),
        "wall_seconds": round(max(end + clock_offset - slot.job_start, end - ledger.first_seen)),
        "cpu_seconds": round(tally.cpu_seconds, 2) if ledger.cpu.source else None,
        "io_bytes": None if tally.io_bytes is None else round(tally.io_bytes),
        "source": ledger.cpu.source or None,
        "state_seconds": {state: round(time) for state, time in spent.items() if round(time)},
        "stalled_seconds": round(tally.stall_window_seconds + spent.get(STALLED, 0.0)),
        "rule": {
            "timeout": rule.timeout,
            "limit": rule.limit,
            "io_limit": rule.io_limit or None,
            **{f"{name}_timeout": each.timeout or None for name, each in further.items()},
            "origin": rule.origin,
            "enforced": rule.enforced,
            **{f"{name}_enforced": each.enforced for name, each in further.items()},
            "waiver": rule.waiver or None,
        },
        "held": held,
        "would_hold": tally.would_hold,
        "cut_short": "hold" if held else None if ended else "monitor",
        "ending": None,  # The startd writes it down only later.
        "memory": None,  # That too.
        "joined_late": joined_late,
        "windows": tally.ladder.windows(),
        "timeline": {
            "step": tally.cpu_timeline.step,
            "cpu": tally.cpu_timeline.recorded(rule.limit),
            "io": tally.io_timeline.recorded(rule.io_limit),
        },
        "last_worked": None if tally.last_worked is None else int(tally.last_worked + clock_offset),
        "gpu": tally.gpu and _gpu(tally.gpu, slot.gpus.devices, ledger.rules.get(GPU.name)),
        "processes": tally.processes,
        "diagnosis": tally.diagnosis and tally.diagnosis.recorded(),
    }


def _gpu(tally: GpuTally, devices: float, rule: Rule | None) -> dict[str, Any]:
    """Without a rule, the job was given a GPU that it had not asked for."""
    rule = rule or Rule(0, 1, waiver=EXEMPT)
    return {
        "devices": devices,
        "unused_devices": tally.unused_devices,
        "measured_seconds": round(tally.measured_seconds),
        "busy_seconds": round(tally.busy_seconds, 2),
        "idle_seconds": round(tally.idle_seconds),
        "rule": {
            "timeout": rule.timeout or None,
            "limit": rule.limit,
            "origin": rule.origin,
            "enforced": rule.enforced,
            "waiver": rule.waiver or None,
        },
        "windows": tally.ladder.windows(),
    }
