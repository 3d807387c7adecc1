"""The schedd cron job that runs the keeper. The schedd takes any output for attributes."""

from __future__ import annotations

import argparse
import os
import signal
import time
from collections.abc import Callable
from concurrent import futures

from ..condor import ads, settings
from ..condor.config import Config
from ..history.log import Log
from .keeper import Keeper
from .queries import Queries
from .store import Store

ROUND_SECONDS = 10
_LIFE_SECONDS = 3600  # The schedd then starts it anew, which also takes up an upgrade.
_WATCHDOG_SECONDS = 300  # The schedd never replaces a cron job that hangs.
_CONFIG = Config("SCHEDD", in_process=True)


def main() -> int:
    purpose = "The schedd runs this, to keep the output of jobs that are about to be held."
    argparse.ArgumentParser(description=purpose).parse_args()
    log = Log(_CONFIG.get("LOWCPU_LOG") or "")

    def complain(problem: str) -> None:
        log.problem(f"kept output: {problem}")

    store, parent, keeper = Store.of(_CONFIG), os.getppid(), None
    end = time.monotonic() + _LIFE_SECONDS
    while os.getppid() == parent and os.path.exists(__file__):
        if time.monotonic() > end and not (keeper and keeper.fetching):
            break
        signal.alarm(_WATCHDOG_SECONDS)
        next_round = time.monotonic() + ROUND_SECONDS
        try:
            wanted = _is_wanted(complain)
            if wanted or store.path.exists():
                store.touch()
                keeper = keeper or _new_keeper(store, complain)
                keeper.round(time.time(), wanted)
                _fetch_until(keeper, next_round)
        except Exception as problem:  # The bindings raise many types.
            complain(f"{type(problem).__name__}: {problem}")
        time.sleep(max(0.0, next_round - time.monotonic()))
    return 0


def _is_wanted(complain: Callable[[str], None]) -> bool:
    """Only this knob is loaded. The monitor and `check` report mistakes in the others."""
    ads.htcondor().reload_config()
    knobs = settings.load({"LOWCPU_KEEP_OUTPUT": _CONFIG.get("LOWCPU_KEEP_OUTPUT")}.get)
    for mistake in knobs.problems:
        complain(mistake)
    return knobs.keep_output


def _new_keeper(store: Store, complain: Callable[[str], None]) -> Keeper:
    """The schedd forks a worker for each fetch. With none free, it would itself wait for the node.

    So a quarter of its workers are left to others.
    """
    allowed = _CONFIG.get("SCHEDD_QUERY_WORKERS") or ""
    workers = max(1, min(32, int(allowed) if allowed.isdecimal() else 8) * 3 // 4)
    config = _CONFIG._replace(bin_directory=_CONFIG.get("BIN") or "")
    tool = os.path.join(config.bin_directory, "condor_tail")
    return Keeper(store, Queries(config, complain), tool, workers, complain)


def _fetch_until(keeper: Keeper, deadline: float) -> None:
    while True:
        keeper.collect()
        keeper.start_fetches(time.time())
        left = deadline - time.monotonic()
        if left <= 0 or not keeper.fetching:
            return
        running = [future for _, future in keeper.fetching.values()]
        futures.wait(running, left, futures.FIRST_COMPLETED)
