"""Sleeping until there is something to do: a signal, a starter's exit, or the startd's."""

from __future__ import annotations

import contextlib
import os
import select
import signal
from collections.abc import Collection

from ..measure.starters import Starter

_STDOUT = 1


class Events:
    def __init__(self) -> None:
        self.reconfigure = self.stop = False
        self._poller = select.epoll()
        self._watched: dict[Starter, int] = {}
        self._signals, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake)
        for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])  # The startd leaves most of them blocked.
        self._poller.register(self._signals, select.EPOLLIN)
        with contextlib.suppress(PermissionError):  # It is no pipe.
            self._poller.register(_STDOUT, 0)  # Reports only that its reader, the startd, has gone.

    def _on_signal(self, number: int, _: object) -> None:
        if number == signal.SIGHUP:
            self.reconfigure = True
        else:
            self.stop = True

    def watch(self, starters: Collection[Starter]) -> None:
        """So that a job's figures are gone before the next job on its slot starts."""
        for starter in self._watched.keys() - starters:
            self._unwatch(starter)
        for starter in starters - self._watched.keys():
            # Without pidfds (before Linux 5.3), the next sample notices the exit.
            with contextlib.suppress(OSError, AttributeError):
                self._watched[starter] = os.pidfd_open(starter.pid)
                self._poller.register(self._watched[starter], select.EPOLLIN)

    def wait(self, seconds: float) -> list[Starter]:
        """The starters that have exited."""
        ready = {descriptor for descriptor, _ in self._poller.poll(max(0.0, seconds))}
        if not ready:
            return []
        if self._signals in ready:
            os.read(self._signals, 256)
        self.stop = self.stop or _STDOUT in ready
        ended = [starter for starter, descriptor in self._watched.items() if descriptor in ready]
        for starter in ended:
            self._unwatch(starter)
        return ended

    def _unwatch(self, starter: Starter) -> None:
        descriptor = self._watched.pop(starter)
        self._poller.unregister(descriptor)
        os.close(descriptor)
