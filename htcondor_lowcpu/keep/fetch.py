"""One attempt to copy a job's output: which files, and how much of each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from ..condor.config import ToolError
from .store import STDERR, STDOUT, Copy, KeptFile, Store
from .tail import NotThere, tail

FILE_BYTES, RUN_BYTES, MOST_FILES = 10_000_000, 50_000_000, 20
ATTRIBUTES = ("Out", "Err", "StreamOut", "StreamErr", "ShouldTransferFiles", "TransferOutput")
_LONGEST_NAME = 200


class Source(NamedTuple):
    name: str  # As the job knows it.
    path: str  # Within the run's directory.
    selection: tuple[str, ...]  # For condor_tail.


def streams_of(job: Mapping[str, Any]) -> list[Source]:
    """Those that a hold would delete. The others are written straight to the owner's files."""
    if job.get("ShouldTransferFiles") == "NO":
        return []
    sources: dict[str, Source] = {}
    for attribute, path, selection in (("Out", STDOUT, ()), ("Err", STDERR, ("-stderr",))):
        name = job.get(attribute)
        is_a_file = isinstance(name, str) and name not in ("", "/dev/null")
        if is_a_file and job.get(f"Stream{attribute}") is not True:
            sources.setdefault(str(name), Source(str(name), path, selection))
    return list(sources.values())


def files_of(job: Mapping[str, Any]) -> list[Source]:
    """Those in transfer_output_files. A name never becomes an option, or a path of ours."""
    listed = job.get("TransferOutput")
    names = dict.fromkeys(map(str.strip, listed.split(","))) if isinstance(listed, str) else {}
    sources = [
        Source(name, f"file-{quote(name, safe='')}", ("-no-stdout", name))
        for name in names
        if name and not name.startswith("-") and "\0" not in name
    ]
    return [source for source in sources if len(source.path) <= _LONGEST_NAME]


def fetch(tool: str, store: Store, copy: Copy, sources: list[Source], budget: int) -> Copy:
    """The copy with what could be fetched now. What could not stays as it was fetched before."""
    kept, problems = {file.path: file for file in copy.files}, []
    for number, source in enumerate(sources):
        most = min(FILE_BYTES, budget)
        if source.path == STDOUT and len(sources) > 1:
            most = min(most, budget // 2)  # The error file must get its share.
        if most <= 0 or number >= MOST_FILES:
            problems.append(f"{source.name} and the files after it are over the limits")
            break
        target = store.directory(copy) / source.path
        try:
            tail(tool, copy.job, source.selection, most, target)
            size = target.stat().st_size
        except NotThere as problem:
            if source.path in (STDOUT, STDERR):  # A result may well not have been written yet.
                problems.append(f"{source.name}: {problem}")
            continue
        except ToolError as problem:
            problems.append(f"{source.name}: {problem}")
            continue
        except OSError as problem:  # The node or the disk would fail for the next file too.
            problems.append(problem.strerror or str(problem))
            break
        budget -= size
        if size or source.path in (STDOUT, STDERR):
            kept[source.path] = KeptFile(source.name, source.path, size, cut=size >= most)
        else:  # A directory comes as an empty file.
            target.unlink()
            kept.pop(source.path, None)
    return copy._replace(files=tuple(kept.values()), problem="; ".join(problems[:3]))
