"""What every kind of rule must declare, and what its tracker must do."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from ... import text
from ..rule import NO_RULE, Rule
from ..sample import Sample, Slot


class Setting(NamedTuple):
    """A figure that a job can set."""

    attribute: str
    parse: Callable[[object], float]
    # The site's knobs, as fields of Settings. An empty name means that there is no such knob.
    default: str = ""
    bound: str = ""


class Published(NamedTuple):
    """The slot attributes that give a rule's status. An empty name leaves that part out."""

    timeout: str
    problem: str
    due: str
    limit: str = ""
    enforced: str = ""  # Without this attribute, the rule is enforced unless it has a problem.


class Words(NamedTuple):
    """The phrases from which sentences about a rule are made."""

    condition: str  # "It is held if ... for 2h." It may have the field {limit}.
    fault: str  # "It cannot be held for ..."
    happened: str  # "It was held because it had ..."
    lasts: str  # "If ..., that will be in 5m."
    lull: str  # "With 2h of ... allowed"
    way_out: str = ""  # In a hold reason. By default the owner is told to raise the timeout.


class Kind(NamedTuple):
    name: str
    cause: str  # LowCPUCause of a stall by this rule.
    timeout: Setting
    limit: Setting | None
    published: Published
    words: Words
    default_for: str = "false"  # A ClassAd expression: the jobs that get the site's default.
    warns: bool = True  # Whether the owner gets a mail halfway to a hold.

    @property
    def settings(self) -> list[Setting]:
        return [self.timeout, self.limit] if self.limit else [self.timeout]

    def terms(self, timeout: float, limit: float | None) -> str:
        """For example: its GPUs are under 1% busy for 2h."""
        return f"{self.words.condition.format(limit=limit)} for {text.duration(timeout)}"


class Tracker:
    """Follows one run under one rule. The ledger tells it which time counted."""

    kind: ClassVar[Kind]
    rule = NO_RULE
    emptied = -math.inf  # When the window last lost what it held.

    def configure(self, rule: Rule, recent_seconds: float) -> None:
        """Change the rule, and keep what has been measured."""
        self.rule = rule

    def add(self, sample: Sample, seconds: float, surely_ran: float) -> None:
        """All of the sample's work counts for the job.

        Of the `seconds` that the sample covers, only the time in which the job `surely_ran`
        counts against it.
        """
        raise NotImplementedError

    def take_back(self, seconds: float) -> None:
        """Uncount some time, as the job turns out to have been suspended."""
        raise NotImplementedError

    def start_afresh(self, now: float) -> None:
        """Empty the window, so that a verdict needs a whole new one."""
        raise NotImplementedError

    def learn(self, slot: Slot, now: float) -> None:
        """Take up an answer of the startd's."""

    def wants_answer(self, now: float, answered: float) -> bool:
        """Whether the rule needs a newer answer from the startd than the one at `answered`."""
        return False

    @property
    def seconds_left(self) -> float | None:
        """Running time until the job is stalled if it does nothing more, if that can be told."""
        raise NotImplementedError

    @property
    def is_stalled(self) -> bool:
        return self.seconds_left == 0

    @property
    def is_under(self) -> bool:
        """Whether the job is under the rule's limit just now. Only such a job gets notice."""
        return self.seconds_left is not None

    def is_on_course(self, state: str) -> bool:
        """Whether people should be told when a job in this state will be stalled."""
        raise NotImplementedError

    @property
    def can_stall_busy_job(self) -> bool:
        """If so, the job's excuses are looked for even while it uses the CPU."""
        return self.rule.timeout > 0

    @property
    def problem(self) -> str:
        """What keeps the rule from holding the job."""
        return self.rule.problem

    def stall_in_words(self) -> str:
        """The opening of a hold reason."""
        raise NotImplementedError

    def saved(self) -> Any:
        """What the next monitor needs in order to `restore` the window, as JSON can hold it."""
        raise NotImplementedError

    def restore(self, saved: Any) -> None:
        raise NotImplementedError
