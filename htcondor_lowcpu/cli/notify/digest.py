"""The words of one mail. Pure. They are ASCII, and no line begins with a user's text."""

from __future__ import annotations

import os
import shlex
import textwrap
import time

from ... import text
from ...condor import ads
from ...condor.hold import HOLD_SUBCODE, split_reason
from ..explain import story
from .events import Job

_MOST_JOBS = 10  # Of each kind.
_LOGIN = (
    "An edit does not reach a job that is running. To keep this run, look inside:\n"
    "a job is not held while you are in it, and has a new timeout afterwards."
)


def subject(jobs: list[Job]) -> str:
    held = sum(job.held for job in jobs)
    counts = ((len(jobs) - held, "on course for a hold"), (held, "held"))
    return "[Condor] " + ", ".join(f"{text.count(n, 'job')} {what}" for n, what in counts if n)


def body(jobs: list[Job], host: str, now: float) -> str:
    owner = jobs[0].string("Owner")
    quiet, held = [job for job in jobs if not job.held], [job for job in jobs if job.held]
    lines = [text.inert(f"This is about the HTCondor jobs of {owner} on {host}."), ""]
    if quiet:
        lines += ["These have gone quiet, and will be held if they stay so:", ""]
        lines += [*_listed(quiet, now), _LOGIN, "", *_commands(quiet[0], now)]
    if held:
        lines += ["These were held:", ""]
        lines += [*_listed(held, now), *_commands(held[0], now)]
    if len(held) > 1:
        mine = f"Owner == {ads.bindings().quote(owner)} && HoldReasonSubCode == {HOLD_SUBCODE}"
        lines += ["For all of your jobs that were held in this way, replace the job id with:"]
        lines += [f"    -constraint {shlex.quote(mine)}", ""]
    return "\n".join([*lines, f"To learn more: condor_lowcpu explain {jobs[0].name}", ""])


def _listed(jobs: list[Job], now: float) -> list[str]:
    lines = []
    for job in jobs[:_MOST_JOBS]:
        label = job.string("JobBatchName") or os.path.basename(job.string("Cmd"))
        what, _ = split_reason(job.string("HoldReason"))
        if not job.held and job.slot and job.slot.since and job.slot.hold_time:
            when = time.strftime("%b %d %H:%M %Z", time.localtime(job.slot.hold_time))
            what = (
                f"Quiet for {text.duration(now - job.slot.since)} on {job.slot.machine}. "
                f"It will be held in {text.duration(job.slot.hold_time - now)}, at {when}."
            )
        lines += [f"  {job.name}  {text.inert(label, 60)}", _indented(what)]
    if len(jobs) > _MOST_JOBS:
        lines.append(f"  and {len(jobs) - _MOST_JOBS:,} more")
    return [*lines, ""]


def _commands(job: Job, now: float) -> list[str]:
    try:
        told = story.tell(ads.bindings().ClassAd(job.values), job.name, job.name, job.slot, now)
    except Exception:  # An odd ad must not stop the mail, which then only points to `explain`.
        return []
    return [*(f"{purpose}:\n    {command}" for purpose, command in told.advice), ""]


def _indented(words: str) -> str:
    return textwrap.indent(textwrap.fill(text.inert(words, 600), 72), "    ")
