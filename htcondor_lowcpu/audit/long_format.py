"""History files and -long output: one attribute a line.

To keep level with condor_history, no Python code runs for each line of a sound record. One pattern
picks out the lines that are needed, and the bindings get their values many at a time.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from . import attributes
from .attributes import Values
from .source import Damaged, Source, passage, quoted

_NAME = r"[ \t]*[A-Za-z_][\w.]*[ \t]*="
START = re.compile(rf"^{_NAME}.*\n\s*(?:{_NAME}|\*\*\*|\Z)", re.M)

_ASSIGNMENT = re.compile(_NAME)
_BANNER = re.compile(r"(\n\*\*\*.*(?=\n))")
_END = re.compile(r"(\n[ \t]*(?:\*\*\*.*)?(?=\n))")
_END_IF_DOUBLE_SPACED = re.compile(r"(\n[ \t]*(?:\*\*\*.*|\n[ \t]*)(?=\n))")
_ADJACENT_LINES = re.compile(r"\S[ \t]*\n[ \t]*\S")
_FLESH = bytes(set(range(256)) - set(b'\n\t ="\0'))


def _any_of(names: list[str]) -> str:
    """A pattern that branches letter by letter: several times faster than a list of names."""
    if names == [""]:
        return ""
    branches = [
        f"[{first}{first.upper()}]" + _any_of([name[1:] for name in names if name[:1] == first])
        for first in sorted({name[0] for name in names})
    ]
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


_NAMES = [name.lower() for name in attributes.NAMES]
# Most lines fail this cheaper test of their first few letters.
_OPENING = "".join(f"[{''.join({n[i] + n[i].upper() for n in _NAMES})}]" for i in range(5))
_NEEDED = re.compile(rf"\n(?={_OPENING})({_any_of(_NAMES)})(?: = |[ \t]*=)(.*)")


class _Ad:
    """An ad in the making. A stray blank line can have cut it into parts."""

    __slots__ = ("damaged", "line", "values")

    def __init__(self, line: int, values: Values, damaged: bool = False) -> None:
        self.line, self.values, self.damaged = line, values, damaged


def read(source: Source) -> Iterator[tuple[int, Values]]:
    bannered = bool(re.search(r"^[ \t]*\*\*\*", source.buffer[:200_000], re.M))
    ad = None
    for part, end in _parts(source):
        if ad and part and not _continues(ad, part, bannered):
            yield from _whole(source, ad)
            ad = None
        if ad and part:
            ad.values.update(part.values)
            ad.damaged |= part.damaged
        ad = ad or part
        if ad and "*" in end:
            yield from _whole(source, ad)
            ad = None
        elif ad and part and bannered and not end and not ad.damaged:
            ad.damaged = True
            source.damaged(ad.line, "skipped the last record, which is cut off before its ***")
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


def _parts(source: Source) -> Iterator[tuple[_Ad | None, str]]:
    """What lies between blank lines and banners, each with the line that ends it."""
    ending = _END if _ADJACENT_LINES.search(source.buffer) else _END_IF_DOUBLE_SPACED
    parser = attributes.BulkParser()
    for batch in source.batches(_BANNER if _BANNER.search(source.buffer) else ending):
        needed = [_NEEDED.findall(record) for _, record, _ in batch]
        for (line, record, end), pairs, values in zip(batch, needed, parser.parse(needed)):
            if values and (len(values) == len(pairs) or _one_job(pairs)) and _looks_sound(record):
                yield _Ad(line, values), end
                continue
            pieces = ending.split(record + "\n")
            pieces[-1:] = pieces[-1][:-1], end
            for piece, piece_end in zip(pieces[::2], pieces[1::2]):
                yield _line_by_line(source, line, piece), piece_end
                line += piece.count("\n") + piece_end.count("\n")


def _looks_sound(record: str) -> bool:
    """Each line is laid out as HTCondor does it, and no string is left open."""
    bones = record.encode(errors="replace").translate(None, _FLESH)
    return bones.count(b"\n") == bones.count(b"\n =") and not (bones.count(b'"') % 2 or 0 in bones)


def _line_by_line(source: Source, first: int, record: str) -> _Ad | None:
    lines = [line.strip() for line in record.split("\n")[1:]]
    start = next((n for n, line in enumerate(lines) if _ASSIGNMENT.match(line)), len(lines))
    if any(lines[:start]):  # Such as a shell prompt between two outputs.
        stray = passage("\n".join(lines[:start]))
        source.damaged(first, f"skipped text that is no job ad: {stray}")
    lines, first, pairs = lines[start:], first + start, []
    if not lines:
        return None
    record, last = "\n" + "\n".join(lines), first + len(lines) - 1
    for number, line in enumerate(lines, first):
        try:
            if needed := _NEEDED.match("\n" + line):
                name = attributes.known(needed[1]) or ""
                pairs.append((name, attributes.parse(name, needed[2])))
            elif line and not _ASSIGNMENT.match(line):
                raise Damaged(f"{quoted(line)} is not an attribute")
            elif line.count('"') % 2 and "\\" not in line:
                raise Damaged(f"{quoted(line)} has a string that does not end")
        except Damaged as cause:
            source.damaged(number, f"skipped the record in lines {first}-{last}: {cause}")
            return _Ad(first, dict.fromkeys(_names_in(record)), damaged=True)
    if _one_job(_NEEDED.findall(record)):
        return _Ad(first, dict(pairs))  # Of an attribute that is listed twice, the last counts.
    source.damaged(first, "skipped what precedes the last job of a record with several job ids")
    values: Values = {}
    for name, value in reversed(pairs):
        if name in values:
            break
        values[name] = value
    return _Ad(first, values)


def _names_in(record: str) -> list[str]:
    return [attributes.known(spelling) or "" for spelling, _ in _NEEDED.findall(record)]


def _one_job(pairs: list[tuple[str, str]]) -> bool:
    """A write that was cut short leaves the next ad joined on. -1 is a cluster ad's ProcId."""
    return all(
        len({source.strip() for name, source in pairs if name.lower() == part} - {"-1"}) <= 1
        for part in ("clusterid", "procid")
    )
