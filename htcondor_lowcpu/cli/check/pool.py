"""check -pool: what the collector's ads show of every node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ... import text
from ...condor import ads, figures
from ...condor.figures import ABSENT, ALIVE, SILENT, STARTING, UNSUPPORTED
from .. import daemons
from ..errors import CommandError
from .finding import ERROR, FINE, WARNING, Finding

_RUNNING, _STOPPED, _OFF, _UNNEEDED = "running", "stopped", "off", "unneeded"  # A node's helper.
_HELPER_START = "LOWCPU_INSPECTOR_StartTime"  # A master has one for each daemon. 0 means stopped.
_SETTINGS = ("LowCPUVersion", "LowCPUMode", "LowCPUSiteRule")
_MOST_NAMES = 20
_ON_THE_NODE = "Run condor_lowcpu check on such a node."

# For each condition: its level, what is said of its nodes, and the fix.
_MONITORS = {
    ABSENT: (ERROR, "There is no monitor on", "Install the package, and run condor_reconfig."),
    SILENT: (ERROR, "The monitor is silent on", _ON_THE_NODE),
    STARTING: (WARNING, "The monitor has not published yet on", "Ask again in a minute."),
    UNSUPPORTED: (FINE, "The monitor needs Linux, and so cannot run on", ""),
    ALIVE: (FINE, "The monitor is publishing on", ""),
}
_HELPERS = {
    _STOPPED: (WARNING, "The helper has stopped on", _ON_THE_NODE),
    _OFF: (WARNING, "There is no helper on", "File I/O spares no job there. See LOWCPU_INSPECT."),
    None: (WARNING, "No master's ad tells whether the helper runs on", _ON_THE_NODE),
    _UNNEEDED: (FINE, "HTCondor runs without root, and so needs no helper, on", ""),
    _RUNNING: (FINE, "The helper is running on", ""),
}
# The fields of Node that should be the same everywhere, and what they are called.
_COMPARED = {"release": "release", "mode": "value of LOWCPU_ENFORCE", "rule": "default rule"}


class Node(NamedTuple):
    """These names are also the fields of the JSON output. None means unknown."""

    machine: str
    monitor: str
    outage: bool
    helper: str | None
    release: str | None
    mode: str | None
    rule: str | None


def nodes(pool: str) -> list[Node]:
    """One for each startd. Dynamic slots only repeat what their parent says of its node."""
    projection = [*figures.PROJECTION, *_SETTINGS, "MyAddress"]
    slots = daemons.query_collector(pool, "Startd", "DynamicSlot =!= true", projection)
    if not slots:
        raise CommandError(f"the collector {pool} knows no execute node")
    masters = defaultdict(list)
    for ad in daemons.query_collector(
        pool, "Master", "true", ["Machine", "RealUid", _HELPER_START]
    ):
        masters[ads.string(ad, "Machine")].append(ad)

    newest: dict[tuple[str, str], ads.Ad] = {}
    for slot in sorted(slots, key=lambda slot: ads.number(slot, "MyCurrentTime") or 0):
        newest[ads.string(slot, "Machine"), ads.string(slot, "MyAddress")] = slot
    return [_node(newest[startd], masters[startd[0]]) for startd in sorted(newest)]


def _node(slot: ads.Ad, masters: list[ads.Ad]) -> Node:
    found = figures.figures_of(slot)
    release, mode, rule = (ads.string(slot, name) or None for name in _SETTINGS)
    monitor = found.monitor if found.supported else UNSUPPORTED
    helper = _helper(masters)
    return Node(found.machine, monitor, found.outage, helper, release, mode and mode.lower(), rule)


def _helper(masters: list[ads.Ad]) -> str | None:
    starts = [ads.number(master, _HELPER_START) for master in masters]
    users = {ads.number(master, "RealUid") for master in masters} - {None}
    if any(starts):
        return _RUNNING
    if 0 in starts:
        return _STOPPED
    if not users:
        return None
    return _OFF if 0 in users else _UNNEEDED


def findings(everyone: list[Node]) -> Iterator[Finding]:
    """A node without a live monitor is named for that alone, as the rest of its ad may be stale."""
    alive = [node for node in everyone if node.monitor == ALIVE]
    if stuck := [node for node in alive if node.outage]:
        message = f"Several owners' jobs are stuck at once on {_named(stuck)}."
        yield Finding(ERROR, "outage", message, _ON_THE_NODE)
    for condition, (level, words, fix) in _MONITORS.items():
        if those := [node for node in everyone if node.monitor == condition]:
            yield Finding(level, "monitor", f"{words} {_named(those, level)}.", fix)
    for helper, (level, words, fix) in _HELPERS.items():
        if those := [node for node in alive if node.helper == helper]:
            yield Finding(level, "inspector", f"{words} {_named(those, level)}.", fix)
    for field, name in _COMPARED.items():
        yield from _differences(alive, field, name)


def _differences(alive: list[Node], field: str, name: str) -> Iterator[Finding]:
    """The commonest value is taken for the intended one."""
    by_value: dict[str | None, list[Node]] = defaultdict(list)
    for node in alive:
        by_value[getattr(node, field)].append(node)
    by_value.pop(None, None)  # These monitors have not read their configuration yet.
    ranked = sorted(by_value.items(), key=lambda item: (-len(item[1]), item[0]))
    for rank, (value, those) in enumerate(ranked):
        if rank:
            message = f"The {name} differs on {_named(those)}. There it is: {value}."
            yield Finding(WARNING, field, message)
        else:
            yield Finding(FINE, field, f"The {name} on {_named(those, FINE)} is: {value}.")


def _named(those: list[Node], level: str = WARNING) -> str:
    """Nodes that are fine are only counted."""
    machines = sorted({node.machine for node in those})
    counted = text.count(len(machines), "node")
    return counted if level == FINE else f"{counted}: {text.some(machines, _MOST_NAMES)}"
