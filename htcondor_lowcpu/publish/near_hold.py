"""Whether a run is so near a hold that its access point should copy its output."""

from __future__ import annotations

from ..core.ledger import Ledger
from ..core.states import IDLE_GPU

_LONGEST_NOTICE = 420  # A collector may hear of it only with the node's next update, 300 s later.
# Of the timeout. At three minutes that leaves two for the news to travel and the copy to be made.
_NOTICE_SHARE = 2 / 3


def seconds_to_hold(run: Ledger) -> float | None:
    """By the first of its rules to hold it, if it does nothing more. None if none is near."""
    rule = run.rule
    courses = (
        (rule.enforced, rule.timeout, run.seconds_left),
        (rule.output_enforced, rule.output_timeout, rule.output_timeout - run.silence.seconds),
        (rule.binds(IDLE_GPU), rule.gpu_timeout, run.gpu.seconds_left),
    )
    near = [
        max(0.0, left)
        for enforced, timeout, left in courses
        if enforced and left is not None and left <= min(_LONGEST_NOTICE, _NOTICE_SHARE * timeout)
    ]
    return min(near) if near and run.counting else None
