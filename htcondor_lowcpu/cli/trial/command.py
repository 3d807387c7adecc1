"""The command under trial and all its descendants: starting, waiting, reaping and ending them."""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import signal
import time
from collections.abc import Sequence
from types import FrameType

from ...core.process import TICK, Process
from ...measure.procfs import Procfs
from ...measure.tree import TreeMeter

_PR_SET_CHILD_SUBREAPER = 36
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_GRACE_SECONDS = 5


def in_foreground() -> bool:
    """Whether this process has a terminal, and its keyboard."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def adopt_orphans() -> None:
    """Daemonised descendants then become this process's children, where they can be found."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Command:
    """It shares this process's terminal, process group and open files."""

    def __init__(self, words: Sequence[str], proc: Procfs, output: int = 1, error: int = 2) -> None:
        """`output` and `error` become its stdout and stderr. Raises OSError if it cannot run."""
        self.proc = proc
        self.meter = TreeMeter(proc)
        self.status: int | None = None  # Negative for a signal, as in subprocess.
        self.interrupted = False
        self.signal = 0  # The last one that told this process to end.
        self._strangers = self._children()  # Such as the reader in `try ... > >(tee log)`.
        self._signals, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *_PASSED_ON):
            # What nohup or a shell had us ignore stays ignored, for the command too.
            if number == signal.SIGCHLD or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, _only_wake)
        self._pid = os.posix_spawnp(
            words[0],
            list(words),
            os.environ,
            file_actions=[
                (os.POSIX_SPAWN_DUP2, *n) for n in ((output, 1), (error, 2)) if n[0] != n[1]
            ],
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these.
        )

    def wait(self, seconds: float) -> None:
        """Sleep for so long, or until the command ends."""
        deadline = time.monotonic() + seconds
        while self.status is None:
            ended = os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            left = deadline - time.monotonic()
            if ended:
                self.status = ended.si_status * (1 if ended.si_code == os.CLD_EXITED else -1)
                self._hear_signals(0)  # The Ctrl-C that ended it was meant for this process too.
            elif left <= 0 or self.signal == signal.SIGTERM:
                return
            else:
                self._hear_signals(left)

    def _hear_signals(self, seconds: float) -> None:
        if select.select([self._signals], [], [], seconds)[0]:
            for number in set(os.read(self._signals, 4096)).intersection(_PASSED_ON):
                self._pass_on(number)

    def _pass_on(self, number: int) -> None:
        self.interrupted = self.interrupted or number not in (signal.SIGUSR1, signal.SIGUSR2)
        # The terminal has sent those to the command as well, and two may mean more than one.
        if not (number in _FROM_KEYBOARD and in_foreground()):
            _send(self._pid, number)
        self.signal = number if number in _ENDING else self.signal

    def read(self) -> float:
        """Seconds of CPU used since the last reading.

        An ended child is reaped only after it has been read, so its last work is counted.
        """
        for pid in self._children() - self._strangers:
            if pid not in self.meter:
                self.meter.follow(pid)
        cpu, _ = self.meter.read()
        for process in self.meter.processes():
            if process.state == b"Z" and process.parent == os.getpid() and process.pid != self._pid:
                reaped, _, usage = os.wait4(process.pid, os.WNOHANG)
                if reaped:  # /proc gives whole ticks, which are none for a short life.
                    counted = TICK * (process.cpu + process.reaped_cpu)
                    cpu += max(0.0, usage.ru_utime + usage.ru_stime - counted)
        return cpu

    def _children(self) -> set[int]:
        me = self.proc.process(os.getpid())
        return set(self.proc.children(me) if me else ())

    def alive(self) -> list[Process]:
        """As of the last reading."""
        return [p for p in self.meter.processes() if p.is_alive]

    def end(self) -> None:
        """Ask all its processes to end, and kill those that do not, as HTCondor would."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            deadline = time.monotonic() + _GRACE_SECONDS
            told: set[int] = set()
            while self.alive() and time.monotonic() < deadline:
                for pid in {process.pid for process in self.alive()} - told:
                    _send(pid, number)
                    _send(pid, signal.SIGCONT)
                    told.add(pid)
                time.sleep(0.05)
                self.read()
        self.wait(0)


def _send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def _only_wake(number: int, frame: FrameType | None) -> None:
    """Python writes a signal's number to the wake-up pipe only if it has a handler."""
