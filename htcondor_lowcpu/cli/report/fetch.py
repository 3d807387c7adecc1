"""Fetching nodes' run histories with condor_fetchlog, and so with HTCondor's own authorisation."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import IO

from ...condor.config import Config
from ...history import rotating
from ...history.reader import HistoryError, records_in
from ...history.record import Record
from ...history.writer import OLD_FILES
from ..errors import CommandError

AT_ONCE = 16
PATIENCE = 20.0  # Seconds without a byte. The tool itself waits for ever.
_ABSENT = "unable to access it"
# What the tool says with -debug, and what that means. Without it, a refusal reads like no answer.
_PROBLEMS = {
    '"DENIED" from server for user (\\S+)': "{} lacks the ADMINISTRATOR permission. Run this as "
    "root on the central manager, or add that user to ALLOW_ADMINISTRATOR",
    "required authentication .* failed": "authentication failed, and the ADMINISTRATOR permission "
    "is needed. Run this as root on the central manager, or get a token with that permission",
    "no log file by that name": "the startd serves no history. Upgrade htcondor-lowcpu there, "
    "and run condor_reconfig",
    r"write\(\) returned -1: (.*) \(errno": "cannot store the history in TMPDIR: {}",
    r"attempt to connect to \S+ failed: ([^(.\n]*\w)": "no answer: {}",
}


@dataclass
class Fetched:
    machine: str
    files: list[tuple[str, IO[bytes]]]  # Each with its name. They are gone once they are closed.
    problem: str

    def records(self, warn: Callable[[str], None]) -> Iterator[Record]:
        for name, file in self.files:
            try:
                yield from _records(name, file, warn)
            except HistoryError as problem:
                self.problem = str(problem)
            file.close()


def histories(pool: str | None, nodes: dict[str, list[str]], since: float) -> Iterator[Fetched]:
    """`nodes` has a slot's name for each startd of each machine. The quickest machine is first.

    A startd does nothing else while it sends, so each file is stored first and read later.
    Fetching stays only AT_ONCE machines ahead of the caller, which bounds the disk space.
    """
    # The PATH of an ordinary user or of cron often lacks HTCondor's SBIN.
    sbin = Config("TOOL", in_process=True).get("SBIN") or "/usr/sbin"
    tool = shutil.which("condor_fetchlog") or os.path.join(sbin, "condor_fetchlog")
    command = [tool, "-debug", *(["-pool", pool] if pool else [])]
    with ThreadPoolExecutor(AT_ONCE) as workers:
        waiting = (workers.submit(_fetch, command, *node, since) for node in nodes.items())
        running: set[Future[Fetched]] = set(itertools.islice(waiting, AT_ONCE))
        while running:
            done = wait(running, return_when=FIRST_COMPLETED).done.pop()
            running = {*running, *itertools.islice(waiting, 1)} - {done}
            yield done.result()


def _fetch(command: list[str], machine: str, slots: Iterable[str], since: float) -> Fetched:
    node = Fetched(machine, [], "")
    for slot in slots:
        # Newest first: if they are rotated meanwhile, a file is read twice, and none is missed.
        for name in rotating.names("LOWCPU_HISTORY", OLD_FILES):
            file = tempfile.TemporaryFile()  # noqa: SIM115
            said = _download([*command, "-startd", slot, name], file)
            if said:
                file.close()
                if _ABSENT in said:
                    continue
                node.problem = _meaning(said)
                break
            node.files.append((f"{name} of {machine}", file))
            if _begins_before(file, since):
                break
    return node


def _download(command: list[str], file: IO[bytes]) -> str:
    """What went wrong, if anything."""
    size = 0
    try:
        tool = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE
        )
    except OSError as problem:
        fix = "-pool needs HTCondor's tools, on the PATH or in SBIN"
        raise CommandError(f"cannot run condor_fetchlog: {problem.strerror}", fix=fix) from None
    with tool:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                said = tool.communicate(timeout=PATIENCE)[1].decode(errors="replace").strip()
                return said or "condor_fetchlog failed" if tool.returncode else ""
            if size == (size := os.fstat(file.fileno()).st_size):
                tool.kill()
                return f"no answer in {PATIENCE:g} s"


def _meaning(said: str) -> str:
    for pattern, meaning in _PROBLEMS.items():
        if match := re.search(pattern, said):
            return meaning.format(*match.groups())
    return said.splitlines()[-1]


def _begins_before(file: IO[bytes], moment: float) -> bool:
    """Whether its first run ended before `moment`. If so, the older files are not needed."""
    with contextlib.suppress(HistoryError):
        for record in _records("", file, lambda _: None):
            return bool(record["end"] < moment)
    return False


def _records(name: str, file: IO[bytes], warn: Callable[[str], None]) -> Iterator[Record]:
    with open(file.fileno(), "rb", closefd=False) as reader:
        reader.seek(0)
        yield from records_in(reader, name, warn)
