"""What a job's ad keeps of a hold of ours: two codes, and a reason with a tag.

A held job has no slot, and HTCondor passes nothing else from the node to the queue. So the tag
carries what programs need, such as `[cause=network timeout=1800]`, and nothing reads the sentences.
After the tag comes only the command that tells the owner more.
"""

from __future__ import annotations

import re
import zlib
from typing import NamedTuple

from . import ads

HOLD_CODE, HOLD_SUBCODE = 21, 1701  # cron/policy.conf sets the second.
OUR_HOLD = f"JobStatus == 5 && HoldReasonCode == {HOLD_CODE} && HoldReasonSubCode == {HOLD_SUBCODE}"
_POINTER = "See: condor_lowcpu explain"
_ENDING = re.compile(
    r" \[cause=([a-z-]+)(?: place=([0-9a-f]{4}))? timeout=([0-9]{1,9})(?: max=([0-9]{1,9}))?\]"
    rf"(?: {_POINTER} [0-9.]+)?$"
)


class Tag(NamedTuple):
    cause: str  # LowCPUCause.
    timeout: float  # The one that the job broke. Its cause says which of its timeouts that is.
    longest: float = 0  # The most that the site's bounds allow for it. 0 if there are none.
    place: str = ""  # From `place_code`.

    @property
    def kind(self) -> str:
        """The part that jobs have in common if they hung alike."""
        return f"cause={self.cause}{f' place={self.place}' if self.place else ''}"

    def __str__(self) -> str:
        bound = f" max={self.longest:.0f}" if self.longest else ""
        return f"[{self.kind} timeout={self.timeout:.0f}{bound}]"


def place_code(place: str | None) -> str:
    """Four characters that tell peers, mounts and lock files apart. The sentences name them."""
    return f"{zlib.crc32(ascii(place).encode()) & 0xFFFF:04x}" if place else ""


def join_reason(sentences: str, tag: Tag, job_id: str) -> str:
    return f"{sentences} {tag} {_POINTER} {job_id}"


def is_ours(job: ads.Ad, which: str = "") -> bool:
    """Whether the job's hold is one of ours. With "Last", the hold that it was released from."""
    codes = ads.literals(job, (f"{which}HoldReasonCode", f"{which}HoldReasonSubCode"))
    return tuple(codes.values()) == (HOLD_CODE, HOLD_SUBCODE)


def split_reason(reason: str) -> tuple[str, Tag | None]:
    """A HoldReason's sentences, and its tag if it has one."""
    found = _ENDING.search(reason)
    if not found:
        return reason, None
    cause, place, timeout, longest = found.groups()
    return reason[: found.start()], Tag(cause, int(timeout), int(longest or 0), place or "")
