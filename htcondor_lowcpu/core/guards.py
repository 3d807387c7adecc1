"""The one table that turns facts into a verdict. A job is stalled only if no other row fits."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .. import text
from . import evidence
from .sample import Sample
from .states import (
    EXCUSED,
    IDLE,
    IO,
    LOW,
    NEW,
    SHARED_IO,
    SLOW_FILES,
    STAGING,
    STALLED,
    STARVED,
    SUSPENDED,
    UNCOUNTED,
    UNKNOWN,
    WORKING,
)

FIRST_SAMPLE = "it has only just started"


class Facts(NamedTuple):
    """All that a guard may look at."""

    sample: Sample  # The latest.
    by_cpu: str  # The state by CPU use alone: Unknown, Starved, Stalled, Low or Working.
    new: bool = False  # The startd has not been asked about it yet, and need not have been.
    unanswered: bool = False  # The startd's answer is needed, and has not come.
    suspended: bool = False
    is_vm: bool = False
    further_stall: str = ""  # The cause, if it has broken a rule other than the CPU rule.
    # These are worked out only for a quiet job.
    io: str = ""  # The kind of I/O that it has enough of.
    service: str = ""  # The name of a busy process on the node that it waits for.
    gpu_busy: bool = False
    gpu_unknown: str = ""  # Why its GPUs have no figures.
    in_outage: str = ""  # How the outage that has caught it shows: "stuck at once".
    htcondor_sees: float = 0.0  # Percent of a core, if that contradicts our own count.
    doubted: bool = False  # Lately it was given credit for work that could not be counted.
    thorough: bool = False  # It has had the thorough sample that a verdict needs.
    confirmed: bool = False  # The startd has just said that it is not suspended.
    put_off: bool = False  # The question about that waits for others, to spare the startd.


class Guard(NamedTuple):
    fits: Callable[[Facts], object]
    state: str
    cause: str | Callable[[Facts], str] = ""  # LowCPUCause.
    why: str | Callable[[Facts], str] = ""
    empties: bool = False  # A stall by the CPU rule will need a whole new window.
    excuses_all: bool = False  # So will a stall by any other rule.

    def verdict(self, facts: Facts) -> tuple[str, str, str]:
        """The state, its cause, and why."""
        cause = self.cause if isinstance(self.cause, str) else self.cause(facts)
        return self.state, cause, self.why if isinstance(self.why, str) else self.why(facts)


def _processes(facts: Facts) -> str:
    """This stands until the stall has been diagnosed."""
    return evidence.summary(facts.sample.processes or ())


# fmt: off
GUARDS = (
    Guard(lambda f: f.suspended, SUSPENDED),
    Guard(lambda f: f.is_vm, UNKNOWN, "virtual-machine",
          "a virtual machine runs outside the job's processes"),
    Guard(lambda f: f.sample.problem, UNKNOWN, "unmeasurable", lambda f: f.sample.problem),
    Guard(lambda f: not f.sample.running, STAGING),
    Guard(lambda f: f.by_cpu == UNKNOWN or f.new, UNKNOWN, NEW, FIRST_SAMPLE),
    Guard(lambda f: f.unanswered, UNKNOWN, "no-answer", "the startd has not answered"),

    Guard(lambda f: f.sample.look.says_it_waits, EXCUSED, "waits",
          "it says that it waits on purpose", empties=True, excuses_all=True),
    Guard(lambda f: f.sample.has_login, EXCUSED, "login",
          "someone is in it with condor_ssh_to_job", empties=True, excuses_all=True),
    Guard(lambda f: f.in_outage, EXCUSED, "outage",
          lambda f: f"several owners' jobs on this node are {f.in_outage}, "
                    "so the fault may be the site's",
          empties=True),
    Guard(lambda f: f.further_stall, STALLED, lambda f: f.further_stall, _processes),

    Guard(lambda f: f.gpu_busy, EXCUSED, "gpu", "its GPU is busy", empties=True),
    Guard(lambda f: f.by_cpu == WORKING, WORKING),

    Guard(lambda f: f.gpu_unknown, UNKNOWN, "no-gpu-figures",
          lambda f: f"it uses little CPU, and {f.gpu_unknown}", empties=True),
    Guard(lambda f: f.htcondor_sees, UNKNOWN, "unseen-work",
          lambda f: f"HTCondor sees {text.percent(f.htcondor_sees)} of a core in use",
          empties=True),
    Guard(lambda f: f.io == IO, EXCUSED, IO,
          "it moves data over the network or in files"),
    Guard(lambda f: f.service, EXCUSED, "local-service",
          lambda f: f"it waits for {f.service}, which is busy on this node"),
    Guard(lambda f: f.io == SHARED_IO, EXCUSED, SHARED_IO,
          "some of this node's network traffic may be its own"),
    Guard(lambda f: f.io == SLOW_FILES, EXCUSED, SLOW_FILES,
          "it waits for a file system that is slow, but answers"),
    Guard(lambda f: f.io == UNCOUNTED, UNKNOWN, UNCOUNTED,
          "its file I/O cannot be read"),
    Guard(lambda f: f.by_cpu == STARVED and f.doubted, UNKNOWN, UNCOUNTED,
          "some work that may be its own cannot be counted"),
    Guard(lambda f: f.by_cpu == STARVED, STARVED),
    Guard(lambda f: f.by_cpu == LOW or not f.thorough, LOW),
    Guard(lambda f: not f.confirmed and f.put_off, LOW),
    Guard(lambda f: not f.confirmed, UNKNOWN, "no-answer",
          "it looks stalled, but the startd has not answered"),

    Guard(lambda f: True, STALLED, IDLE, _processes),
)
# fmt: on


def first_that_fits(facts: Facts) -> Guard:
    return next(guard for guard in GUARDS if guard.fits(facts))
