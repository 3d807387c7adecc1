"""More time for a job, which its owner has asked for with `condor_lowcpu allow`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .. import quantities, text
from .kinds import KINDS
from .rule import Rule, Rules

ALLOWED = "LowCPUAllowed"  # The job attribute that raises each timeout, whoever has set it.
ENTERED = "lowcpu-entered"  # The command prints this first.
_REQUEST = re.compile(rb"lowcpu-allow=([0-9]{1,7})\b")


def request(seconds: int) -> list[str]:
    """The command that asks for it, when run in a login to the job.

    All that matters is its argument, which the monitor can see. It waits for its input to end.
    """
    return ["echo", ENTERED, "&&", "grep", f"lowcpu-allow={seconds}"]


def requested(arguments: Sequence[bytes]) -> int:
    """The seconds that a login's process with these arguments asks for. 0 if it asks for none."""
    found = _REQUEST.search(b" ".join(arguments))
    return min(int(found[1]), quantities.MAX_SECONDS) if found else 0


def extended(rules: Rules, seconds: float) -> Rules:
    """No timeout gets shorter, no rule is turned on, and the site's bound stands."""
    return {
        kind.name: _extended(rules[kind.name], kind.timeout.attribute, seconds)
        for kind in KINDS
        if kind.name in rules
    }


def _extended(rule: Rule, attribute: str, seconds: float) -> Rule:
    if not rule.timeout or seconds <= rule.allowed:
        return rule
    timeout, narrowed = max(rule.timeout, min(seconds, rule.longest or seconds)), rule.narrowed
    if timeout < seconds:
        wish, limit = text.duration(seconds), text.duration(timeout)
        narrowed = f"The site narrowed {attribute} from {wish} to {limit}"
    return rule._replace(timeout=timeout, narrowed=narrowed, allowed=seconds)
