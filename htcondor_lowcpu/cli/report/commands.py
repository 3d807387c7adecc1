"""One owner's runs by command, with what each command should request. Pure."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ...core import demand
from ...history.record import SUCCESS
from ...history.runs import Run, cpu_seconds, gpu_parts
from .accounts import hours, most_unused_first


@dataclass
class Command:
    """What it needs is that of its most demanding run. Only a run that succeeded is a guide."""

    runs: int = 0
    stalled_runs: int = 0
    unused_core_seconds: float | None = None
    core_seconds: Counter[float] = field(default_factory=Counter)  # By the size of slot.
    needed_cores: int = 0
    memory_mb: float = 0
    peak_memory_mb: float = 0
    gpus: float = 0
    needed_gpus: float = 0

    def add(self, run: Run, has_stalled: bool, unused: float | None) -> None:
        last, cpu = run[-1], cpu_seconds(run)
        cores, seconds = last["cores"], last["wall_seconds"]
        self.runs += 1
        self.stalled_runs += has_stalled
        self.core_seconds[cores] += cores * seconds
        if cpu is None or unused is None:
            return
        self.unused_core_seconds = (self.unused_core_seconds or 0) + unused
        if last.get("ending") != SUCCESS or seconds < demand.SHORTEST_ADVISED:
            return
        timelines = [(record.get("timeline") or {}).get("cpu") for record in run]
        busiest = max([cpu / seconds, *(timeline[0] / 100 for timeline in timelines if timeline)])
        self.needed_cores = max(self.needed_cores, demand.whole_cores(busiest))
        if memory := last.get("memory"):
            self.memory_mb = max(self.memory_mb, memory["requested_mb"])
            self.peak_memory_mb = max(self.peak_memory_mb, memory["peak_mb"])
        if parts := gpu_parts(run):
            self.gpus = max(self.gpus, parts[-1]["devices"])
            for part in parts:
                in_use = part["devices"] - (part.get("unused_devices") or 0)
                self.needed_gpus = max(self.needed_gpus, in_use)

    def figures(self) -> dict[str, Any]:
        _, cores = max((seconds, size) for size, seconds in self.core_seconds.items())
        unused = self.unused_core_seconds
        return {
            "runs": self.runs,
            "stalled_runs": self.stalled_runs,
            "typical_cores": cores,
            "unused_core_hours": None if unused is None else hours(unused),
            "needed_cores": self.needed_cores or None,
            "request_cpus": self.needed_cores if 0 < self.needed_cores < cores else None,
            "memory_mb": self.memory_mb or None,
            "peak_memory_mb": self.peak_memory_mb or None,
            "request_memory": demand.less_memory(self.peak_memory_mb, self.memory_mb),
            "request_gpus": int(self.needed_gpus) if 0 < self.needed_gpus < self.gpus else None,
        }


def by_command(commands: dict[str, Command]) -> list[dict[str, Any]]:
    """In the order of their unused core-hours."""
    return most_unused_first([{"command": n, **commands[n].figures()} for n in sorted(commands)])
