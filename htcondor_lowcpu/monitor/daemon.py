"""The monitor's life under a startd: the clock, reconfiguration, upgrades and shutdown."""

from __future__ import annotations

import math
import os
import sys
import time

from .. import __version__, text
from ..condor import settings, site_rule
from ..condor.config import Config, ToolError
from ..condor.startd import Startd
from ..history import drafts
from ..history.log import Log
from ..lifetime import Watchdog, installed_version
from ..measure.network import Network
from ..measure.procfs import Procfs
from ..measure.sockets import Sockets
from ..measure.starters import Starter
from ..publish.publisher import PAUSE_SECONDS, Publisher
from . import allowances, saved
from .access import Access
from .events import Events
from .node import Node
from .recorder import Recorder
from .run import Run

_WATCHDOG_SECONDS = 60
_VERDICT_MARGIN = 0.25
_HURRY_GAP = 8
_COLLECTING_SECONDS = 1


def _write(ad: str) -> None:
    sys.stdout.write(ad)
    sys.stdout.flush()


def _clock_offset() -> float:
    """Windows use the monotonic clock, so that a step of the wall clock moves only timestamps."""
    return time.time() - time.monotonic()


class Daemon:
    def __init__(self, config: Config, startd_pid: int, log: Log) -> None:
        self._config, self._startd_pid, self._log = config, startd_pid, log
        self._events, self._watchdog = Events(), Watchdog()
        self._watchdog.allow(_WATCHDOG_SECONDS)
        self._installed = installed_version()
        self._recorder = Recorder(log, _clock_offset)
        self._startd = Startd(config)
        self._network = Network(Sockets(), Procfs(), self._startd.ports)
        access, site = Access(Procfs(), startd_pid, log), settings.Settings()
        self._network.own_user = None if access.is_pilot else os.getuid()
        self._node = Node(startd_pid, self._startd, site, log, self, self._network, access)
        self._publisher = Publisher(_write, self._node.size, time.monotonic())
        self._next_burst = math.inf  # When more ads are to be sent, if any are waiting.
        self._hurried = -math.inf
        self._settings_are_read = False

    def run(self) -> None:
        try:
            # The startd passes a reconfig on only to a cron job that has published something.
            self._beat(outage=False)
            self._configure()
            self._log.say(f"monitor {__version__} started, pid {os.getpid()}")
            if self._network.problem:
                self._log.say(
                    f"traffic will not spare a job that has no counter: {self._network.problem}"
                )
            self._loop()
            if self._node.saved and self._node.began:
                self._node.saved.save(self._node.runs.values())
        finally:
            for run in self._node.runs.values():
                self._recorder.finish(run, self._node.began, ended=False)
            self._recorder.flush(math.inf)

    def _loop(self) -> None:
        next_round = now = time.monotonic()
        ended: list[Starter] = []
        while not self._events.stop and os.getppid() == self._startd_pid:
            if installed_version() != self._installed:
                self._publisher.withdraw_verdicts()
                self._beat(outage=False)
                self._log.say("monitor exiting: its package was upgraded or removed")
                return
            if self._events.reconfigure:
                self._configure()
                next_round = now = time.monotonic()
            interval = self._node.settings.sample_interval
            self._watchdog.allow(_WATCHDOG_SECONDS + interval)
            if now >= next_round:
                self._node.round(now)
                self._recorder.draft(self._node.runs.values(), self._node.began, now)
                self._events.watch(self._node.runs.keys())
                next_round = self._plan_next_round(now, interval)
                if self._next_burst < math.inf:  # A slow round must leave time to publish the rest.
                    took = time.monotonic() - now
                    next_round = max(next_round, time.monotonic() + min(took, interval))
                if not self._settings_are_read:
                    self._configure()
            elif self._node.collect_stacks(now) or ended or now >= self._next_burst:
                self._send_burst()
            looks = (
                each.next_look(time.monotonic())
                for each in (self._recorder, self._node.stack_taker)
            )
            wake = min(next_round, self._next_burst, *looks)
            ended = self._wait_until(wake)
            for starter in ended:
                self._node.end(starter)
            self._recorder.flush(time.monotonic())
            now = time.monotonic()
        self._log.say("monitor exiting with its startd")

    def _wait_until(self, wake: float) -> list[Starter]:
        """Or until something happens. Gives the starters that have exited."""
        while self._network.shares and wake - time.monotonic() > _COLLECTING_SECONDS:
            ended = self._events.wait(_COLLECTING_SECONDS)
            if ended or self._events.stop or self._events.reconfigure:
                return ended
            self._network.collect()
        return self._events.wait(wake - time.monotonic())

    def _plan_next_round(self, now: float, interval: float) -> float:
        """A verdict that falls due between samples gets one of its own.

        Those come no closer than a few seconds, as a job can hover at its limit for ever.
        """
        verdict = max(self._node.next_verdict(), now) + _VERDICT_MARGIN
        verdict = max(verdict, self._hurried + _HURRY_GAP)
        if verdict < now + interval:
            self._hurried = verdict
        return min(verdict, now + interval)

    def publish(self, node: Node) -> None:
        if self._publisher.host is None:
            try:
                census = self._startd.census()
                node.size.note(len(census))
                self._publisher.inherit(census)
            except ToolError as problem:
                self._log.problem(f"the startd did not answer: {problem}")
        self._beat(node.in_outage)
        offset = _clock_offset()
        self._publisher.write_table(node.views(offset), time.monotonic(), offset)
        self._send_burst()

    def _send_burst(self) -> None:
        """Some of the ads that are due, unless the last burst was only a moment ago."""
        node, now = self._node, time.monotonic()
        if not now < self._next_burst < math.inf:
            more = self._publisher.publish(node.views(_clock_offset()), now, node.settings)
            self._next_burst = now + PAUSE_SECONDS if more else math.inf

    def _beat(self, outage: bool) -> None:
        self._publisher.beat(time.monotonic(), _clock_offset(), self._node.settings, outage)

    def _knob(self, name: str) -> str | None:
        """Each has a time limit of its own. On an overloaded node, all together take minutes."""
        self._watchdog.allow(_WATCHDOG_SECONDS + self._node.settings.sample_interval)
        return self._config.get(name)

    def _configure(self) -> None:
        self._events.reconfigure = False
        try:
            new, self._settings_are_read = settings.load(self._knob), True
            self._recorder.configure(new.history, self._knob)
            starter = self._config._replace(subsystem="STARTER", local_name="")
            self._node.shadows.starter_log = starter.get("STARTER_LOG") or ""
            if self._node.saved is None:
                self._take_up_files(self._config.get("LOG") or "")
        except ToolError as problem:
            new = self._node.settings._replace(enforce="none")
            self._settings_are_read = False
            self._log.problem(f"no job will be held until the configuration can be read: {problem}")
        self._node.configure(new)
        self._log.path = new.log or self._log.path
        if self._settings_are_read:
            self._publisher.site_rule = site_rule.described(new)
            for knob in new.problems:
                self._log.say(f"PROBLEM: {knob}; no job will be held until that is fixed")
            for sentence in new.misspelt():
                self._log.say(f"PROBLEM: {sentence}")
            self._log.say(
                f"configured: enforce {new.enforce}, default {text.inert(site_rule.default(new))}, "
                f"a sample every {new.sample_interval:g} s"
            )

    def _take_up_files(self, directory: str) -> None:
        """Those that one monitor leaves for the next."""
        suffix = f".{self._config.local_name}" if self._config.local_name else ""
        windows = os.path.join(directory, saved.FILE_NAME + suffix)
        self._node.saved = saved.SavedWindows(windows, Procfs(), self._log)
        self._node.allowances.keep_in(os.path.join(directory, allowances.FILE_NAME + suffix))
        self._recorder.take_up(os.path.join(directory, drafts.DIRECTORY + suffix))

    def run_ended(self, run: Run) -> None:
        self._recorder.finish(run, self._node.began, ended=True)
