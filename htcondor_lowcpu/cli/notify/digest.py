"""The words of one mail. Pure. They are ASCII, and no line begins with a user's text."""

from __future__ import annotations

import os
import textwrap
import time

from ... import text
from ...condor import ads
from ..explain.groups import Group, Job, grouped
from .events import HELD, RECORDED, WARNED, kind_of, quiet_since

_MOST_GROUPS = 5  # Of each kind.
_SUBJECTS = {WARNED: "on course for a hold", HELD: "held", RECORDED: "would have been held"}
_OPENINGS = {
    WARNED: "These will be held if nothing changes:",
    HELD: "These were held:",
    RECORDED: "These have stalled. They keep running, as this site only records\n"
    "that for now. With its rule enforced, they would have been held:",
}
_CLOSINGS = {
    WARNED: "To look inside:\n    condor_ssh_to_job {job}",
    HELD: "A new run can empty a job's output files. To see where its output is,\n"
    "and what else you can do:\n"
    "    condor_lowcpu explain {job}",
    RECORDED: "If a job is hung, free its slot:\n    condor_rm {job}\n"
    "If it waits on purpose, give its longest pause in seconds in its submit\n"
    "file, as in +LowCPUTimeout = 21600, or +LowGPUTimeout for an idle GPU.",
}
_DAG = "A DAG waits for a held node until you release or remove that job."


def subject(jobs: list[Job]) -> str:
    kinds = [kind_of(job) for job in jobs]
    counts = ((kinds.count(kind), what) for kind, what in _SUBJECTS.items())
    return "[Condor] " + ", ".join(f"{text.count(n, 'job')} {what}" for n, what in counts if n)


def body(jobs: list[Job], host: str, help_address: str, now: float) -> str:
    owner = jobs[0].string("Owner")
    scope = f"Owner == {ads.bindings().quote(text.inert(owner))}"
    paragraphs = [text.inert(f"This is about the HTCondor jobs of {owner} on {host}.")]
    for kind, opening in _OPENINGS.items():
        if groups := grouped(job for job in jobs if kind_of(job) == kind):
            paragraphs += [opening, *(_told(group, scope, now) for group in groups[:_MOST_GROUPS])]
            if rest := sum(len(group.jobs) for group in groups[_MOST_GROUPS:]):
                paragraphs.append(f"  and {rest:,} more")
            paragraphs.append(_CLOSINGS[kind].format(job=groups[0].example.name))
    if any(job.held and "DAGManJobId" in job.values for job in jobs):
        paragraphs.append(_DAG)
    if help_address:
        paragraphs.append(f"For help: {text.inert(help_address, 200)}")
    return "\n\n".join(paragraphs) + "\n"


def _told(group: Group, scope: str, now: float) -> str:
    job, slot = group.example, group.example.slot
    label = job.string("JobBatchName") or os.path.basename(job.string("Cmd"))
    what = job.reason
    if not job.held and slot and slot.since and slot.hold_time:
        when = time.strftime("%b %d %H:%M %Z", time.localtime(slot.hold_time))
        what = (
            f"{'GPU idle' if slot.hold_by_gpu else 'Quiet'} "
            f"for {text.duration(now - quiet_since(slot))} on {slot.machine}. "
            f"It will be held in {text.duration(slot.hold_time - now)}, at {when}."
        )
    purpose, command = group.command(scope)
    lines = [_indented(group.heading, "  "), f"    {job.name}  {text.inert(label, 60)}"]
    return "\n".join([*lines, _indented(what, "    "), f"    {purpose}:", f"        {command}"])


def _indented(words: str, indent: str) -> str:
    return textwrap.indent(textwrap.fill(text.inert(words, 600), 72), indent)
