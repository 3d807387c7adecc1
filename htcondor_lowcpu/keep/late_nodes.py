"""Asking a node itself, where the collector would hear of a coming hold too late.

Many releases of HTCondor ignore a cron job's request to update the collector. Their slot ads there
can be five minutes old, which is in time for a long timeout, but not for a short one.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from concurrent import futures
from typing import NamedTuple

from ..condor import ads
from ..condor.config import Config, ToolError
from ..condor.snapshot import parse_ads
from ..core.kinds import KINDS
from ..core.rule import CUT_OFF

_ASKING_SECONDS = 20
_SHORT_SECONDS = 660  # A longer timeout gives more than five minutes' notice.
_MOST_ABSENCES = 2  # The first answer can come before the monitor knows the job's rule.
_ANSWER_SECONDS, _WAITING_SECONDS, _AT_ONCE = 10, 2, 16
_FIRST_GOOD_PATCH = {(24, 0): 21, (24, 12): 21, (25, 0): 11}
_HAS_SHORT_TIMEOUT = " || ".join(
    f"({kind.published.enforced or 'true'} && {kind.published.timeout} < {_SHORT_SECONDS}) =?= true"
    for kind in KINDS
)
# Slots whose job has notice, a short timeout, or a rule that the ad does not show yet. A reconfig
# can enforce a rule, and so can the return of a job's access point.
WATCHED = f"""LowCPUHoldTime > 0 || LowCPUMode != "none" && JobStart > 0 && (
    LowCPURun =!= strcat(JobId, "@", JobStart) ||
    (LowCPUSampleTime < DaemonLastReconfigTime + 15) =?= true ||
    LowCPURuleProblem =?= "{CUT_OFF}" || {_HAS_SHORT_TIMEOUT})""".replace("\n", "")
ATTRIBUTES = ["MyAddress", "CondorVersion", "GlobalJobId", "JobStart", "DaemonLastReconfigTime"]


def is_late(condor_version: str) -> bool:
    version = ads.version(condor_version)
    if len(version) < 3 or not (23, 7) <= version < (25, 11):
        return False
    return version[2] < _FIRST_GOOD_PATCH.get((version[0], version[1]), math.inf)


class _Run(NamedTuple):
    """A run, under one configuration of its node."""

    name: str
    configured: str  # Only a collector's ad has this.

    @classmethod
    def of(cls, slot: ads.Ad) -> _Run:
        name = ads.literals(slot, ("GlobalJobId", "JobStart"))
        return cls(str(name), str(ads.literal(slot, "DaemonLastReconfigTime")))


class LateNodes:
    def __init__(
        self, config: Config, attributes: list[str], complain: Callable[[str], None]
    ) -> None:
        """`attributes` are those that the caller wants of each slot."""
        self._config, self._complain = config, complain
        self._attributes = ",".join({*attributes, *ATTRIBUTES})
        self._threads = futures.ThreadPoolExecutor(_AT_ONCE)
        # By address: the questions under way, each with the runs that it is about, and the answers.
        self._asking: dict[str, tuple[set[_Run], futures.Future[str]]] = {}
        self._answers: dict[str, list[ads.Ad]] = {}
        self._absences: Counter[_Run] = Counter()  # From the answers, as a run with a long timeout.
        self._asked = -math.inf

    def ask(self, slots: list[ads.Ad], now: float) -> None:
        """Of the collector's slots that are WATCHED. No node is waited for more than a moment."""
        if now - self._asked < _ASKING_SECONDS - 1:
            return
        listed = list(map(_Run.of, slots))
        self._absences = Counter({run: self._absences[run] for run in listed})
        runs: dict[str, set[_Run]] = {}
        for slot, run in zip(slots, listed):
            if is_late(ads.string(slot, "CondorVersion")) and self._absences[run] < _MOST_ABSENCES:
                runs.setdefault(ads.string(slot, "MyAddress"), set()).add(run)
        self._answers = {node: self._answers[node] for node in self._answers.keys() & runs.keys()}
        for node in runs.keys() - self._asking.keys():
            if node.startswith("<"):
                self._asking[node] = runs[node], self._threads.submit(self._status, node)
                self._asked = now
        futures.wait([future for _, future in self._asking.values()], _WAITING_SECONDS)

    def slots(self) -> list[ads.Ad]:
        """From each node's last answer."""
        for node, (runs, future) in list(self._asking.items()):
            if future.done():
                del self._asking[node]
                try:
                    self._answers[node] = parse_ads(future.result())
                    present = {_Run.of(slot).name for slot in self._answers[node]}
                    self._absences.update(run for run in runs if run.name not in present)
                except ToolError:
                    self._complain(
                        "a node did not answer, so a short timeout there may pass unseen"
                    )
        return [slot for answer in self._answers.values() for slot in answer]

    def _status(self, node: str) -> str:
        selection = "-attributes", self._attributes, "-const", WATCHED
        arguments = "-direct", node, "-long:new", *selection
        return self._config.run("condor_status", *arguments, seconds=_ANSWER_SECONDS)
