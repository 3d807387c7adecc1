"""What a job's ad keeps of a hold of ours: two codes, and a reason that ends with a tag.

A held job has no slot, and HTCondor passes nothing else from the node to the queue. So the tag
carries what programs need, such as `[cause=network timeout=1800]`, and nothing reads the sentences.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from . import ads

HOLD_CODE, HOLD_SUBCODE = 21, 1701  # cron/policy.conf sets the second.
OUR_HOLD = f"JobStatus == 5 && HoldReasonCode == {HOLD_CODE} && HoldReasonSubCode == {HOLD_SUBCODE}"
_TAG = re.compile(r" \[cause=([a-z-]+) timeout=([0-9]{1,9})(?: max=([0-9]{1,9}))?\]$")


class Tag(NamedTuple):
    cause: str  # LowCPUCause.
    timeout: float  # The one that the job broke. With the cause `silent`, its output timeout.
    longest: float = 0  # The most that the site's bounds allow for it. 0 if there are none.

    def __str__(self) -> str:
        bound = f" max={self.longest:.0f}" if self.longest else ""
        return f"[cause={self.cause} timeout={self.timeout:.0f}{bound}]"


def is_ours(job: ads.Ad, which: str = "") -> bool:
    """Whether the job's hold is one of ours. With "Last", the hold that it was released from."""
    codes = ads.literals(job, (f"{which}HoldReasonCode", f"{which}HoldReasonSubCode"))
    return tuple(codes.values()) == (HOLD_CODE, HOLD_SUBCODE)


def split_reason(reason: str) -> tuple[str, Tag | None]:
    """A HoldReason's sentences and its tag. Nodes with a release before 1.2 add none."""
    found = _TAG.search(reason)
    if not found:
        return reason, None
    return reason[: found.start()], Tag(found[1], int(found[2]), int(found[3] or 0))
