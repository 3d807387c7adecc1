"""The default output. It stays short, and small in memory, however many jobs there are."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator

from .. import terminal, text
from . import findings
from .findings import FAULTS, NAMES, UNCHECKED, Finding, Job

_ALL_JOBS_UP_TO, _WORST_JOBS, _NODES, _RUNS = 20, 10, 10, 50
_UNKNOWN = "?"
_AGREEMENT_SHARE, _AGREEMENT_SECONDS = 0.1, 60


class _Stake:
    def __init__(self) -> None:
        self.jobs = 0
        self.seconds: float | None = None

    def add(self, found: list[Finding]) -> None:
        self.jobs += 1
        for finding in found:
            if finding.seconds_at_stake is not None:
                self.seconds = (self.seconds or 0) + finding.seconds_at_stake


def _hours(seconds: float | None) -> str:
    if seconds is None:
        return _UNKNOWN
    hours = seconds / 3600
    return f"{hours:,.{0 if hours >= 100 or not hours else 1 if hours >= 1 else 3}f}"


def _number(value: float | None, places: int = 0) -> str:
    if value is None:
        return _UNKNOWN
    return f"{value:,.{places}f}" if abs(value) < 1e12 else f"{value:.1e}"


def _colour(names: list[str]) -> str:
    if not names or names[0] == UNCHECKED:
        return ""
    return terminal.RED if names[0] in FAULTS else terminal.YELLOW


class Summary:
    def __init__(self, measuring: bool) -> None:
        self._measuring = measuring
        self._jobs = self._faulty = self._unknown = self._clean = 0
        self._cpu = 0.0
        self._by_name: defaultdict[str, _Stake] = defaultdict(_Stake)
        self._by_node: defaultdict[tuple[str, str], _Stake] = defaultdict(_Stake)
        self._advice: Counter[tuple[str, str]] = Counter()
        self._first: list[Job] = []
        self._worst: list[tuple[bool, float, int, Job]] = []
        self._compared: Counter[str] = Counter()
        self._compared_cpu = [0.0, 0.0, 0.0]  # Reported, believed and measured.

    def add(self, job: Job) -> None:
        self._jobs += 1
        if job.cpu_seconds is None:
            self._unknown += 1
        else:
            self._cpu += job.cpu_seconds
        if self._jobs <= _ALL_JOBS_UP_TO:
            self._first.append(job)
        gap = self._compare(job) if job.measured else 0.0
        if job.findings:
            self._add_findings(job)
        else:
            self._clean += 1
        stakes = [f.seconds_at_stake or 0 for f in job.findings if f.name != UNCHECKED]
        if stakes or gap:
            faulty = any(finding.name in FAULTS for finding in job.findings)
            self._faulty += faulty
            keep = heapq.heappush if len(self._worst) < _WORST_JOBS else heapq.heappushpop
            keep(self._worst, (faulty, max([gap, *stakes]), -self._jobs, job))

    def _add_findings(self, job: Job) -> None:
        hosts = {id(finding): run.host for run in job.runs for finding in run.findings}
        by_name: dict[str, list[Finding]] = {}
        by_node: dict[tuple[str, str], list[Finding]] = {}
        for finding in job.findings:
            by_name.setdefault(finding.name, []).append(finding)
            if finding.name != UNCHECKED:
                host = hosts.get(id(finding), job.host) or _UNKNOWN
                by_node.setdefault((host, finding.name), []).append(finding)
        for name, found in by_name.items():
            self._by_name[name].add(found)
        for node, found in by_node.items():
            self._by_node[node].add(found)
        for advice in {finding[:2] for finding in job.findings}:
            self._advice[advice] += 1

    def _compare(self, job: Job) -> float:
        """How far the monitor is from the figure to believe, if that is worth a mention."""
        seen, believed = job.measured, job.cpu_seconds
        self._compared["found"] += 1
        if not seen or not seen.complete or seen.cpu_seconds is None or believed is None:
            return 0.0
        self._compared["whole"] += 1
        reported = job.reported_cpu_seconds
        if reported is None or not findings.possible(reported, None):
            reported = believed
        for index, seconds in enumerate((reported, believed, seen.cpu_seconds)):
            self._compared_cpu[index] += seconds
        gap = abs(seen.cpu_seconds - believed)
        if gap <= max(_AGREEMENT_SECONDS, _AGREEMENT_SHARE * believed):
            return 0.0
        self._compared["apart"] += 1
        return gap

    def render(self, damaged: int) -> str:
        return "\n\n".join(filter(None, self._sections(damaged)))

    def _sections(self, damaged: int) -> Iterator[str]:
        yield self._headline(damaged)
        if self._by_name:
            yield self._finding_table()
            yield "\n".join(self._advice_lines())
        if self._by_node:
            yield self._node_table()
        if self._measuring and self._jobs:
            yield terminal.paragraph(self._comparison())
        few = self._jobs <= _ALL_JOBS_UP_TO
        jobs = self._first if few else [entry[-1] for entry in sorted(self._worst, reverse=True)]
        if jobs:
            yield self._job_table(jobs)
            yield _run_table(jobs)
        if not few:
            shown = f"These are the {len(jobs)} with most at stake. " if len(jobs) > 1 else ""
            yield f"{shown}--csv and --json list every job, and --csv --runs every run of a log."

    def _headline(self, damaged: int) -> str:
        words = "No jobs were read."
        if self._jobs:
            others = self._jobs - self._faulty - self._clean
            words = (
                f"{text.count(self._jobs, 'job')}: {self._faulty:,} with faults, {others:,} with "
                f"other findings, {self._clean:,} clean."
            )
        if self._jobs > self._unknown:
            words += f" CPU to believe: {_hours(self._cpu)} core-hours"
            unknown = text.count(self._unknown, "job")
            words += f", without {unknown} whose CPU is unknown." if self._unknown else "."
        if damaged:
            words += f" Skipped {text.count(damaged, 'damaged record')}."
        return terminal.paragraph(words)

    def _finding_table(self) -> str:
        names = sorted(self._by_name, key=NAMES.index)
        rows = [
            (name, f"{self._by_name[name].jobs:,}", _hours(self._by_name[name].seconds))
            for name in names
        ]
        colours = [_colour([name]) for name in names]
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

    def _comparison(self) -> str:
        found, whole, apart = (self._compared[key] for key in ("found", "whole", "apart"))
        words = f"The monitor has records of {found:,} of {text.count(self._jobs, 'job')}."
        if whole:
            reported, believed, measured = map(_hours, self._compared_cpu)
            words += (
                f" For the {whole:,} that can be compared in full, HTCondor reports {reported} "
                f"core-hours, the audit believes {believed}, and the monitor measured {measured}. "
                f"The last two disagree on {text.count(apart, 'job')}."
            )
        return words

    def _job_table(self, jobs: list[Job]) -> str:
        header = [
            "JOB",
            "CPU s",
            "REPORTED s",
            *["MEASURED s"] * self._measuring,
            "WALL s",
            "CORES",
        ]
        rows = [
            [
                job.id or f"line {job.place.rpartition(':')[2]}",
                _number(job.cpu_seconds),
                _number(job.reported_cpu_seconds),
                *[_measured(job)] * self._measuring,
                _number(job.wall_seconds),
                _number(job.mean_cores, 2),
                " ".join(findings.names(job.findings)),
            ]
            for job in jobs
        ]
        colours = [_colour(findings.names(job.findings)) for job in jobs]
        return terminal.table([*header, "FINDINGS"], rows, range(1, len(header)), colours)


def _measured(job: Job) -> str:
    if not job.measured or job.measured.cpu_seconds is None:
        return _UNKNOWN
    return ("" if job.measured.complete else ">=") + _number(job.measured.cpu_seconds)


def _run_table(jobs: list[Job]) -> str:
    runs = [(job, number, run) for job in jobs for number, run in enumerate(job.runs, 1)]
    if not runs:
        return ""
    shown = set(sorted(range(len(runs)), key=lambda index: not runs[index][2].findings)[:_RUNS])
    rows = [
        [
            job.id or _UNKNOWN,
            str(number),
            run.host or _UNKNOWN,
            _number(run.wall_seconds),
            _number(run.cpu_seconds),
            _number(findings.mean_cores(run.cpu_seconds, run.wall_seconds), 2),
            str(run.checkpoints),
            run.ended,
            " ".join(findings.names(run.findings)),
        ]
        for job, number, run in (runs[index] for index in sorted(shown))
    ]
    header = ("JOB", "RUN", "HOST", "WALL s", "CPU s", "CORES", "CHECKPOINTS", "ENDED", "FINDINGS")
    rest = len(runs) - len(rows)
    more = f"\n... and {text.count(rest, 'more run')}; --csv --runs lists them all" if rest else ""
    return terminal.table(header, rows, (1, 3, 4, 5, 6)) + more
