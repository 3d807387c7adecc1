"""The starter's prepare hook. It only informs: what it prints never reaches the startd."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import sys
import time

from .. import text
from ..condor import isolation

_SECONDS = 3
_REQUEUE = 300  # As HTCondor does when it cannot run a hook itself.
_FAILURE = rb"(?im)^\s*HookStatusCode\s*=\s*0*[1-9]"


def main() -> int:
    # Under this name there is a hook to chain, even if we fail to learn which.
    must_chain = "chain" in os.path.basename(sys.argv[0])
    try:
        return _prepare(must_chain)
    except Exception:  # Exit status 1 would hold the job. Nor may it run without the site's hook.
        if must_chain:
            print(f"HookStatusCode = {_REQUEUE}")
        return 0


def _prepare(must_chain: bool) -> int:
    deadline = time.monotonic() + _SECONDS
    job, chained = b"", None
    ours: list[str] = []
    with contextlib.suppress(Exception):
        job = sys.stdin.buffer.read() if must_chain else isolation.read_all(0, deadline)
        chained, ours = isolation.call(lambda: _advice(job), deadline - time.monotonic())
    if chained is None:
        chained = _ask_for_chained(seconds=60 if must_chain else 1)
    output = "".join(f"{line}\n" for line in ours).encode()
    status = 0
    if chained or must_chain:
        status, theirs = _run_chained([chained, *sys.argv[1:]], job)
        # Later lines win. Our message must not be taken for the cause of their failure.
        if theirs is None or status or re.search(_FAILURE, theirs):
            output = b""
        output += theirs or b""
    with contextlib.suppress(OSError), open(1, "wb", closefd=False) as stdout:
        stdout.write(output)
    if status < 0:
        with contextlib.suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        os.kill(os.getpid(), -status)
    return status


def _advice(job: bytes) -> tuple[str, list[str]]:
    from . import advice

    try:
        lines = advice.for_starter(job)
    except Exception:
        lines = []
    return advice.chained_hook(), lines


def _ask_for_chained(seconds: float) -> str:
    """Without the bindings, which have just failed."""
    try:
        from ..condor.config import Config

        # Not as the starter, for which the site's own hook knob has been made to name us.
        config, knob = Config("TOOL", patience=seconds), "LOWCPU_CHAIN_PREPARE_JOB"
        return config.get(f"STARTER.{knob}") or config.get(knob) or ""
    except Exception:
        return ""


def _run_chained(command: list[str], job: bytes) -> tuple[int, bytes | None]:
    """Its exit status, and what it printed if that could be kept."""
    import subprocess

    try:
        import tempfile

        # Not a pipe, which anything that the hook leaves running would keep us waiting on.
        output = tempfile.TemporaryFile()  # noqa: SIM115
    except Exception:  # As on a full disk. It then prints to the starter itself.
        output = None
    try:
        if os.path.realpath(command[0]) == os.path.realpath(sys.argv[0]):
            return 0, b""
        status = subprocess.run(command, input=job, stdout=output).returncode
    except OSError as problem:
        message = text.inert(f"LOWCPU_CHAIN_PREPARE_JOB {command[0]}: {problem.strerror}")
        return 0, f'HookStatusCode = {_REQUEUE}\nHookStatusMessage = "{message}"\n'.encode()
    if output is None:
        return status, None
    output.seek(0)
    return status, output.read()
