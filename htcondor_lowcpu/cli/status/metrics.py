"""A pool's slots as metrics, in Prometheus's text format. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ... import text
from ...condor.figures import OUTAGE, SILENT, Figures, nodes

Series = tuple[dict[str, str], float]  # Labels, and an amount.


def render(slots: list[Figures], now: float) -> str:
    jobs = [
        ({"state": job.state, "cause": job.cause or "", "owner": job.owner or ""}, job)
        for job in slots
        if job.job and not job.vacating
    ]
    unused = [
        (labels, max(0, job.cores - job.recent_percent / 100))
        for labels, job in jobs
        if job.recent_percent is not None
    ]
    gpus = [(labels, job.gpus) for labels, job in jobs if job.gpus]
    unused_gpus = [
        (labels, job.gpus * max(0, 1 - job.gpu_percent / 100))
        for labels, job in jobs
        if job.gpu_percent is not None
    ]
    machines = nodes(slots)
    counts = [({"condition": condition}, len(names)) for condition, names in machines.items()]
    outage, silent = ([({"machine": m}, 1) for m in machines[each]] for each in (OUTAGE, SILENT))
    idle = sum(job.cores for _, job in jobs if job.idle)
    lines = [
        *_gauge("jobs", "Running jobs.", ((labels, 1) for labels, _ in jobs)),
        *_gauge("cores", "Cores of running jobs.", ((labels, job.cores) for labels, job in jobs)),
        *_gauge("unused_cores", "Cores of measured jobs, less their recent use.", unused),
        *_gauge("idle_cores", "Cores of jobs that are low, stalled or in an outage.", [({}, idle)]),
        *_gauge("gpus", "GPUs of running jobs.", gpus),
        *_gauge("unused_gpus", "GPUs that have figures, less their recent use.", unused_gpus),
        *_gauge("nodes", "Execute nodes. One in an outage also counts as alive.", counts),
        *_gauge("node_outage", "1 for each node that has an outage.", outage),
        *_gauge("node_silent", "1 for each node whose monitor is silent.", silent),
        *_gauge("query_timestamp_seconds", "When the collector was asked.", [({}, int(now))]),
    ]
    return "\n".join(lines)


def _gauge(name: str, meaning: str, series: Iterable[Series]) -> Iterator[str]:
    """Amounts whose labels read the same are added up: a repeated series would spoil the file."""
    totals: dict[str, float] = defaultdict(float)
    for labels, amount in series:
        pairs = ",".join(f'{label}="{_escaped(value)}"' for label, value in labels.items())
        totals[f"{{{pairs}}}" if pairs else ""] += amount
    yield f"# HELP lowcpu_{name} {meaning}"
    yield f"# TYPE lowcpu_{name} gauge"
    for selector, total in sorted(totals.items()):
        yield f"lowcpu_{name}{selector} {round(total, 4):.15g}"


def _escaped(value: str) -> str:
    return text.printable(value).replace("\\", "\\\\").replace('"', '\\"')
