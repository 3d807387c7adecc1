"""The default output. It stays short, and small in memory, however many jobs there are."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator

from ... import text
from .. import terminal
from . import findings
from .advice import FAULTS, NAMES, UNCHECKED, Finding
from .findings import Job, Measured

_UNKNOWN, _NO_JOBS = "?", "No jobs were read."
_ALL_JOBS_UP_TO, _WORST_JOBS, _NODES, _RUNS = 20, 10, 10, 50
_AGREEMENT_SHARE, _AGREEMENT_SECONDS = 0.1, 60


class _Stake:
    def __init__(self) -> None:
        self.jobs = self._last_job = 0
        self.seconds: float | None = None

    def add(self, job: int, finding: Finding) -> None:
        """A job counts once, though several of its runs may have the finding."""
        self.jobs, self._last_job = self.jobs + (job != self._last_job), job
        if finding.seconds_at_stake is not None:
            self.seconds = (self.seconds or 0) + finding.seconds_at_stake


class _Comparison:
    """How HTCondor's figures, the audit's and the monitor's agree over many jobs."""

    def __init__(self) -> None:
        self.jobs = self._found = self._whole = self._apart = 0
        self._reported = self._believed = self._measured = 0.0

    def add(self, job: Job, seen: Measured) -> float:
        """How far the monitor is from the figure to believe, if that is worth a mention."""
        believed, reported = job.cpu_seconds, job.reported_cpu_seconds
        self.jobs += 1
        self._found += bool(seen.runs)
        if not seen.complete or seen.cpu_seconds is None or believed is None:
            return 0.0
        sound = reported is not None and findings.possible(reported, None)
        self._whole += 1
        self._reported += (reported or 0) if sound else believed
        self._believed += believed
        self._measured += seen.cpu_seconds
        gap = abs(seen.cpu_seconds - believed)
        apart = gap > max(_AGREEMENT_SECONDS, _AGREEMENT_SHARE * believed)
        self._apart += apart
        return gap if apart else 0.0

    def sentences(self) -> str:
        words = f"The monitor has records of {self._found:,} of {text.count(self.jobs, 'job')}."
        if self._whole:
            words += (
                f" For the {self._whole:,} that can be compared in full, HTCondor reports "
                f"{_hours(self._reported)} core-hours, the audit believes "
                f"{_hours(self._believed)}, and the monitor measured {_hours(self._measured)}. "
                f"The last two disagree on {text.count(self._apart, 'job')}."
            )
        return words


class Summary:
    def __init__(self) -> None:
        self._jobs = self._faulty = self._unknown = self._clean = 0
        self._cpu = 0.0
        self._by_name: defaultdict[str, _Stake] = defaultdict(_Stake)
        self._by_node: defaultdict[tuple[str, str], _Stake] = defaultdict(_Stake)
        self._advice: Counter[tuple[str, str]] = Counter()
        self._first: list[Job] = []
        self._worst: list[tuple[bool, float, int, Job]] = []
        self._comparison = _Comparison()

    def add(self, job: Job) -> None:
        self._jobs += 1
        self._unknown += job.cpu_seconds is None
        self._cpu += job.cpu_seconds or 0
        self._clean += not job.findings
        if self._jobs <= _ALL_JOBS_UP_TO:
            self._first.append(job)
        gap = self._comparison.add(job, job.measured) if job.measured else 0.0
        self._add_findings(job)
        stakes = [f.seconds_at_stake or 0 for f in job.findings if f.name != UNCHECKED]
        if stakes or gap:
            self._faulty += job.faulty
            keep = heapq.heappush if len(self._worst) < _WORST_JOBS else heapq.heappushpop
            keep(self._worst, (job.faulty, max([gap, *stakes]), -self._jobs, job))

    def _add_findings(self, job: Job) -> None:
        hosts = {id(finding): run.host for run in job.runs for finding in run.findings}
        for finding in job.findings:
            self._by_name[finding.name].add(self._jobs, finding)
            if finding.name != UNCHECKED:
                host = hosts.get(id(finding), job.host) or _UNKNOWN
                self._by_node[host, finding.name].add(self._jobs, finding)
        self._advice.update({finding[:2] for finding in job.findings})

    def sections(self, damaged: int) -> Iterator[str]:
        yield self._headline(damaged)
        if self._by_name:
            yield self._finding_table()
            yield "\n".join(self._advice_lines())
        if self._by_node:
            yield self._node_table()
        if self._comparison.jobs:
            yield terminal.paragraph(self._comparison.sentences())
        few = self._jobs <= _ALL_JOBS_UP_TO
        jobs = self._first if few else [entry[-1] for entry in sorted(self._worst, reverse=True)]
        if jobs:
            yield _job_table(jobs)
        if any(job.runs for job in jobs):
            yield _run_table(jobs)
        if not few:
            shown = f"These are the {len(jobs)} with most at stake. " if len(jobs) > 1 else ""
            yield f"{shown}--csv and --json list every job, and --csv --runs every run of a log."

    def _headline(self, damaged: int) -> str:
        others = self._jobs - self._faulty - self._clean
        words = f"{text.count(self._jobs, 'job')}: {self._faulty:,} with faults, {others:,} with "
        words = f"{words}other findings, {self._clean:,} clean." if self._jobs else _NO_JOBS
        if self._jobs > self._unknown:
            words += f" CPU to believe: {_hours(self._cpu)} core-hours"
            unknown = text.count(self._unknown, "job")
            words += f", without {unknown} whose CPU is unknown." if self._unknown else "."
        if damaged:
            words += f" Skipped {text.count(damaged, 'damaged record')}."
        return terminal.paragraph(words)

    def _finding_table(self) -> str:
        stakes = {name: self._by_name[name] for name in NAMES if name in self._by_name}
        rows = [(name, f"{each.jobs:,}", _hours(each.seconds)) for name, each in stakes.items()]
        colours = [_colour([name]) for name in stakes]
        return terminal.table(("FINDING", "JOBS", "CORE-HOURS AT STAKE"), rows, (1, 2), colours)

    def _advice_lines(self) -> Iterator[str]:
        for name, advice in sorted(self._advice, key=lambda key: (NAMES.index(key[0]), key[1])):
            jobs = text.count(self._advice[name, advice], "job")
            yield terminal.paragraph(f"{name} ({jobs}): {advice}", "  ")

    def _node_table(self) -> str:
        nodes = sorted(
            self._by_node.items(),
            key=lambda node: (node[0][1] not in FAULTS, -(node[1].seconds or 0), node[0]),
        )
        rows = [(*key, f"{stake.jobs:,}", _hours(stake.seconds)) for key, stake in nodes[:_NODES]]
        header = ("EXECUTE NODE", "FINDING", "JOBS", "CORE-HOURS AT STAKE")
        rest = len({host for (host, _), _ in nodes[_NODES:]})
        more = f"\n... and smaller findings on {text.count(rest, 'node')}" if rest else ""
        return terminal.table(header, rows, (2, 3)) + more


def _hours(seconds: float | None) -> str:
    """Under an hour it has three decimals, as one short job may be all that is audited."""
    if seconds is None:
        return _UNKNOWN
    return f"{seconds / 3600:.3f}" if 0 < seconds < 3600 else text.hours(seconds / 3600)


def _number(value: float | None, places: int = 0) -> str:
    if value is None:
        return _UNKNOWN
    return f"{value:,.{places}f}" if abs(value) < 1e12 else f"{value:.1e}"


def _colour(names: list[str]) -> str:
    worst = names[0] if names else UNCHECKED
    return terminal.RED if worst in FAULTS else "" if worst == UNCHECKED else terminal.YELLOW


def _job_table(jobs: list[Job]) -> str:
    measuring = jobs[0].measured is not None
    header = ["JOB", "CPU s", "REPORTED s", *["MEASURED s"] * measuring, "WALL s", "CORES"]
    rows, colours = [], []
    for job in jobs:
        name, found = job.id or f"line {job.place.rpartition(':')[2]}", findings.names(job.findings)
        cpu = _number(job.cpu_seconds), _number(job.reported_cpu_seconds)
        rate = _number(job.wall_seconds), _number(job.mean_cores, 2)
        rows.append([name, *cpu, *[_measured(job)] * measuring, *rate, " ".join(found)])
        colours.append(_colour(found))
    return terminal.table([*header, "FINDINGS"], rows, range(1, len(header)), colours)


def _measured(job: Job) -> str:
    if not job.measured or job.measured.cpu_seconds is None:
        return _UNKNOWN
    return ("" if job.measured.complete else ">=") + _number(job.measured.cpu_seconds)


def _run_table(jobs: list[Job]) -> str:
    runs = [(job, number, run) for job in jobs for number, run in enumerate(job.runs, 1)]
    shown = set(sorted(range(len(runs)), key=lambda index: not runs[index][2].findings)[:_RUNS])
    rows = []
    for job, number, run in (runs[index] for index in sorted(shown)):
        cores = findings.mean_cores(run.cpu_seconds, run.wall_seconds)
        figures = _number(run.wall_seconds), _number(run.cpu_seconds), _number(cores, 2)
        ending = str(run.checkpoints), run.ended, " ".join(findings.names(run.findings))
        rows.append([job.id or _UNKNOWN, str(number), run.host or _UNKNOWN, *figures, *ending])
    header = ("JOB", "RUN", "HOST", "WALL s", "CPU s", "CORES", "CHECKPOINTS", "ENDED", "FINDINGS")
    rest = len(runs) - len(rows)
    more = f"\n... and {text.count(rest, 'more run')}; --csv --runs lists them all" if rest else ""
    return terminal.table(header, rows, (1, 3, 4, 5, 6)) + more
