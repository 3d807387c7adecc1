"""The access point's daemon. condor_master starts it, and it runs the keeper and the mailer."""

from __future__ import annotations

import argparse
import os
import pwd
import signal
import sys
import time
from concurrent import futures
from pathlib import Path

from ..condor import ads, settings
from ..condor.config import Config
from ..history.log import Log
from ..lifetime import Watchdog, installed_version
from .keeper import Keeper
from .mail import MailRuns
from .queries import Queries
from .store import ABSENT_SECONDS, Store

ROUND_SECONDS = 10
_LIFE_SECONDS = 3600  # The bindings leak memory, so the program then starts itself anew.
_CONFIG = Config("SCHEDD", in_process=True)


def main() -> int:
    purpose = "condor_master runs this, to keep the output of jobs that are about to be held."
    parser = argparse.ArgumentParser(description=purpose)
    parser.add_argument("--master", required=True, metavar="IDS", help="the knob CONDOR_IDS")
    ids = parser.parse_args().master
    if os.getuid() == 0:
        _give_up_root(os.environ.get("CONDOR_IDS") or ids)
    os.environ.pop("CONDOR_PRIVATE_INHERIT", None)  # The daemons' keys, which no mailer may have.
    Daemon().run()
    return 0


def _give_up_root(ids: str) -> None:
    user, group = map(int, ids.split(".")) if ids else pwd.getpwnam("condor")[2:4]
    os.setgroups([group])
    os.setgid(group)
    os.setuid(user)


class Daemon:
    def __init__(self) -> None:
        self._watchdog, self._log = Watchdog(), Log()
        self._mail = MailRuns(self._log)
        self._keeper: Keeper | None = None
        self._must_configure, self._is_wanted = True, False
        signal.signal(signal.SIGHUP, self._on_reconfig)
        for shutdown in (signal.SIGTERM, signal.SIGQUIT):  # The master then ends our children.
            signal.signal(shutdown, lambda *_: os._exit(0))
        signal.pthread_sigmask(signal.SIG_SETMASK, [])

    def _on_reconfig(self, *_: object) -> None:
        self._must_configure = True

    def run(self) -> None:
        master, installed, began = os.getppid(), installed_version(), time.monotonic()
        while os.getppid() == master and installed_version() == installed:
            self._stay_alive()
            next_round = time.monotonic() + ROUND_SECONDS
            is_busy = self._mail.is_running or (self._keeper and self._keeper.fetching)
            if time.monotonic() - began > _LIFE_SECONDS and not is_busy:
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
                os.execv(sys.argv[0], sys.argv)
            try:
                self._round(next_round)
            except Exception as problem:  # The bindings raise many types.
                self._complain(f"{type(problem).__name__}: {problem}")
            time.sleep(max(0.0, next_round - time.monotonic()))
        os._exit(0)  # Fetches under way are not waited for.

    def _stay_alive(self) -> None:
        self._watchdog.allow(ABSENT_SECONDS)

    def _complain(self, problem: str) -> None:
        self._log.problem(f"kept output: {problem}")

    def _round(self, deadline: float) -> None:
        if self._must_configure:
            self._configure()
        store, self._mail.is_paused = Store.of(_CONFIG), not _master_runs_a_schedd()
        if self._keeper and (self._mail.is_paused or self._keeper.store.path != store.path):
            self._leave_store()
        if self._mail.is_paused or not (self._is_wanted or store.path.exists()):
            return
        keeper = self._keeper = self._keeper or self._new_keeper(store)
        try:
            store.touch()
        except FileNotFoundError:  # The lock went with the store. The next round takes a new one.
            self._leave_store()
            raise
        keeper.round(time.time(), self._is_wanted)
        self._stay_alive()
        while True:
            keeper.collect()
            keeper.start_fetches(time.time())
            left = deadline - time.monotonic()
            if left <= 0 or not keeper.fetching:
                return
            running = [future for _, future in keeper.fetching.values()]
            futures.wait(running, left, futures.FIRST_COMPLETED)

    def _leave_store(self) -> None:
        keeper, self._keeper = self._keeper, None
        if keeper:
            keeper.close()

    def _configure(self) -> None:
        """The monitor and `check` report mistakes in the knobs that are not read here."""
        self._must_configure = False
        ads.htcondor().reload_config()
        self._log.path = _CONFIG.get("LOWCPU_LOG") or ""
        knobs = settings.load({"LOWCPU_KEEP_OUTPUT": _CONFIG.get("LOWCPU_KEEP_OUTPUT")}.get)
        for mistake in knobs.problems:
            self._complain(mistake)
        self._is_wanted = knobs.keep_output
        self._mail.configure(_CONFIG)

    def _new_keeper(self, store: Store) -> Keeper:
        """The schedd forks a worker for each fetch. With none free, it would itself wait for the
        node. So a quarter of its workers are left to others.
        """
        if _schedd_runs_a_keeper():
            raise BlockingIOError("waiting for the keeper of release 1.2.0 to end")
        allowed = _CONFIG.get("SCHEDD_QUERY_WORKERS") or ""
        workers = max(1, min(32, int(allowed) if allowed.isdecimal() else 8) * 3 // 4)
        config = _CONFIG._replace(bin_directory=_CONFIG.get("BIN") or "")
        tool = os.path.join(config.bin_directory, "condor_tail")
        queries = Queries(config, self._complain, self._stay_alive)
        return Keeper(store, queries, tool, workers, self._complain)


def _master_runs_a_schedd() -> bool:
    """Of two machines that share a SPOOL for high availability, only one does at a time."""
    try:
        children = Path(f"/proc/{os.getppid()}/task/{os.getppid()}/children").read_text().split()
        return any(Path(f"/proc/{pid}/comm").read_text() == "condor_schedd\n" for pid in children)
    except OSError:  # As when /proc hides root's processes.
        return True


def _schedd_runs_a_keeper() -> bool:
    """Release 1.2.0 ran this program without arguments, and took no lock on the store."""
    import psutil

    return any(
        (process.info["cmdline"] or [])[-1:] == sys.argv[:1]
        and process.info["uids"].real == os.getuid()
        and time.time() - process.info["create_time"] > 2  # Since the upgrade, each ends at once.
        for process in psutil.process_iter(["cmdline", "uids", "create_time"])
    )
