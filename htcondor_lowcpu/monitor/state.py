"""From what is known of a run to its state, with every check that can spare the job."""

from __future__ import annotations

from .. import text
from ..measure import evidence
from ..verdict import EXCUSED, LOW, STAGING, STALLED, STARVED, SUSPENDED, UNKNOWN, WORKING
from .run import FIRST_SAMPLE, Run
from .snapshot import Slot

_HTCONDOR_LAG_SECONDS = 180  # How long CpusUsage can go on showing work that has ended.


def decide(run: Run, now: float, outage: bool) -> bool:
    """Settle the state, and say whether it changed."""
    state, run.why = _state(run, now, outage)
    if state == EXCUSED:
        run.start_afresh()
    if state == STALLED and run.state != STALLED:
        run.tally.stall_window_seconds += run.rule.timeout
    if state == STALLED:
        run.tally.would_hold = run.tally.would_hold or not run.rule.waiver
    if state not in (STAGING, UNKNOWN):
        run.tally.verdict_stands = state == STALLED and run.rule.enforced
    changed = state != run.state
    if changed:
        run.state, run.since = state, now
    return changed


def _state(run: Run, now: float, outage: bool) -> tuple[str, str]:
    slot = run.slot
    if slot and slot.suspended and not run.must_ask:
        return SUSPENDED, ""
    if run.problem:
        return UNKNOWN, run.problem
    if not run.running:
        return STAGING, ""
    state = run.judge.state()
    if state == UNKNOWN or run.is_new(now):
        return UNKNOWN, FIRST_SAMPLE
    if slot is None or (run.must_ask and run.sight.stopped):
        return UNKNOWN, "the startd has not answered"
    if not run.quiet:  # Stalled by a rule that is new this round: it has not been looked at.
        return LOW if state == STALLED else state, ""
    excuse = _excuse(run, outage)
    if excuse:
        return EXCUSED, excuse
    if state == WORKING:
        return state, ""
    if slot.gpus and not run.gpu.known:
        run.start_afresh()
        return UNKNOWN, "it uses little CPU, and the startd has no figures for its GPU"
    if state == STARVED and now - run.doubted <= run.settings.recent_window:
        return UNKNOWN, "without a cgroup, some work that may be its own cannot be counted"
    return _verdict(run, now, slot) if state == STALLED else (state, "")


def _excuse(run: Run, outage: bool) -> str:
    if run.sight.says_it_waits:
        return "it says that it waits on purpose"
    if run.gpu.busy:
        return "its GPU is busy"
    if run.probe.has_login:
        return "someone is in it with condor_ssh_to_job"
    if outage and run.quiet_since is not None:
        return "most jobs on this node went quiet together, so the fault may be the site's"
    return ""


def _verdict(run: Run, now: float, slot: Slot) -> tuple[str, str]:
    """The last checks, which can only spare the job."""
    if not run.is_confirmed(now):
        return UNKNOWN, "it looks stalled, but the startd has not answered"
    if run.state == STALLED:
        return STALLED, run.why
    quiet_for = 0.0 if run.quiet_since is None else now - run.quiet_since
    if (
        run.source == "processes"
        and quiet_for > _HTCONDOR_LAG_SECONDS
        and slot.htcondor_percent >= run.rule.limit
    ):
        return UNKNOWN, f"HTCondor sees {text.percent(slot.htcondor_percent)} of a core in use"
    processes = run.probe.processes()
    run.tally.processes = evidence.table(processes)
    return STALLED, evidence.summary(processes)
