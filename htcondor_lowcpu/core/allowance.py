"""More time for a job, which its owner has asked for with `condor_lowcpu allow`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .. import quantities, text
from .job_attributes import timeout_behind
from .rule import Rule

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


def extended(rule: Rule, seconds: float) -> Rule:
    """No timeout gets shorter, no rule is turned on, and the site's bound stands."""
    if seconds <= rule.allowed:
        return rule

    def within_bound(one: Rule, cause: str) -> Rule:
        if not one.timeout:
            return one
        timeout, narrowed = max(one.timeout, min(seconds, one.longest or seconds)), one.narrowed
        if timeout < seconds:
            wish, limit = text.duration(seconds), text.duration(timeout)
            narrowed = f"The site narrowed {timeout_behind(cause)} from {wish} to {limit}"
        return one._replace(timeout=timeout, narrowed=narrowed)

    return rule.with_each(within_bound)._replace(allowed=seconds)
