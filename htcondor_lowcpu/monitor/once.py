"""`monitor --once`: sample briefly, and print the attributes that each slot would get."""

from __future__ import annotations

import time

from ..condor import settings
from ..condor.attributes import ATTRIBUTES
from ..condor.config import Config
from ..condor.processes import find_startd
from ..condor.startd import Startd
from ..history.log import Log
from ..measure.network import Network
from ..measure.procfs import Procfs
from ..measure.sockets import Sockets
from ..publish import slot_ad
from .access import Access
from .node import Node
from .run import Run

_SECONDS = 2


class _Nobody:
    def publish(self, node: Node) -> None:
        """Only the last round is printed."""

    def run_ended(self, run: Run) -> None:
        """The running monitor writes the history."""


def show(config: Config) -> None:
    site, log = settings.load(config.get), Log()
    for problem in site.problems:
        log.problem(problem)
    pid, startd = find_startd(config), Startd(config)
    network, access = Network(Sockets(), Procfs(), startd.ports), Access(Procfs(), pid, log)
    node = Node(pid, startd, site, log, _Nobody(), network, access)
    node.round(time.monotonic())
    time.sleep(_SECONDS)
    node.round(time.monotonic())

    offset = time.time() - time.monotonic()
    print(slot_ad.heartbeat(time.time(), site.sample_interval), end="")
    for slot, view in sorted(node.views(offset).items()):
        print(slot_ad.for_slot(slot, {each.name: each.value(view) for each in ATTRIBUTES}), end="")
