"""Where the report's histories come from: files, this node, or the nodes of a pool."""

from __future__ import annotations

import contextlib
import os
import time

from ... import text
from ...condor import ads, figures, startd
from ...condor.config import Config, ToolError
from ...core.kinds import kind_of
from ...core.kinds.cpu import CPU
from ...core.states import STALLED
from ...history import rotating
from ...history.reader import HistoryError, read_records
from ...history.runs import Runs
from ...history.writer import OLD_FILES
from .. import daemons, terminal
from ..errors import CommandError
from . import fetch, wording
from .accounts import hours
from .summary import Report, Selection, Totals


def add_pool(totals: Totals, pool: str | None, constraint: str | None) -> Report:
    """Add the histories of a pool's nodes to `totals`. Returns what became of each node."""
    startds, others = _nodes(pool, constraint)
    nodes: Report = {"read": [], "failed": [], "without_history": [], "without_monitor": others}
    with terminal.Progress() as progress:
        progress.show(f"Fetching from {text.count(len(startds), 'node')}", at_once=True)
        for done, node in enumerate(fetch.histories(pool, startds, totals.earliest), 1):
            totals.add(Runs(node.records(terminal.warn)))
            if node.problem:
                nodes["failed"].append({"machine": node.machine, "problem": node.problem})
            else:
                nodes["read" if node.files else "without_history"].append(node.machine)
            progress.show(f"Fetching: {done:,} of {len(startds):,} nodes done", at_once=True)
    nodes = {kind: sorted(names, key=str) for kind, names in nodes.items()}
    for sentence in wording.failures(nodes):
        terminal.warn(sentence)
    if len(nodes["failed"]) == len(startds) and not totals.report()["records"]:
        raise CommandError("no node's history could be fetched")
    return nodes


def stalled_now(pool: str | None, nodes: Report | None, selection: Selection) -> Report | None:
    """The running jobs that are stalled, on the `nodes` or on this one. None with no answer."""
    where = f'LowCPUState == "{STALLED}"'
    try:
        asked = pool if nodes else startd.address(Config())
        found = daemons.query_collector(asked, "Startd", where, figures.PROJECTION)
    except (CommandError, ToolError) as problem:
        terminal.warn(f"running jobs are left out: {problem}")
        return None
    failed = [node["machine"] for node in nodes["failed"]] if nodes else []
    machines = nodes and {*nodes["read"], *nodes["without_history"], *failed}
    jobs, core_seconds, now = 0, 0.0, time.time()
    for slot in map(figures.figures_of, found):
        is_chosen = selection.job in (None, slot.job) and selection.owner in (None, slot.owner)
        if slot.state == STALLED and is_chosen and (not machines or slot.machine in machines):
            jobs += 1
            if kind_of(slot.cause) is CPU:  # As in the history, a stall includes its timeout.
                seconds = max(0, now - (slot.since or now)) + (slot.rule(CPU).timeout or 0)
                core_seconds += slot.cores * seconds
    return {"jobs": jobs, "core_hours": hours(core_seconds)}


def _nodes(pool: str | None, constraint: str | None) -> tuple[dict[str, list[str]], list[str]]:
    """A slot's name for each startd, by machine; and the machines that have no monitor.

    Nodes are fetched from by name, because only then does the collector's administrator have
    access to every node. By address, each node would have to allow that user itself.
    """
    where = daemons.constraint(constraint) if constraint is not None else ""
    names = ["Machine", "MyAddress", "Name", "LowCPUMode"]
    slots = daemons.query_collector(pool, "Startd", "DynamicSlot =!= true", names)
    chosen = daemons.query_collector(pool, "Startd", where, names[:1]) if where else slots
    machines = {ads.string(slot, "Machine") for slot in chosen}
    startds: dict[str, dict[str, str]] = {}
    for machine, address, name, mode in ([ads.string(ad, n) for n in names] for ad in slots):
        if mode and machine in machines:
            startds.setdefault(machine, {})[address] = name
    if not startds:
        whose = f"no node that matches {constraint:.200}" if where else "no node of the pool"
        raise CommandError(f"{whose} has the monitor" if machines else f"there is {whose}")
    found = {machine: list(each.values()) for machine, each in sorted(startds.items())}
    return found, list(machines - set(found))


def add_files(totals: Totals, paths: list[str]) -> None:
    """Add the histories at `paths` to `totals`. With no paths, add this node's own."""
    paths = paths or _own_history()
    regular = "-" not in paths and all(map(os.path.isfile, paths))
    size = sum(map(os.path.getsize, paths)) if regular else 0

    def show(done: int) -> None:
        part = f"{min(done / size, 1):.0%}" if size else f"{runs.records:,} records"
        progress.show(f"Reading: {part}")

    runs = Runs(read_records(paths, terminal.warn, show))
    with terminal.Progress() as progress:
        try:
            totals.add(runs)
        except HistoryError as problem:
            raise CommandError(str(problem)) from None


def _own_history() -> list[str]:
    fix = "Name the history files, give -pool, or run this on an execute node that has the monitor."
    try:
        path = Config().get("LOWCPU_HISTORY")
    except ToolError as problem:
        raise CommandError(f"cannot look up LOWCPU_HISTORY: {problem}. {fix}") from None
    if not path:
        raise CommandError(f"LOWCPU_HISTORY is not set on this machine. {fix}")
    found = []
    for name in rotating.names(path, OLD_FILES):
        with contextlib.suppress(FileNotFoundError):
            os.stat(name)  # Unlike os.path.exists, it tells "forbidden" from "absent".
            found.append(name)
    if not found:
        raise CommandError(
            f"{path} does not exist, so no run has ended here under the monitor. "
            "If one should have, try condor_lowcpu check."
        )
    return found
