"""History files and -long output: one attribute a line.

Only the lines that the audit needs go to the bindings. That is what keeps it level with
condor_history, which parses all of them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from . import attributes
from .attributes import Values
from .source import Damaged, Source, quoted

ASSIGNMENT = re.compile(
    r"^[ \t]*[A-Za-z_][\w.]*[ \t]*=.*\n\s*(?:[A-Za-z_][\w.]*[ \t]*=|\*\*\*|\Z)", re.M
)

_BANNER = re.compile(r"^[ \t]*\*\*\*", re.M)
_END = re.compile(r"(\n[ \t]*(?:\*\*\*.*)?(?=\n))")
_END_IF_DOUBLE_SPACED = re.compile(r"(\n[ \t]*(?:\*\*\*.*|\n[ \t]*)(?=\n))")
_ADJACENT_LINES = re.compile(r"=.*\n.*=")
_CACHE_SIZE = 50_000
_CACHED_LENGTH = 200


def _any_of(names: list[str]) -> str:
    """A pattern that branches letter by letter: several times faster than a list of names."""
    if names == [""]:
        return ""
    branches = [
        f"[{first}{first.upper()}]" + _any_of([name[1:] for name in names if name[:1] == first])
        for first in sorted({name[0] for name in names})
    ]
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


_WANTED = _any_of([f"{name.lower()}=" for name in attributes.NAMES]).replace("[==]", r"[ \t]*=")
# The lines to look at: those that are needed, and those that are no assignment at all.
_OF_INTEREST = re.compile(rf"\n[ \t]*((?:{_WANTED}|(?<![^\n \t])(?![\w.]+[ \t]*=)\S).*)", re.A)


class _Lines(dict[str, tuple[str, object]]):
    """The name and value on a line. Most lines recur from job to job, so they are kept."""

    def __missing__(self, line: str) -> tuple[str, object]:
        spelling, equals, source = line.partition("=")
        name = attributes.known(spelling) if equals else None
        if name is None:
            raise Damaged(f"{quoted(line)} is not an attribute")
        pair = name, attributes.parse(name, source)
        if len(self) >= _CACHE_SIZE:
            self.clear()
        if len(line) <= _CACHED_LENGTH:
            self[line] = pair
        return pair


class _Ad:
    """An ad in the making. A stray blank line can have cut it into parts."""

    def __init__(self, line: int) -> None:
        self.line, self.damaged = line, False
        self.values: Values = {}


def read(source: Source) -> Iterator[tuple[int, Values]]:
    bannered = bool(_BANNER.search(source.buffer))
    ending = _END if _ADJACENT_LINES.search(source.buffer) else _END_IF_DOUBLE_SPACED
    lines, ad = _Lines(), None
    for line, record, end in source.records(ending):
        if "=" in record:
            part = _part(source, lines, line, record)
            if ad and not _continues(ad, part, bannered):
                yield from _whole(source, ad)
                ad = None
            if ad:
                ad.values.update(part.values)
                ad.damaged |= part.damaged
            else:
                ad = part
            if bannered and not end and not ad.damaged:
                ad.damaged = True
                source.damaged(ad.line, "skipped the last record, which is cut off before its ***")
        elif record.strip():
            source.damaged(line, f"skipped {quoted(record)}, which is not a job ad")
        if ad and "*" in end:
            yield from _whole(source, ad)
            ad = None
    if ad:
        yield from _whole(source, ad)


def _continues(ad: _Ad, part: _Ad, bannered: bool) -> bool:
    if bannered:
        return "ClusterId" not in ad.values or "ClusterId" not in part.values
    return ad.values.keys().isdisjoint(part.values)


def _whole(source: Source, ad: _Ad) -> Iterator[tuple[int, Values]]:
    if ad.damaged:
        return
    if attributes.is_job(ad.values):
        yield ad.line, ad.values
    else:
        source.damaged(ad.line, "skipped an ad with neither ClusterId nor RemoteUserCpu")


def _part(source: Source, lines: _Lines, line: int, record: str) -> _Ad:
    ad = _Ad(line)
    try:
        pairs = list(map(lines.__getitem__, _OF_INTEREST.findall(record)))
    except Damaged:
        pairs = []
        for number, match in enumerate(map(_OF_INTEREST.match, re.findall("\n.*", record)), line):
            try:
                pairs += [lines[match[1]]] if match else []
            except Damaged as cause:
                if not ad.damaged:
                    source.damaged(number, f"skipped the record from line {line}: {cause}")
                ad.damaged = True
    ad.values = dict(pairs)  # Of an attribute that is listed twice, the last counts.
    if len(ad.values) < len(pairs) and not ad.damaged and _several_jobs(pairs):
        ad.values = {}
        for name, value in reversed(pairs):
            if name in ad.values:
                break
            ad.values[name] = value
        source.damaged(line, "skipped what precedes the last job of a record with several job ids")
    return ad


def _several_jobs(pairs: list[tuple[str, object]]) -> bool:
    """A write that was cut short leaves the next ad joined on. -1 is a cluster ad's ProcId."""
    return any(
        len({value for name, value in pairs if name == part} - {-1}) > 1
        for part in ("ClusterId", "ProcId")
    )
