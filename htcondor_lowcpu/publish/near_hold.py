"""Whether a run is so near a hold that its access point should copy its output."""

from __future__ import annotations

from ..core.ledger import Ledger

_LONGEST_NOTICE = 420  # A collector may hear of it only with the node's next update, 300 s later.
# Of the timeout. At three minutes that leaves two for the news to travel and the copy to be made.
_NOTICE_SHARE = 2 / 3


def seconds_to_hold(run: Ledger) -> float | None:
    """By the first of its rules to hold it, if it does nothing more. None if none is near."""
    near = [
        left
        for rule, left in run.courses()
        if rule.enforced and left <= min(_LONGEST_NOTICE, _NOTICE_SHARE * rule.timeout)
    ]
    return min(near) if near and run.counting else None
