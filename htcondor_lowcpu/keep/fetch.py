"""One attempt to copy a job's output with condor_tail, within the limits on its size."""

from __future__ import annotations

import os
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from ..condor.config import ToolError
from .sources import MOST_FILES, OVER_THE_LIMITS, Source, described
from .store import STDERR, STDOUT, Copy, KeptFile, Store

FILE_BYTES, RUN_BYTES = 10_000_000, 50_000_000
# The schedd waits two minutes for a node. Giving up sooner would hide that its worker is busy.
SECONDS = 130


class NotThere(ToolError):
    """The job has no such file, or its starter has yet to report to the startd."""


def fetch(tool: str, store: Store, copy: Copy, sources: list[Source], budget: int) -> Copy:
    """The copy with what could be fetched now. What could not stays as it was fetched before."""
    fresh, problems, over = {}, [], []
    earlier_sizes = {file.path: file.size for file in copy.files}
    for source in sources:
        most = min(FILE_BYTES, budget)
        if source.path == STDOUT and len(sources) > 1:
            most = min(most, budget // 2)  # The error file must get its share.
        if most <= 0:
            over.append(source.name)
            continue
        target = store.directory(copy) / source.path
        budget -= earlier_sizes.get(source.path, 0)  # If this attempt fails, that file stays.
        try:
            tail(tool, copy.job, source.selection, most, target)
            size = target.stat().st_size
        except NotThere as problem:
            if source.path in (STDOUT, STDERR):  # A job may delete or rename its other files.
                # A fetch that meets the hold gets this answer, whatever stopped the earlier ones.
                has_cause = copy.problem and not copy.files
                problems.append(copy.problem if has_cause else f"{source.name}: {problem}")
            continue
        except ToolError as problem:
            problems.append(f"{source.name}: {problem}")
            continue
        except OSError as problem:  # The node or the disk would fail for the next file too.
            problems.append(problem.strerror or str(problem))
            break
        budget -= size - earlier_sizes.get(source.path, 0)
        fresh[source.path] = KeptFile(source.name, source.path, size, cut=size >= most)

    files = list(fresh.values())
    for earlier in (file for file in copy.files if file.path not in fresh):
        if len(files) < MOST_FILES and sum(file.size for file in [*files, earlier]) <= RUN_BYTES:
            files.append(earlier)
        else:
            (store.directory(copy) / earlier.path).unlink(missing_ok=True)
            over.append(earlier.name)
    lost = [name for name in dict.fromkeys(over) if name not in {file.name for file in files}]
    not_kept = (*copy.not_kept, described(lost, OVER_THE_LIMITS)) if lost else copy.not_kept
    said = "; ".join([*dict.fromkeys(problems)][:3])
    return copy._replace(files=tuple(files), problem=said, not_kept=not_kept)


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
