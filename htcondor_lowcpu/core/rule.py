"""What a job is judged by."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .states import IDLE, IDLE_GPU, SILENT

MIN_SAMPLES = 3  # No window is shorter than this many sample intervals.

# Whose values they are.
JOB, ACCESS_POINT, SITE, BOUND = "job", "access point", "site", "bound"
# Why a job is not held, whatever LOWCPU_ENFORCE says.
OPTED_OUT, EXEMPT, UNUSABLE, NO_DEFAULT = "opted out", "exempt", "unusable", "no default"
# Why HTCondor would evict a job and run it again, if the startd tried to hold it.
RESTARTS = PARALLEL, CUT_OFF = (
    "HTCondor would restart a parallel universe job instead",
    "while its access point is out of reach, HTCondor would restart it instead",
)


class Timing(NamedTuple):
    """In seconds. They are the same for all jobs on a node."""

    sample_interval: float = 10
    recent_window: float = 60


class Rule(NamedTuple):
    """A job's CPU rule, which carries its output rule and its GPU rule.

    Every job has a positive CPU timeout and limit to be measured by, enforced or not.
    """

    timeout: float
    limit: float
    origin: str = SITE
    enforced: bool = False
    waiver: str = ""
    problem: str = ""  # What is wrong with an unusable value, or with the node's policy.
    limit_origin: str = ""  # If the limit is not from `origin`, as the job set only its timeout.
    io_limit: float = 0  # Bytes a second that excuse it. 0 if none do.
    longest: float = 0  # The longest timeout that the site's bounds allow it. 0 if it has none.
    narrowed: str = ""  # What those bounds changed.
    allowed: float = 0  # The timeout that its owner has asked for with `allow`.
    output: Rule | None = None  # Of a job that asks to be held when its output stops.
    gpu: Rule | None = None  # Of a job with a GPU. With a timeout of 0, it is only recorded.

    def behind(self, cause: str) -> Rule:
        """The rule that a stall with this cause has broken."""
        return {SILENT: self.output, IDLE_GPU: self.gpu}.get(cause, self) or _ABSENT

    def binds(self, cause: str) -> bool:
        """Whether a stall with this cause is held."""
        return self.behind(cause).enforced

    def with_each(self, change: Callable[[Rule, str], Rule]) -> Rule:
        """Change all of the job's rules. `change` is also given the cause that each stands for."""
        return change(self, IDLE)._replace(
            output=self.output and change(self.output, SILENT),
            gpu=self.gpu and change(self.gpu, IDLE_GPU),
        )

    def disarmed(self, problem: str = "") -> Rule:
        return self.with_each(
            lambda rule, _: rule._replace(enforced=False, problem=problem or rule.problem)
        )

    @property
    def can_hold(self) -> bool:
        return self != self.disarmed()

    @property
    def output_timeout(self) -> float:
        return self.behind(SILENT).timeout

    @property
    def shortest_timeout(self) -> float:
        return min(rule.timeout for rule in (self, self.output, self.gpu) if rule and rule.timeout)

    @property
    def whose(self) -> str:
        owners = {JOB: "job's own limit", ACCESS_POINT: "access point default", BOUND: "site bound"}
        return owners.get(self.limit_origin or self.origin, "site default")

    @property
    def why_not_enforced(self) -> str:
        return {
            OPTED_OUT: "it opted out",
            EXEMPT: "the site exempts it",
            NO_DEFAULT: "the site has no default",
        }.get(self.waiver, self.problem or "this node only records such jobs")


_ABSENT = Rule(0, 0)


def output_rule(timeout: float, enforced: bool = False, problem: str = "") -> Rule | None:
    """Only a job can ask for it, and it has neither a limit nor a bound."""
    return Rule(timeout, 0, JOB, enforced, problem=problem) if timeout else None
