"""Running measure/reader.py as a job's user, with nothing of root's."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess

from ..measure.helper_socket import READER_PATH, reader_command
from ..measure.procfs import Procfs
from .jobs import Ids


def read(ids: Ids, what: str, jobs: list[list[int]], output: int, seconds: float) -> None:
    """The reader writes its answer to the descriptor `output`. Raises OSError if it fails."""
    command = [*_setpriv(*ids), *reader_command(what, jobs)]
    alive, kept_open = os.pipe()  # It closes when the reader ends.
    try:
        try:
            reader = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                pass_fds=[kept_open],
                env={"PATH": READER_PATH},
                cwd="/",
                start_new_session=True,
            )
        except OSError as problem:
            raise OSError(0, f"cannot run setpriv, of util-linux: {problem.strerror}") from None
        finally:
            os.close(kept_open)
        try:
            in_time = select.select([alive], [], [], seconds)[0]
        finally:
            # Our own reader and its tools. Until we have waited for it, its id is not reused.
            os.killpg(reader.pid, signal.SIGKILL)
    finally:
        os.close(alive)
    if not in_time:
        raise OSError(0, f"the reader for user {ids[0]} took more than {seconds} s")
    with contextlib.suppress(subprocess.TimeoutExpired):  # A dead mount can keep it from ending.
        if reader.wait(1):
            raise OSError(0, f"the reader for user {ids[0]} ended with status {reader.returncode}")


def _setpriv(user: int, group: int) -> list[str]:
    command = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "--no-new-privs"]
    if Procfs().has_yama():
        command += ["--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace"]
    return command
