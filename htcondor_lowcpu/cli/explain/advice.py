"""Commands that change a job's rule or its size. `target` selects jobs on a command line. Pure."""

from __future__ import annotations

import math

from ... import quantities, text
from ...condor.figures import Figures
from ...condor.hold import Tag
from ...core.kinds import kind_of
from ...core.kinds.cpu import CPU
from ...core.kinds.kind import Kind

Advice = list[tuple[str, str]]  # What for, and the command.


def after_hold(target: str, tag: Tag) -> Advice:
    """Nothing if the job already had the longest timeout that its site allows."""
    return _allow(target, tag.timeout, tag.longest, kind_of(tag.cause), "To run again")


def before_hold(target: str, slot: Figures) -> Advice:
    """Nothing for a job whose rule the site has narrowed, as it would narrow this too."""
    rule = slot.next_hold
    if not (rule and rule.timeout) or (rule.kind is CPU and slot.narrowed):
        return []
    return _allow(target, rule.timeout, 0, rule.kind, "To keep running")


def _allow(target: str, timeout: float, longest: float, kind: Kind, aim: str) -> Advice:
    longer = min(max(4 * timeout, 7200), longest or quantities.MAX_SECONDS)
    time = text.duration(longer)
    command = f"condor_lowcpu allow {target} --timeout {time.replace(' ', '')}"
    purpose = f"{aim}, with {time} of {kind.words.lull} allowed"
    return [(purpose, command)] if longer > timeout else []


def opt_out(target: str, cause: str | None) -> tuple[str, str]:
    attribute = kind_of(cause).timeout.attribute
    return "To opt out, from its next run", f"condor_qedit {target} {attribute} 0"


def fewer_cores(target: str, cores: float, percent: float | None) -> Advice:
    """As many as it used, or half if that is unknown. More time would not help a slow job."""
    fewer = max(1, int(cores // 2) if percent is None else math.ceil(percent / 100))
    edit = "To request fewer cores for its next run", f"condor_qedit {target} RequestCpus {fewer}"
    return [edit] if fewer < cores else []
