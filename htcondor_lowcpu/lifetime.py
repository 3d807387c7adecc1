"""HTCondor restarts a program of ours that has ended. It never ends one that hangs, is stopped or
is out of date, so each program sees to that itself.
"""

from __future__ import annotations

import ctypes
import math
import os
import signal
import sys
import time
from typing import NoReturn

_SIGEV_SIGNAL = 0


class _SignalEvent(ctypes.Structure):
    _fields_ = (
        ("value", ctypes.c_void_p),
        ("signal", ctypes.c_int),
        ("notify", ctypes.c_int),
        ("padding", ctypes.c_char * 64),
    )


class Watchdog:
    """A kernel timer that sends SIGKILL, the one signal that also ends a stopped process."""

    def __init__(self) -> None:
        self._timer = ctypes.c_void_p()
        event = _SignalEvent(signal=signal.SIGKILL, notify=_SIGEV_SIGNAL)
        try:
            self._library = ctypes.CDLL("librt.so.1")
            self._armed = (
                self._library.timer_create(
                    time.CLOCK_MONOTONIC, ctypes.byref(event), ctypes.byref(self._timer)
                )
                == 0
            )
        except (OSError, AttributeError):
            self._armed = False

    def allow(self, seconds: float) -> None:
        """End this process unless this is called again in time."""
        if self._armed:
            once = (ctypes.c_long * 4)(0, 0, math.ceil(seconds), 0)
            self._library.timer_settime(self._timer, 0, once, None)
        else:
            signal.alarm(math.ceil(seconds))


def leave(status: int = 0) -> NoReturn:
    """As Python tidies up, a signal from HTCondor would kill it, and that counts as a crash."""
    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGHUP, signal.SIGTERM, signal.SIGQUIT))
    sys.exit(status)


def installed_version() -> tuple[int, int] | None:
    """This changes when the package is upgraded or removed."""
    try:
        status = os.stat(__file__)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
