"""Running measure/reader.py as a job's user, with nothing of root's."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

from ..measure.procfs import Procfs
from .jobs import Ids

SECONDS = 3
_IMPORT = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})"
_READER = [
    sys.executable,
    "-ISc",
    f"{_IMPORT}; import htcondor_lowcpu.measure.reader as r; r.main()",
]
_ENVIRONMENT = {"PATH": f"/usr/local/bin:/usr/bin:/bin:{os.path.dirname(sys.executable)}"}


def read(ids: Ids, what: str, jobs: list[list[int]], output: int) -> None:
    """The reader writes its answer to the descriptor `output`. Raises OSError if it fails."""
    command = [*_setpriv(*ids), *_READER, what, *(",".join(map(str, pids)) for pids in jobs)]
    alive, kept_open = os.pipe()  # It closes when the reader ends.
    try:
        try:
            reader = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                pass_fds=[kept_open],
                env=_ENVIRONMENT,
                cwd="/",
                start_new_session=True,
            )
        except OSError as problem:
            raise OSError(0, f"cannot run setpriv, of util-linux: {problem.strerror}") from None
        finally:
            os.close(kept_open)
        try:
            in_time = select.select([alive], [], [], SECONDS)[0]
        finally:
            # Our own reader and any py-spy. Until we have waited for it, its id is not reused.
            os.killpg(reader.pid, signal.SIGKILL)
    finally:
        os.close(alive)
    if not in_time:
        raise OSError(0, f"the reader for user {ids[0]} took more than {SECONDS} s")
    with contextlib.suppress(subprocess.TimeoutExpired):  # A dead mount can keep it from ending.
        if reader.wait(1):
            raise OSError(0, f"the reader for user {ids[0]} ended with status {reader.returncode}")


def _setpriv(user: int, group: int) -> list[str]:
    command = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "--no-new-privs"]
    with contextlib.suppress(FileNotFoundError):
        # Under Yama, a user may not read their own processes' system calls without this right.
        if Procfs().file("sys", "kernel/yama/ptrace_scope").strip() in (b"1", b"2"):
            command += ["--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace"]
    return command
