"""What comes out of a ledger."""

from __future__ import annotations

from typing import NamedTuple

from .rule import Rule
from .states import STALLED


class Diagnosis(NamedTuple):
    """Where a stalled job hung."""

    cause: str
    # Three forms of one sentence. LOWCPU_DETAILS can take names out of the first two.
    public: str  # For slot ads, which the whole pool can list. It has no paths.
    for_owner: str  # For the hold reason.
    private: str  # For the history.
    place: str | None = None  # The peer, mount or lock file, which many jobs may have in common.
    traffic: float = 0.0  # Bytes a second that it still moves, if those are too few to excuse it.
    advice: str = ""  # If it is not the usual advice for the cause.
    stack: tuple[str, ...] = ()  # The top frames of the thread that is blamed.
    stacks: tuple[str, ...] = ()  # The lines for all of the job's threads.

    def recorded(self) -> dict[str, object]:
        """As the history and `try --json` have it."""
        return {
            "cause": self.cause,
            "place": self.place,
            "text": self.private,
            "stack": [*self.stack],
        }


class Verdict(NamedTuple):
    state: str
    cause: str
    why: str  # The evidence, for people. No decision rests on it.
    since: float
    rule: Rule  # The one that a stalled job has broken. For any other job, its CPU rule.
    diagnosis: Diagnosis | None = None
    holds: bool = False  # The job is stalled, its rule is enforced, and it has had its notice.

    @property
    def leads_to_hold(self) -> bool:
        """Whether the job is stalled by a rule that holds it, now or after its notice."""
        return self.state == STALLED and self.rule.enforced
