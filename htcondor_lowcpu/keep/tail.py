"""Fetching the end of one file of a running job, with condor_tail."""

from __future__ import annotations

import os
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from ..condor.config import ToolError

# The schedd waits two minutes for a node. Giving up sooner would hide that its worker is busy.
SECONDS = 130


class NotThere(ToolError):
    """The job has no such file, or its starter has yet to report to the startd."""


def tail(tool: str, job: str, selection: Sequence[str], most_bytes: int, target: Path) -> None:
    """`selection` has the arguments that choose the file. A failure leaves `target` as it was."""
    partial = target.with_name(".partial")
    try:
        with open(partial, "wb") as output:
            _run([tool, "-debug", "-maxbytes", str(most_bytes), job, *selection], output.fileno())
        partial.chmod(0o644)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _run(command: list[str], output: int) -> None:
    """Asked for a missing file, condor_tail tries again for ever, and prints no error.

    Its debug output has the fields of each answer, so it is stopped at the first with Retry.
    """
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.PIPE,
        env={**os.environ, "_CONDOR_TOOL_DEBUG": "D_FULLDEBUG"},
    ) as process:
        assert process.stderr
        timer = threading.Timer(SECONDS, process.kill)
        timer.start()
        last = b""
        try:
            for line in process.stderr:
                if line.rstrip().endswith(b"Retry = true"):
                    process.kill()
                    raise NotThere("the node does not have it, or is not ready to send it")
                if line.strip() and not line[:1].isdigit():  # Debug lines begin with the time.
                    last = line
            status = process.wait()
        finally:
            timer.cancel()
    if status < 0:
        raise TimeoutError(f"the node did not answer within {SECONDS} s")
    if status:
        said = last.decode(errors="replace").strip().rstrip(".")[:300]
        raise ToolError(said or f"condor_tail exited with status {status}")
