"""What a job is judged by."""

from __future__ import annotations

from typing import NamedTuple

from .states import IDLE_GPU, SILENT

MIN_SAMPLES = 3  # No window is shorter than this many sample intervals.

# Whose values they are.
JOB, ACCESS_POINT, SITE, BOUND = "job", "access point", "site", "bound"
# Why a job is not held, whatever LOWCPU_ENFORCE says.
OPTED_OUT, EXEMPT, UNUSABLE, NO_DEFAULT = "opted out", "exempt", "unusable", "no default"


class Timing(NamedTuple):
    """In seconds. They are the same for all jobs on a node."""

    sample_interval: float = 10
    recent_window: float = 60


class Rule(NamedTuple):
    """Every job has a positive timeout and limit to be measured by, enforced or not."""

    timeout: float
    limit: float
    origin: str = SITE
    enforced: bool = False
    waiver: str = ""
    problem: str = ""  # What is wrong with an unusable value, or with the node's policy.
    limit_origin: str = ""  # If the limit is not from `origin`, as the job set only its timeout.
    io_limit: float = 0  # Bytes a second that excuse it. 0 if none do.
    output_timeout: float = 0  # The silence for which the job asks to be held. 0 if it does not.
    output_enforced: bool = False
    longest: float = 0  # The longest timeout that the site's bounds allow it. 0 if it has none.
    narrowed: str = ""  # What those bounds changed.
    allowed: float = 0  # The timeout that its owner has asked for since this run began.
    gpu: Rule | None = None  # Of a job with a GPU. With a timeout of 0, it is only recorded.

    def behind(self, cause: str) -> Rule:
        """The rule whose timeout and limit a stall with this cause has broken."""
        return self.gpu if self.gpu and cause == IDLE_GPU else self

    def binds(self, cause: str) -> bool:
        """Whether a stall with this cause is held."""
        return self.output_enforced if cause == SILENT else self.behind(cause).enforced

    def disarmed(self) -> Rule:
        gpu = self.gpu and self.gpu.disarmed()
        return self._replace(enforced=False, output_enforced=False, gpu=gpu)

    @property
    def gpu_timeout(self) -> float:
        return self.gpu.timeout if self.gpu else 0

    @property
    def shortest_timeout(self) -> float:
        return min(filter(None, (self.timeout, self.output_timeout, self.gpu_timeout)))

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

    @property
    def why_output_is_not_enforced(self) -> str:
        return "" if self.output_enforced else self.problem or "this node only records stalls"
