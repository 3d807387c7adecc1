"""Run code that evaluates users' expressions where it can neither hang nor crash its caller."""

from __future__ import annotations

import os
import pickle
import select
import signal
import sys
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
EVALUATION_SECONDS = 20
CPU_SECONDS = 2  # A job is blamed by CPU time only: on a loaded node everything is slow.


class Failed(Exception):
    """The isolated code gave no result."""


class Unfinished(Failed):
    """It was not started, or not in time. That says more of the machine than of the code."""


def call(function: Callable[[], T], seconds: float, cpu_seconds: float = 0) -> T:
    """The result of `function`, computed in a child process. 0 sets no limit on its CPU time."""
    if ads := sys.modules.get(f"{__package__}.ads"):  # A hook imports it only in the child.
        ads.bindings()  # Once here, and not in every child at the cost of its CPU time.
    reader, writer = os.pipe()
    try:
        child = os.fork()
    except OSError as problem:
        os.close(reader)
        os.close(writer)
        raise Unfinished(f"cannot start a process: {problem.strerror}") from None
    if child == 0:
        _serve(function, writer, seconds, cpu_seconds)
    os.close(writer)
    try:
        succeeded, outcome = pickle.loads(read_all(reader, time.monotonic() + seconds))
    except (EOFError, pickle.UnpicklingError):
        raise Failed("it crashed or used too much CPU") from None
    finally:
        os.close(reader)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if not succeeded:
        raise Failed(outcome)
    result: T = outcome
    return result


def evaluate(function: Callable[[], T]) -> T:
    """With the limits that one job's expressions get."""
    return call(function, EVALUATION_SECONDS, CPU_SECONDS)


def _serve(function: Callable[[], object], writer: int, seconds: float, cpu_seconds: float) -> None:
    try:
        signal.alarm(max(0, int(seconds)) + 2)  # Ends the child even if the parent has been killed.
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        silence = os.open(os.devnull, os.O_WRONLY)
        os.dup2(silence, 1)
        os.dup2(silence, 2)
        try:
            outcome: tuple[bool, object] = True, function()
        except Exception as problem:
            outcome = False, f"{type(problem).__name__}: {problem}"
        with open(writer, "wb") as pipe:
            pickle.dump(outcome, pipe)
    finally:
        os._exit(0)


def read_all(reader: int, deadline: float) -> bytes:
    """Up to the end of the file, which must come by the monotonic `deadline`."""
    poller = select.poll()
    poller.register(reader, select.POLLIN)
    chunks = []
    while (left := deadline - time.monotonic()) > 0 and poller.poll(left * 1000):
        chunks.append(os.read(reader, 1 << 16))
        if not chunks[-1]:
            return b"".join(chunks)
    raise Unfinished("it took too long")
