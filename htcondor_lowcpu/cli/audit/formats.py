"""Telling what an input holds from its content, and reading its jobs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ... import text
from . import epochs, events, headings, logged_jobs, long_format, objects, tables
from .findings import Job
from .source import MAX_RECORD, Source, Unreadable, quoted, too_large

_HEAD = re.compile(r"(?:\s*.*){200}")  # The data must start within so many lines of text.
_ASK_FOR = "Use an event log, or condor_history or condor_q with -long, -json, -jsonl or -af:h"
_NUMBER = r"(?<![^\s,;])(?:-?\d[\d.:+]*|undefined)(?![^\s,;])"
_LOG_TIME = r"(?:\d+[-/]\d\d(?:[-/]\d+)?|\w{3} +\d+)[ T]\d\d:\d\d:\d\d"
_REFUSALS = {
    r"\APK\x03\x04": "it is a zip archive or a spreadsheet. Unpack it, or save it as CSV",
    r"\A(?:BZh\d|\xfd7zXZ|\(\xb5/\xfd)": "only gzip is unpacked. Use bzcat, xzcat or zstdcat",
    r"\x00": "it is not text",
    r"^ *<(?:\?xml|classads)": f"it is XML with no ads or events in it. {_ASK_FOR}",
    r"^ *ID +OWNER |^OWNER +BATCH_NAME ": f"this listing has no CPU attributes. {_ASK_FOR}",
    r"^ *(?:Job +Host +Start|Host/Job +Wall)": "it is from condor_userlog, which rounds to "
    "minutes and leaves out CpusUsage. Give the event log itself",
    rf"^ *(?:{_LOG_TIME}\S* +[^\d\s]|\d{{10}}\S* \()": "it is a daemon's log, such as a ShadowLog, "
    f"and has no CPU figures. {_ASK_FOR}",
    r"^\S+:\w+ = ": "grep has put a file name or a number before each line. Use grep -h, and no -n",
    rf"^ *{_NUMBER} *$|{_NUMBER}[ \t,;|]+{_NUMBER}": "nothing names its columns as attributes, so "
    "they are ambiguous. Use -af:h, or put above them a heading with names such as RemoteUserCpu, "
    "the command, or the print format",
}


def jobs(source: Source) -> Iterator[Job]:
    while source.fill(MAX_RECORD + 1) and source.buffer[:1000].isspace():
        source.consume(len(source.buffer) - len(source.buffer.lstrip()))
    if not source.buffer.strip() and not source.failure:
        source.note("it is empty")
        return
    start, reader = _recognise(source)
    preamble = re.findall(r"\S.*", source.buffer[:start])
    if preamble and not preamble[0].startswith(("<?xml", "<classads")):
        lines = text.count(len(preamble), "line")
        source.note(f"ignored {lines} above the data, from {quoted(preamble[0])}")
    source.consume(start)
    if first := next(reader, None):
        yield first
        yield from reader
    elif source.damage_count and not source.failure:
        raise Unreadable("no record in it could be read")


def _recognise(source: Source) -> tuple[int, Iterator[Job]]:
    """Where the data starts, and its jobs, as yet unread. The format that shows first wins."""
    head = _HEAD.findall(source.buffer[: MAX_RECORD + 1])[0]
    labels, found = headings.labels_in(source.buffer), []
    if match := events.START.search(head):
        found.append((match.start(), logged_jobs.jobs(source, events.read(source))))
    for opening, read in objects.READERS.items():
        if match := re.search(opening, head, re.M):
            log = logged_jobs.jobs(source, events.of_objects(source, read(source)))
            history = epochs.jobs(source, objects.ads(source, read(source)))
            found.append((match.start(), log if '"EventTypeNumber"' in head else history))
    table = epochs.jobs(source, tables.read(source, labels))
    starts = list(tables.starts(source.buffer, labels))
    found += [(start, table) for start, has_rows in starts if has_rows]
    first = min((start for start, _ in found), default=len(source.buffer))
    ads = long_format.START.search(head)
    # A mail can quote some configuration above its data.
    if ads and (long_format.NEEDED.search("\n" + source.buffer[:first]) or not found + starts):
        if head[: ads.start()].rstrip().rpartition("\n")[2].strip() == "[":
            raise Unreadable(f"it has ads in the new ClassAd syntax. {_ASK_FOR}")
        found.append((ads.start(), epochs.jobs(source, long_format.read(source))))
    if found and '"state_seconds"' in head:
        raise Unreadable("it is the monitor's run history. Give it with --measured")
    if found:
        return min(found, key=lambda each: each[0])
    if source.failure or (len(head.strip()) > MAX_RECORD and "\0" not in head):
        raise Unreadable(source.failure or too_large(source.line + head.count("\n")))
    for pattern, refusal in _REFUSALS.items():
        if re.search(pattern, head[: starts[-1][0] if starts else 10_000][:10_000], re.M):
            raise Unreadable(refusal)
    if starts:  # A table without rows.
        return starts[-1][0], table
    raise Unreadable(f"it holds neither job ads nor job events, but {quoted(head)}. {_ASK_FOR}")
