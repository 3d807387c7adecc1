"""Telling what an input holds from its content, and reading its jobs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from .. import text
from . import events, job_ads, json_format, logged_jobs, long_format, runs, tables
from .attributes import Values
from .events import Event
from .findings import Job
from .source import MAX_RECORD, Source, Unreadable, quoted, too_large

_PREAMBLE_LINES = 200
_Reader = Callable[[Source], Iterator[Job]]
_ASK_FOR = "Use the output of condor_history or condor_q with -long, -json, -jsonl or -af:h"
_REFUSALS = (
    (r"\APK\x03\x04", "it is a zip archive or a spreadsheet. Unpack it, or save it as CSV"),
    (
        r"\A(?:BZh\d|\xfd7zXZ|\(\xb5/\xfd)",
        "only gzip is unpacked. Pipe it in from bzcat, xzcat or zstdcat",
    ),
    (r"\x00", "it is not text"),
    (r"^\s*<(?:\?xml|classads|c>)", f"it is XML. {_ASK_FOR}, or an event log as text or JSON"),
    (r"^\s*ID +OWNER |^OWNER +BATCH_NAME ", f"this listing has no CPU attributes. {_ASK_FOR}"),
    (
        r"(?:^|[\s,;])(?:-?\d[\d.]*|undefined)(?:$|[\s,;])",
        "it has values but no header line that names them, so the columns are ambiguous. Use "
        "-af:h instead of -af, or add a header with names such as RemoteUserCpu",
    ),
)


def jobs(source: Source) -> Iterator[Job]:
    source.fill(MAX_RECORD + 1)
    if not source.buffer.strip():
        if not source.failure:
            source.note("it is empty")
        return
    start, reader = _recognise(source)
    preamble = [line for line in source.buffer[:start].split("\n") if line.strip()]
    if preamble:
        lines = text.count(len(preamble), "line")
        source.note(f"ignored {lines} above the data, from {quoted(preamble[0])}")
    source.consume(start)
    empty = True
    for job in reader(source):
        empty = False
        yield job
    if empty and source.damage_count and not source.failure:
        raise Unreadable("no record in it could be read")


def _recognise(source: Source) -> tuple[int, _Reader]:
    """Where the data starts, and its reader. The format that shows first wins."""
    lines = source.buffer.split("\n", _PREAMBLE_LINES)[:_PREAMBLE_LINES]
    head = "\n".join(lines)
    candidates: list[tuple[int, _Reader]] = []
    if match := events.START.search(head):
        candidates.append((match.start(), _from_events(events.read)))
    if match := json_format.START.search(head):
        candidates.append((match.start(), _json_reader(head)))
    if match := long_format.START.search(head):
        if re.search(r"^\s*\[\s*\Z", head[: match.start()], re.M):
            raise Unreadable(f"it has ads in the new ClassAd syntax. {_ASK_FOR}")
        candidates.append((match.start(), _from_ads(long_format.read)))
    first = min((start for start, _ in candidates), default=len(head))
    heading = _find_heading(head[:first].split("\n"))
    if heading is not None:
        return heading, _from_ads(tables.read)
    if candidates:
        return min(candidates, key=lambda candidate: candidate[0])
    if len(head) > MAX_RECORD and "\0" not in head:
        raise Unreadable(too_large(len(lines)))
    for pattern, refusal in _REFUSALS:
        if re.search(pattern, head[:10_000], re.M):
            raise Unreadable(refusal)
    raise Unreadable(f"it holds neither job ads nor job events, but {quoted(head)}. {_ASK_FOR}")


def _find_heading(lines: list[str]) -> int | None:
    """Of several heading-like lines in a row, the last: a title can name attributes too."""
    found, offset = None, 0
    for line in lines:
        if tables.heading_delimiter(line):
            found = offset
        elif found is not None and line.strip():
            break
        offset += len(line) + 1
    return found


def _json_reader(head: str) -> _Reader:
    if '"EventTypeNumber"' in head:
        return _from_events(events.read_json)
    if '"state_seconds"' in head:
        raise Unreadable("it is the monitor's run history. Give it with --measured")
    return _from_ads(json_format.read)


def _from_ads(read: Callable[[Source], Iterator[tuple[int, Values]]]) -> _Reader:
    return lambda source: (job_ads.judge(ad, source.place(line)) for line, ad in read(source))


def _from_events(read: Callable[[Source], Iterator[Event]]) -> _Reader:
    return lambda source: (
        logged_jobs.judge(job, source.place(job.line)) for job in runs.follow(read(source))
    )
