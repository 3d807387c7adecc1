"""A pool's running jobs as a table, worst first, and the sentences under it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from ... import text
from ...condor import figures
from ...condor.figures import ABSENT, ALIVE, OUTAGE, SILENT, STARTING, UNSUPPORTED, Figures
from ...core.states import EXCUSED, LOW, STAGING, STALLED, STARVED, SUSPENDED, UNKNOWN, WORKING
from .. import terminal

_WORST_FIRST = (STALLED, LOW, STARVED, UNKNOWN, EXCUSED, SUSPENDED, STAGING, WORKING)
_RANK = {state: rank for rank, state in enumerate(_WORST_FIRST)}
_COLOURS = {STALLED: terminal.RED, LOW: terminal.YELLOW}
_LEFT_ALIGNED = ("SLOT", "OWNER", "STATE")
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
        lines += [_table(jobs, now), ""]
    sentences = _summary(jobs, now) if jobs else ["No running job matches."]
    if leaving := sorted(f"{slot.job} on {slot.slot}" for slot in slots if slot.vacating):
        sentences.append(f"Held or evicted, and still vacating: {text.some(leaving, _MOST_NAMES)}.")
    for condition, sentence in _NODE_SENTENCES.items():
        if nodes[condition]:
            sentences.append(sentence.format(text.some(nodes[condition], _MOST_NAMES)))
    return "\n".join([*lines, *map(terminal.paragraph, sentences)])


def _table(jobs: list[Figures], now: float) -> str:
    columns: dict[str, Callable[[Figures], str]] = {
        "SLOT": lambda job: job.slot,
        "JOB": lambda job: job.job or "",
        "OWNER": lambda job: job.owner or "",
        "CORES": lambda job: f"{job.cores:g}",
        "RECENT": lambda job: _percent(job.recent_percent),
        "WINDOW": lambda job: _percent(job.window_percent),
        "STATE": _state,
        "FOR": lambda job: "-" if job.since is None else text.duration(now - job.since),
        "HELD IN": lambda job: _held_in(job, now),
    }
    if any(job.io_rate is not None for job in jobs):
        columns["I/O"] = lambda job: "-" if job.io_rate is None else text.rate(job.io_rate)
    if any(job.gpus for job in jobs):
        columns["GPU"] = _gpus
    if any(job.sample_time and now - job.sample_time > _FRESH_SECONDS for job in jobs):
        columns["AGE"] = lambda job: (
            text.duration(now - job.sample_time) if job.sample_time else "-"
        )
    rows = [[cell(job) for cell in columns.values()] for job in jobs]
    right = [number for number, name in enumerate(columns) if name not in _LEFT_ALIGNED]
    return terminal.table([*columns], rows, right, [_COLOURS.get(job.state, "") for job in jobs])


def _percent(rate: float | None, unknown: str = "-") -> str:
    return unknown if rate is None else text.percent(rate)


def _gpus(job: Figures) -> str:
    return f"{_percent(job.gpu_percent, '?')} of {job.gpus:g}" if job.gpus else "-"


def _state(job: Figures) -> str:
    state = "no monitor" if job.monitor in (SILENT, ABSENT) else job.state
    return state if job.supported else "unsupported"


def _held_in(job: Figures, now: float) -> str:
    if job.hold_time is not None:
        return "now" if job.hold_time <= now else text.duration(job.hold_time - now)
    return "never" if job.state in (LOW, STALLED) and not job.enforced_timeouts else "-"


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
