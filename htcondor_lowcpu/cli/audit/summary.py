"""The default output. It stays short, and small in memory, however many jobs there are."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator

from ... import text
from .. import terminal
from .advice import FAULTS, NAMES, UNCHECKED, Finding
from .comparison import Comparison
from .findings import Job
from .listing import UNKNOWN, colour, hours, job_table, run_table

_NO_JOBS = "No jobs were read."
_ALL_JOBS_UP_TO, _WORST_JOBS, _NODES = 20, 10, 10


class _Stake:
    def __init__(self) -> None:
        self.jobs = self._last_job = 0
        self.seconds: float | None = None

    def add(self, job: int, finding: Finding) -> None:
        """A job counts once, though several of its runs may have the finding."""
        self.jobs, self._last_job = self.jobs + (job != self._last_job), job
        if finding.seconds_at_stake is not None:
            self.seconds = (self.seconds or 0) + finding.seconds_at_stake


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
        self._comparison = Comparison()

    def add(self, job: Job) -> None:
        self._jobs += 1
        self._unknown += job.cpu_seconds is None
        self._cpu += job.cpu_seconds or 0
        self._clean += not job.findings
        if self._jobs <= _ALL_JOBS_UP_TO:
            self._first.append(job)
        gap = self._comparison.add(job) if job.measured else 0.0
        self._add_findings(job)
        stakes = [f.seconds_at_stake or 0 for f in job.findings if f.name != UNCHECKED]
        if stakes or gap:
            faulty = any(finding.name in FAULTS for finding in job.findings)
            self._faulty += faulty
            keep = heapq.heappush if len(self._worst) < _WORST_JOBS else heapq.heappushpop
            keep(self._worst, (faulty, max([gap, *stakes]), -self._jobs, job))

    def _add_findings(self, job: Job) -> None:
        hosts = {id(finding): run.host for run in job.runs for finding in run.findings}
        for finding in job.findings:
            self._by_name[finding.name].add(self._jobs, finding)
            if finding.name != UNCHECKED:
                host = hosts.get(id(finding), job.host) or UNKNOWN
                self._by_node[host, finding.name].add(self._jobs, finding)
        self._advice.update({finding[:2] for finding in job.findings})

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
            yield terminal.paragraph(self._comparison.sentences(self._jobs))
        few = self._jobs <= _ALL_JOBS_UP_TO
        jobs = self._first if few else [entry[-1] for entry in sorted(self._worst, reverse=True)]
        if jobs:
            yield job_table(jobs, self._measuring)
            yield run_table(jobs)
        if not few:
            shown = f"These are the {len(jobs)} with most at stake. " if len(jobs) > 1 else ""
            yield f"{shown}--csv and --json list every job, and --csv --runs every run of a log."

    def _headline(self, damaged: int) -> str:
        others = self._jobs - self._faulty - self._clean
        words = f"{text.count(self._jobs, 'job')}: {self._faulty:,} with faults, {others:,} with "
        words = f"{words}other findings, {self._clean:,} clean." if self._jobs else _NO_JOBS
        if self._jobs > self._unknown:
            words += f" CPU to believe: {hours(self._cpu)} core-hours"
            unknown = text.count(self._unknown, "job")
            words += f", without {unknown} whose CPU is unknown." if self._unknown else "."
        if damaged:
            words += f" Skipped {text.count(damaged, 'damaged record')}."
        return terminal.paragraph(words)

    def _finding_table(self) -> str:
        stakes = {name: self._by_name[name] for name in NAMES if name in self._by_name}
        rows = [(name, f"{each.jobs:,}", hours(each.seconds)) for name, each in stakes.items()]
        colours = [colour([name]) for name in stakes]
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
        rows = [(*key, f"{stake.jobs:,}", hours(stake.seconds)) for key, stake in nodes[:_NODES]]
        header = ("EXECUTE NODE", "FINDING", "JOBS", "CORE-HOURS AT STAKE")
        rest = len({host for (host, _), _ in nodes[_NODES:]})
        more = f"\n... and smaller findings on {text.count(rest, 'node')}" if rest else ""
        return terminal.table(header, rows, (2, 3)) + more
