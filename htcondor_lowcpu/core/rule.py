"""What a job is judged by."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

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
    """One of a job's rules. With a timeout of 0, the job cannot break it.

    Every job has a CPU rule with a positive timeout and limit to be measured by, enforced or not.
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


NO_RULE = Rule(0, 0)
Rules = Mapping[str, Rule]  # By the name of each one's kind.


def disarmed(rules: Rules, problem: str = "") -> Rules:
    return {
        name: rule._replace(enforced=False, problem=problem or rule.problem)
        for name, rule in rules.items()
    }


def can_hold(rules: Rules) -> bool:
    return any(rule.enforced for rule in rules.values())
