"""One round of work for a whole node."""

from __future__ import annotations

import functools
import math
import time
import traceback
from collections.abc import Callable, Iterable
from typing import Protocol

from ..condor import rules
from ..condor.attributes import View
from ..condor.config import ToolError
from ..condor.reason import reason
from ..condor.settings import Settings
from ..condor.startd import SLOTS_PER_QUERY, Size, Startd
from ..core.kinds.cpu import CPU
from ..core.ledger import Ledger
from ..core.rule import CUT_OFF, RESTARTS, can_hold, disarmed
from ..core.sample import Slot
from ..core.states import LOW, NEW, STAGING, STALLED, UNKNOWN, WORKING
from ..history.log import Log
from ..measure import services
from ..measure.network import Network
from ..measure.starters import Starter
from ..publish.publisher import PAUSE_SECONDS
from . import output_files
from .access import Access
from .allowances import Allowances
from .diagnoses import Diagnoses
from .finder import Finder
from .outages import Outages
from .run import Run
from .saved import SavedWindows
from .shadows import Shadows
from .stacks import StackTaker

_ASKING_SECONDS = 10  # In one round. The other runs wait for the next, so that sampling goes on.


class Listener(Protocol):
    def publish(self, node: Node) -> None: ...
    def run_ended(self, run: Run) -> None: ...


class Node:
    def __init__(
        self,
        startd_pid: int,
        startd: Startd,
        settings: Settings,
        log: Log,
        listener: Listener,
        network: Network,
        access: Access,
    ) -> None:
        self._startd, self.settings, self._log = startd, settings, log
        self._listener, self._access, self._network = listener, access, network
        self._finder = Finder(startd_pid, startd, log, network, access)
        self._diagnoses = Diagnoses(access, network, log)
        self._outages, self.in_outage = Outages(self._diagnoses, log), False
        self.allowances = Allowances(network.proc, log)
        self.stack_taker = StackTaker(access)
        self.shadows = Shadows(network.proc)
        self.size = Size()
        self._asked = -math.inf
        self.began: float | None = None  # The time of the first round.
        self.saved: SavedWindows | None = None
        self.runs: dict[Starter, Run] = {}

    def round(self, now: float) -> None:
        self._find(now)
        self._sample(now)
        self._each(now, lambda run: self.allowances.listen(run, self.runs.values()))
        self._each(now, self._check_shadow)
        self._ask(now)
        self._decide(now)
        self._listener.publish(self)

    def _find(self, now: float) -> None:
        starters = self._finder.starters(now, self.settings.sample_interval)
        for starter in self.runs.keys() - set(starters):
            self.end(starter)
        for starter in starters:
            if starter not in self.runs:
                rule, timing = rules.fallback(self.settings), self.settings.timing
                ledger = Ledger(rule, timing, now, may_resume=self.began is None)
                self.runs[starter] = Run(self._finder.job(starter), ledger, self._finder.obstacle)
        self.size.note(len(self.runs))

    def _sample(self, now: float) -> None:
        self._access.begin_round(self.settings.inspect)
        uncontained = any(run.ledger.cpu.source in ("", "processes") for run in self.runs.values())
        orphans = self._finder.orphans.new() if uncontained else []
        self._search_services(now)
        incomplete = self._each(now, lambda run: run.sample(now))
        if uncontained:
            self._finder.orphans.assign(orphans, [run.job for run in self.runs.values()])
        answers = self._access.read("files", [r.question for r in incomplete if r.question.pids])
        self._each(now, lambda run: run.complete(answers, self._access.has_rights), incomplete)
        if self.began is None:
            self.began = now
            if self.saved:
                self._each(now, functools.partial(self.saved.restore, self.saved.load()))

    def _search_services(self, now: float) -> None:
        seekers: list[services.Seeker] = []
        self._each(now, lambda run: run.seek_service(now, seekers))
        if seekers and self._access.has_rights:
            services.search(seekers, self._network.proc, self._access, self._network.sockets)

    def _check_shadow(self, run: Run) -> None:
        """Every hold has notice, so no other job needs this."""
        if run.is_cut_off or run.ledger.notice.seconds_left:
            before, run.is_cut_off = run.is_cut_off, self.shadows.is_cut_off(run.job.starter)
            if run.is_cut_off != before:
                run.ledger.answer.outdate()

    def _ask(self, now: float) -> None:
        runs = self._each(now, lambda run: run.ledger.wants_answer(now))
        if all(now - self._asked < self._patience(run.ledger, now) for run in runs):
            for run in runs:
                run.ledger.answer.put_off = now
            return
        self._asked = now
        runs.sort(key=lambda run: (run.ledger.cpu.seconds_left, run.ledger.answer.time))
        deadline = time.monotonic() + _ASKING_SECONDS
        for first in range(0, len(runs), SLOTS_PER_QUERY):
            if time.monotonic() > deadline:
                return
            if first:
                time.sleep(PAUSE_SECONDS)
            batch = runs[first : first + SLOTS_PER_QUERY]
            try:
                slots = self._startd.slots([run.slot_name for run in batch], self.settings)
            except ToolError as problem:
                self._log.problem(f"the startd did not answer: {problem}")
                return
            self._each(now, functools.partial(self._learn, slots, now), batch)

    def _patience(self, ledger: Ledger, now: float) -> float:
        """One query costs the startd the same for one slot or many, so some jobs wait for others.

        No rule can give a verdict in a job's first samples, and a hold may always come later.
        """
        needs_confirming = ledger.cpu.is_stalled and not (ledger.held or ledger.answer.is_outdated)
        return self.size.patience if ledger.is_new(now) or needs_confirming else 0

    def _learn(self, slots: dict[str, Slot], now: float, run: Run) -> None:
        slot, known = slots.get(run.slot_name), run.ledger.slot
        # The answer is about this run only if its starter outlived the question.
        if self._finder.has_ended(run.job.starter):
            self.end(run.job.starter)
        elif slot and (known is None or known.run == slot.run):
            its_rules = self.allowances.applied_to(run, slot)
            if run.is_cut_off and can_hold(its_rules):
                its_rules = disarmed(its_rules, CUT_OFF)
            rule = its_rules[CPU.name]
            if rule.problem and not rule.waiver and rule.problem not in RESTARTS:
                self._log.problem(f"cannot enforce: {rule.problem}; run condor_lowcpu check")
            elif rule.problem and rule != run.ledger.cpu.rule:
                self._log.say(f"{run.slot_name} job {slot.job_id}: {rule.problem}")
            slot = slot._replace(job=slot.job._replace(rules=its_rules))
            run.learn(now, output_files.checked(slot, run, self._access))

    def _decide(self, now: float) -> None:
        self.collect_stacks(now)
        self._diagnoses.begin_round(now, self.settings.details)
        quiet = self._each(now, lambda run: run.ledger.is_long_quiet(now))
        caught = self._outages.excused(
            now, [*self.runs.values()], quiet, self.settings.outage_grace
        )
        self.in_outage = bool(caught)
        before = {run: run.ledger.verdict.state for run in self.runs.values()}
        changed = self._each(now, lambda r: r.decide(now, bool(caught), self._how(caught.get(r))))
        # A new stall is diagnosed at once, before the hold ends it.
        found = self._diagnoses.of([run for run in self.runs.values() if run.lacks_diagnosis])
        self._each(now, lambda run: run.diagnosed(found[run]), found)
        self._each(now, lambda run: self._log_change(run, before[run]), changed)
        output_files.list_named(self.runs.values(), now, self._access)
        self.stack_taker.review(self.runs.values())
        self.collect_stacks(now)
        self._access.end_round()
        if self.saved:
            self.saved.save_if_due(self.runs.values(), now)

    def _how(self, place: str | None) -> str:
        """How an outage with this place shows. None stands for no outage."""
        if place is None:
            return ""
        return f"blocked on {place}" if place and self.settings.details else "stuck at once"

    def _log_change(self, run: Run, before: str) -> None:
        ledger, verdict, slot = run.ledger, run.ledger.verdict, run.ledger.slot
        routine = {before, verdict.state} <= {STAGING, UNKNOWN, WORKING, LOW}
        if not routine or (verdict.state == UNKNOWN and verdict.cause != NEW):
            job = f"job {slot.job_id} of {slot.job.owner}" if slot else "job"
            hold = ", to be held" if verdict.leads_to_hold else ""
            self._log.say(f"{run.slot_name} {job} is {verdict.state}{hold}: {reason(ledger)}")

    # Between rounds.

    def collect_stacks(self, now: float) -> bool:
        """True if any have come."""
        come = [run for run in self.stack_taker.collect() if run.job.starter in self.runs]
        found = self._diagnoses.of(come, may_ask=False)
        self._each(now, lambda run: run.take_up_stacks(found[run]), found)
        return bool(come)

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        for run in self.runs.values():
            run.ledger.configure(settings.timing)

    def views(self, clock_offset: float) -> dict[str, View]:
        """By slot."""
        return {
            run.slot_name: View(
                run.ledger, clock_offset, run.output_files, run.stacks * self.settings.details
            )
            for run in self.runs.values()
        }

    def next_verdict(self) -> float:
        """The earliest time at which a job that can be held may be found stalled, or be held."""
        due = (
            ledger.last.now + max(ledger.cpu.seconds_left, ledger.seconds_to_hold or 0)
            for ledger in (run.ledger for run in self.runs.values())
            if ledger.cpu.rule.enforced
            and ledger.verdict.state in (LOW, WORKING, STALLED)
            and not ledger.verdict.holds
        )
        return max(min(due, default=math.inf), self._asked + self.size.patience)

    def end(self, starter: Starter) -> None:
        run = self.runs.pop(starter, None)
        self._finder.forget(starter)
        if run:
            # A starter may find out only from the hold itself that its access point has gone.
            run.is_cut_off = run.ledger.held and self.shadows.is_cut_off(starter)
            self.shadows.forget(starter)
            for step in (lambda run: run.job.close(), self._listener.run_ended):
                self._each(run.ledger.last.now, step, [run])

    def _each(
        self, now: float, step: Callable[[Run], object], runs: Iterable[Run] | None = None
    ) -> list[Run]:
        """Take a step for each run, and give those for which its result is true.

        A fault in one run leaves that run Unknown, and the others as they would have been.
        """
        chosen = []
        for run in list(self.runs.values()) if runs is None else runs:
            try:
                if step(run):
                    chosen.append(run)
            except Exception as fault:
                place = traceback.extract_tb(fault.__traceback__)[-1]
                self._log.problem(f"{run.slot_name}: {fault!r} at {place.filename}:{place.lineno}")
                self._fail(run, now, f"the monitor failed ({fault!r})")
        return chosen

    def _fail(self, run: Run, now: float, problem: str) -> None:
        try:
            run.fail(problem, now)
        except Exception:  # Its ledger is beyond repair. The next round finds it as a new job.
            self.runs.pop(run.job.starter, None)
            run.job.close()
