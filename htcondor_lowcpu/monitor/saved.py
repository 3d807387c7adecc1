"""Ledgers on disk, so that windows outlast a monitor. It is a cache: any fault costs only them."""

from __future__ import annotations

import contextlib
import json
import math
import os
import zlib
from collections.abc import Collection, Iterator
from typing import Any

from ..history.log import Log
from ..measure.procfs import Procfs
from .run import Run

FILE_NAME = ".lowcpu_windows"
_FORMAT = 5
_LONGEST_PAUSE = 300  # Between two savings.
_OLDEST = 2 * _LONGEST_PAUSE  # After a longer absence, too much may have happened unseen.
_MAX_BYTES = 64 << 20


class SavedWindows:
    def __init__(self, path: str, proc: Procfs, log: Log) -> None:
        self._path, self._proc, self._log = path, proc, log
        self._began: float | None = None
        self._saved = -math.inf
        self._on_disk: set[Run] = set()
        self._held: set[Run] = set()  # At the last saving.

    def load(self) -> dict[str, Any]:
        try:
            with open(self._path, "rb") as file:
                *lines, seal = file.read(_MAX_BYTES).splitlines(keepends=True) or [b""]
            if seal == self._seal(zlib.crc32(b"".join(lines))):
                return dict(map(json.loads, lines))
            raise ValueError("it is damaged, or from another boot or release")
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as problem:
            self._log.say(f"windows start afresh, as {self._path} cannot be used: {problem}")
        return {}

    def restore(self, ledgers: dict[str, Any], run: Run) -> None:
        """Give a run, which has had one sample, the ledger that is provably its own."""
        mark, used = run.job.mark()
        saved = ledgers.get(mark)
        if (
            saved
            and used >= saved["used"]
            and 0 < run.ledger.last.now - saved["sampled"] <= _OLDEST
        ):
            run.ledger.resume(saved, used - saved["used"])
            self._on_disk.add(run)

    def save_if_due(self, runs: Collection[Run], now: float) -> None:
        """A young monitor saves often, as it may be one of a series that keep crashing."""
        self._began = self._began or now
        shortest = min((run.ledger.cpu.rule.timeout for run in runs), default=math.inf)
        pause = min(_LONGEST_PAUSE, shortest / 4, (now - self._began) / 2)
        # A window that has been emptied must not come back, and a held run must still be killed.
        emptied = any(run.ledger.emptied > self._saved for run in self._on_disk)
        held = {run for run in runs if run.ledger.held}
        if now - self._saved >= pause or emptied or held - self._held:
            self._saved, self._held = now, held
            self.save(runs)

    def save(self, runs: Collection[Run]) -> None:
        """A line at a time, as the windows of a large node would take many megabytes at once."""
        partial, checksum, self._on_disk = f"{self._path}.new", 0, set()
        try:
            with open(partial, "wb") as file:
                for line in self._lines(runs):
                    file.write(line)
                    checksum = zlib.crc32(line, checksum)
                file.write(self._seal(checksum))
            os.replace(partial, self._path)
        except OSError as problem:
            self._log.problem(f"cannot save the windows, so a restart would empty them: {problem}")
            for path in (partial, self._path):
                with contextlib.suppress(OSError):
                    os.unlink(path)

    def _lines(self, runs: Collection[Run]) -> Iterator[bytes]:
        for run in runs:
            with contextlib.suppress(Exception):  # One run's fault leaves the others saved.
                mark, used = run.job.mark()
                # A window that is emptied in every round would have to be saved in every round.
                if mark and run.ledger.emptied != run.ledger.last.now:
                    self._on_disk.add(run)
                    files = run.job.io.files
                    io_is_read = files is not None and not files.may_have_news
                    saved = {"used": used, **run.ledger.saved(io_is_read)}
                    yield json.dumps([mark, saved]).encode() + b"\n"

    def _seal(self, checksum: int) -> bytes:
        boot = self._proc.file("sys", "kernel/random/boot_id").strip()
        return b"lowcpu-windows %d %s %d\n" % (_FORMAT, boot, checksum)
