"""Asking our own startd about its slots and their jobs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..core.sample import SLOT_NAME, Slot
from . import ads
from .config import Config, ToolError
from .gpus import OWNERS, NodeGpus
from .settings import Settings
from .snapshot import Hopeless, parse_ads, parse_snapshot

# A query for many slots costs the startd little more than one, but it does nothing else meanwhile.
SLOTS_PER_QUERY = 256
_HTCONDOR_PORT = 9618
_MATCHES_WORTH_A_SECOND = 1500


class Occupancy(NamedTuple):
    slot: str
    job_start: int  # 0 without a job.
    has_figures: bool
    is_dynamic: bool


class Size:
    """The most slots that a startd has had. It keeps the ads of those that have gone."""

    def __init__(self) -> None:
        self.slots = 1

    def note(self, slots: int) -> None:
        self.slots = max(self.slots, slots)

    @property
    def matches(self) -> int:
        """What each ad and each query costs the startd: every stored ad against every slot."""
        return self.slots**2

    @property
    def patience(self) -> float:
        """For how many seconds routine work may be put off, so that the startd has less of it."""
        return min(60, self.matches // _MATCHES_WORTH_A_SECOND)


def local_name(pid: int) -> str:
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            arguments = file.read().split(b"\0")
        return os.fsdecode(arguments[arguments.index(b"-local-name") + 1])
    except (OSError, ValueError, IndexError):
        return ""


def address_knob(config: Config) -> str:
    """A startd with a local name writes no address file, unless one is set under that name."""
    return ".".join(filter(None, [config.local_name, "STARTD_ADDRESS_FILE"]))


def address(config: Config) -> str:
    knob, found = address_knob(config), config.address
    if path := config.get(knob):
        try:
            with open(path, encoding="ascii", errors="replace") as file:
                found = file.readline().strip()
        except OSError as problem:
            raise ToolError(f"cannot read {knob} {path}: {problem.strerror}") from None
    if not found.startswith("<"):  # Given a name, the tool would ask the collector.
        raise ToolError(f"{knob} holds no address" if path else f"{knob} is not set")
    return found


class Startd:
    """Its methods raise ToolError when the startd does not answer."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._address = ""
        self.ports = {_HTCONDOR_PORT}  # On which HTCondor's daemons talk to each other.
        self._hopeless: dict[str, Hopeless] = {}
        self._settings: Settings | None = None

    def public_ads(self, attributes: Iterable[str]) -> list[ads.Ad]:
        return parse_ads(self._status("-long:new", "-attributes", ",".join(attributes)))

    def census(self) -> list[Occupancy]:
        found = [
            Occupancy(
                ads.string(ad, "Name").partition("@")[0],
                int(ads.number(ad, "JobStart") or 0),
                bool(ads.string(ad, "LowCPUState")),
                ads.string(ad, "SlotType") == "Dynamic",
            )
            for ad in self.public_ads(["Name", "JobStart", "LowCPUState", "SlotType"])
        ]
        return [occupancy for occupancy in found if SLOT_NAME.fullmatch(occupancy.slot)]

    def slots(self, names: Iterable[str], settings: Settings) -> dict[str, Slot]:
        """Those of the named slots that have a job. Only a snapshot has the job's whole ad."""
        constraint = f'regexp("^({"|".join(names)})@", Name) || {OWNERS}'
        output = self._status("-snapshot", "-long:new", "-const", constraint)
        if settings != self._settings:  # The endless expression may have been the site's.
            self._settings, self._hopeless = settings, {}
        return parse_snapshot(output, settings, self._hopeless)

    def gpus(self) -> NodeGpus:
        return NodeGpus(parse_ads(self._status("-snapshot", "-long:new", "-const", OWNERS)))

    def _status(self, *arguments: str) -> str:
        self._address = self._address or address(self._config)
        try:
            self.ports.update(map(int, re.findall(r":(\d+)[?>]", self._address)))
            return self._config.run("condor_status", "-direct", self._address, *arguments)
        except ToolError:
            self._address = ""
            raise
