"""A pool's running jobs as a table, worst first, and the sentences under it."""

from __future__ import annotations

from collections import Counter

from ... import text
from ...condor import figures
from ...condor.figures import (
    ABSENT,
    ALIVE,
    OUTAGE,
    SILENT,
    STARTING,
    UNSUPPORTED,
    Figures,
)
from ...core.states import EXCUSED, LOW, STAGING, STALLED, STARVED, SUSPENDED, UNKNOWN, WORKING
from .. import terminal

_WORST_FIRST = (STALLED, LOW, STARVED, UNKNOWN, EXCUSED, SUSPENDED, STAGING, WORKING)
_RANK = {state: rank for rank, state in enumerate(_WORST_FIRST)}
_COLOURS = {STALLED: terminal.RED, LOW: terminal.YELLOW}
_HEADER = ("SLOT", "JOB", "OWNER", "CORES", "RECENT", "WINDOW", "STATE", "FOR", "HELD IN")
_FRESH_SECONDS = 60  # If any job's figures are older, each row shows the age of its own.
_MOST_NAMES = 10
_NODE_SENTENCES = {
    STARTING: "The monitor is starting on {}. Figures come with the node's next update.",
    SILENT: "The monitor is silent on {}. Run condor_lowcpu check there.",
    ABSENT: "There is no monitor on {}.",
    UNSUPPORTED: "Not supported, as the monitor needs Linux: {}.",
}
_UNHEARD = (
    "The collector has no state yet for {}, which can take five minutes. "
    "condor_lowcpu explain JOB asks the node itself."
)
_OUTAGE = "Outage on {}: several owners' jobs are stuck there. Look at its mounts and its network."


def running(slots: list[Figures]) -> list[Figures]:
    def badness(job: Figures) -> tuple[int, float, float, str]:
        return _RANK.get(job.state, 0), job.hold_time or 1e18, job.since or 1e18, job.slot

    return sorted((slot for slot in slots if slot.job and not slot.vacating), key=badness)


def cores(jobs: list[Figures], *states: str) -> float:
    return sum(job.cores for job in jobs if not states or job.state in states)


def render(slots: list[Figures], now: float) -> str:
    jobs, nodes = running(slots), figures.nodes(slots)
    lines = []
    if nodes[OUTAGE]:
        outage = terminal.paragraph(_OUTAGE.format(text.some(nodes[OUTAGE], _MOST_NAMES)))
        lines += [terminal.paint(outage, terminal.RED), ""]
    if jobs:
        extra = _extra_columns(jobs, now)
        rows = [(*_row(job, now), *cells) for job, *cells in zip(jobs, *extra.values())]
        colours = [_COLOURS.get(job.state, "") for job in jobs]
        lines += [
            terminal.table((*_HEADER, *extra), rows, {1, 3, 4, 5, *range(7, 12)}, colours),
            "",
        ]
    sentences = _summary(jobs, now) if jobs else ["No running job matches."]
    if leaving := sorted(f"{slot.job} on {slot.slot}" for slot in slots if slot.vacating):
        sentences.append(f"Held or evicted, and still vacating: {text.some(leaving, _MOST_NAMES)}.")
    for condition, sentence in _NODE_SENTENCES.items():
        if nodes[condition]:
            sentences.append(sentence.format(text.some(nodes[condition], _MOST_NAMES)))
    return "\n".join([*lines, *map(terminal.paragraph, sentences)])


def _row(job: Figures, now: float) -> tuple[str, ...]:
    if job.hold_time is not None:
        held = "now" if job.hold_time <= now else text.duration(job.hold_time - now)
    else:
        held = "never" if job.state in (LOW, STALLED) and not job.enforced_timeouts else "-"
    state = "no monitor" if job.monitor in (SILENT, ABSENT) else job.state
    return (
        job.slot,
        job.job or "",
        job.owner or "",
        f"{job.cores:g}",
        "-" if job.recent_percent is None else text.percent(job.recent_percent),
        "-" if job.window_percent is None else text.percent(job.window_percent),
        state if job.supported else "unsupported",
        "-" if job.since is None else text.duration(now - job.since),
        held,
    )


def _extra_columns(jobs: list[Figures], now: float) -> dict[str, list[str]]:
    columns = {}
    if any(job.io_rate is not None for job in jobs):
        columns["I/O"] = ["-" if job.io_rate is None else text.rate(job.io_rate) for job in jobs]
    if any(job.gpus for job in jobs):
        columns["GPU"] = [_gpus(job) for job in jobs]
    ages = [now - job.sample_time if job.sample_time else None for job in jobs]
    if any(age and age > _FRESH_SECONDS for age in ages):
        columns["AGE"] = ["-" if age is None else text.duration(age) for age in ages]
    return columns


def _gpus(job: Figures) -> str:
    mean = "?" if job.gpu_percent is None else text.percent(job.gpu_percent)
    return f"{mean} of {job.gpus:g}" if job.gpus else "-"


def _summary(jobs: list[Figures], now: float) -> list[str]:
    counts = Counter(job.state for job in jobs)
    states = ", ".join(f"{counts[s]:,} {s.lower()}" for s in _WORST_FIRST if s in counts)
    idle = [job for job in jobs if job.idle]
    sentences = [
        f"{text.count(len(jobs), 'running job')}: {states}. "
        f"Quiet jobs take {cores(idle):,g} of the {cores(jobs):,g} cores "
        f"({cores(idle, STALLED):,g} stalled)."
    ]
    if gpus := sum(job.gpus for job in jobs):
        idle_gpus = sum(job.gpus for job in jobs if job.has_idle_gpus)
        unknown = sum(job.gpus for job in jobs if job.gpu_percent is None)
        sentences.append(
            f"GPUs: {gpus:,g} taken, {idle_gpus:,g} idle, {unknown:,g} without figures."
        )
    for state in (STALLED, UNKNOWN, EXCUSED):
        causes = Counter(job.cause for job in jobs if job.state == state and job.cause)
        if causes:
            listed = ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common())
            sentences.append(f"{state}, by cause: {listed}.")
    if unheard := sum(job.monitor == ALIVE and job.since is None for job in jobs):
        sentences.append(_UNHEARD.format(text.count(unheard, "new job")))
    ages = sorted(now - job.sample_time for job in jobs if job.sample_time)
    if ages:
        typical, oldest = text.duration(ages[len(ages) // 2]), text.duration(ages[-1])
        sentences.append(f"Figures are typically {typical} old, and at most {oldest}.")
    return sentences
