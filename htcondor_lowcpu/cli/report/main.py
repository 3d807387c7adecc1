"""condor_lowcpu report: summarise run histories."""

from __future__ import annotations

import argparse
import contextlib
import datetime
import json
import math
import os
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ... import quantities, text
from ...condor import ads
from ...condor.config import Config, ToolError
from ...condor.settings import Settings
from ...history.ladder import LIMITS, WINDOWS
from ...history.reader import HistoryError, read_records
from ...history.runs import Runs
from ...history.writer import OLD_FILES
from .. import daemons, terminal
from ..errors import FOUND, OK, CommandError
from . import fetch, page, plain, wording
from .summary import Report, Totals


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, defaults = parser.add_argument, Settings()
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="run histories, plain or gzipped; - is standard input (default: this node's)",
    )
    add("--html", "-html", metavar="PAGE", help="also write one self-contained page with charts")
    add(
        *("--since", "-since"),
        type=_moment,
        default=0,
        metavar="WHEN",
        help="only runs that ended since then: 7d, 12h, or a date such as 2025-03-01",
    )
    add("--until", "-until", type=_moment, default=math.inf, metavar="WHEN", help="and before then")
    daemons.add_pool_argument(parser)
    add(
        *("--constraint", "-constraint"),
        metavar="EXPR",
        help="fetch the histories of the nodes with a slot that matches; -pool alone takes all",
    )
    add(
        *("--timeout", "-timeout"),
        type=_one_of(WINDOWS, quantities.seconds, text.duration),
        default=defaults.default_timeout,
        metavar="T",
        help="the timeout of the rule to show in detail (default: 30m)",
    )
    add(
        *("--limit", "-limit"),
        type=_one_of(LIMITS, quantities.percent, "{:g}".format),
        default=defaults.default_limit,
        metavar="L",
        help="its limit, in percent of one core (default: 1)",
    )
    add(
        *("--all-runs", "-all-runs"),
        action="store_true",
        help="try the rules also on runs that are exempt, opted out or have their own rule",
    )
    add("--top", "-top", type=_rows, default=10, metavar="N", help="rows in a list (default: 10)")


def run(options: argparse.Namespace) -> int:
    of_pool = options.pool is not None or options.constraint is not None
    if of_pool and options.files:
        raise CommandError("-pool and -constraint fetch histories from nodes, so give no FILE")
    if options.until <= options.since:
        raise CommandError("--until must be later than --since, as in --since 14d --until 7d")
    if options.html:
        _check_page(options.html)
    rule = options.timeout, options.limit
    totals = Totals(*rule, options.top, options.since, options.all_runs, options.until)
    nodes = _gather(options, totals) if of_pool else None
    if not of_pool:
        _read(options.files or _own_history(), totals)
    report = {**totals.report(), "nodes": nodes}
    if report["duplicate_records"]:
        terminal.warn(f"left out {text.count(report['duplicate_records'], 'repeated record')}")
    if options.html:
        try:
            _write_page(options.html, page.render(report, options.top))
        except OSError as problem:
            raise CommandError(f"cannot write {options.html}: {problem.strerror}") from None
    print(json.dumps(report, indent=2) if options.json else plain.render(report, options.top))
    return FOUND if nodes and nodes["failed"] else OK


def _gather(options: argparse.Namespace, totals: Totals) -> Report:
    """Add the histories of a pool's nodes to `totals`. Returns what became of each node."""
    startds, others = _nodes(options.pool, options.constraint)
    nodes: Report = {"read": [], "failed": [], "without_history": [], "without_monitor": others}
    with terminal.Progress() as progress:
        progress.show(f"Fetching from {text.count(len(startds), 'node')}", at_once=True)
        try:
            for done, node in enumerate(fetch.histories(options.pool, startds, options.since), 1):
                totals.add(Runs(node.records(terminal.warn)))
                if node.problem:
                    nodes["failed"].append({"machine": node.machine, "problem": node.problem})
                else:
                    nodes["read" if node.files else "without_history"].append(node.machine)
                progress.show(f"Fetching: {done:,} of {len(startds):,} nodes done", at_once=True)
        except ToolError as problem:
            raise CommandError(f"{problem}. -pool needs HTCondor's tools on the PATH") from None
    nodes = {kind: sorted(names, key=str) for kind, names in nodes.items()}
    for sentence in wording.gaps({"nodes": {"failed": nodes["failed"]}}):
        terminal.warn(sentence)
    if len(nodes["failed"]) == len(startds) and not totals.report()["records"]:
        raise CommandError("no node's history could be fetched")
    return nodes


def _nodes(pool: str | None, constraint: str | None) -> tuple[dict[str, list[str]], list[str]]:
    """A slot's name for each startd, by machine; and the machines that have no monitor.

    Unlike an address, a name lets the collector's administrator into every node.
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


def _read(paths: list[str], totals: Totals) -> None:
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
    # Newest first: a rotation meanwhile then shows a file twice, and does not hide one.
    names = [path, *(f"{path}.{age}" for age in range(1, OLD_FILES + 1))]
    found = []
    for name in names:
        with contextlib.suppress(FileNotFoundError):
            os.stat(name)  # Unlike os.path.exists, it tells "forbidden" from "absent".
            found.append(name)
    if not found:
        raise CommandError(
            f"{path} does not exist, so no run has ended here under the monitor. "
            "If one should have, try condor_lowcpu check."
        )
    return found


def _check_page(path: str) -> None:
    """Before the long read. `--html *.jsonl` must not cost anyone a history."""
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise CommandError(f"cannot write {path}: its directory does not exist")
    if os.path.isfile(path):
        with open(path, "rb") as file:
            beginning = file.read(100).strip()
        if beginning and not beginning.startswith(b"<"):
            raise CommandError(
                f"--html would overwrite {path}, which is not a web page. "
                "Give it the page to write: --html report.html"
            )


def _write_page(path: str, html: str) -> None:
    """The previous page stays until the new one is whole."""
    if os.path.exists(path) and not os.path.isfile(path):  # Such as /dev/stdout.
        Path(path).write_text(html, "utf-8")
        return
    target = Path(path).resolve()
    draft = target.with_name(f".lowcpu-{os.urandom(8).hex()}")
    try:
        draft.write_text(html, "utf-8")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _one_of(
    choices: Sequence[float], parse: Callable[[object], float], show: Callable[[float], str]
) -> Callable[[str], float]:
    def choose(given: str) -> float:
        try:
            return choices[choices.index(parse(given))]
        except ValueError:
            known = ", ".join(map(show, choices))
            raise argparse.ArgumentTypeError(
                f"histories have only {known}, not {given!r}"
            ) from None

    return choose


def _moment(given: str) -> float:
    with contextlib.suppress(ValueError):
        if not given.isdigit():  # That could be a Unix time, a date or a number of days.
            return time.time() - quantities.seconds(given, math.inf)
    with contextlib.suppress(ValueError):
        if "-" in given:
            moment = datetime.datetime.fromisoformat(given)
            return moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).timestamp()
    raise argparse.ArgumentTypeError(
        f"{given!r} is neither a time such as 7d nor a date such as 2025-03-01"
    )


def _rows(given: str) -> int:
    if not given.isdecimal() or int(given) < 1:
        raise argparse.ArgumentTypeError(f"{given!r} is not a whole number from 1")
    return int(given)
