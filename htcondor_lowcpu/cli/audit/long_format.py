"""History files and -long output: one attribute a line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from . import attributes
from .attributes import Values
from .source import LINE, Damaged, Source, passage, quoted

_NAME = r"[ \t]*[A-Za-z_][\w.]*[ \t]*=(?![=?!])"
START = re.compile(rf"^{_NAME}.*\n\s*(?:{_NAME}|\*\*\*|\Z)", re.M)
_ATTRIBUTE = re.compile(rf"\n{_NAME}")
_USUAL = r"[A-Za-z][A-Za-z0-9_]* = "  # Most lines start so. Trying this first is faster.
_NO_ATTRIBUTE = re.compile(rf"\n(?!{_USUAL}|{_NAME}|[ \t\[\].\u2026]*$)(.+)", re.M)  # Or "[...]".
_OPEN_STRING = re.compile(r'\n([^"\\\n]*"[^"\\\n]*(?:"[^"\\\n]*"[^"\\\n]*)*)$', re.M)
_MARGIN = 68  # A mailer breaks a line before the word that would pass about this column.
_BREAK = re.compile(rf"^(.+)\n(?!{_NAME})(?=([^\s\0]+))", re.M)
_END = re.compile(r"\n(?=[^A-Z])(?:[ \t]*\*\*\*.*|--|\s*)(?=\n)")
_END_IF_DOUBLE_SPACED = re.compile(r"\n(?:[ \t]*\*\*\*.*|[ \t]*\n\s*)(?=\n)")
_EPOCH_BANNER = re.compile(r"\*\*\* (?!Offset)(\w+ )?.*RunInstanceId=.* CurrentTime=(\d+)", re.I)
_BY_INITIAL = "|".join(
    f"[{initial}{initial.lower()}](?ai:{'|'.join(name[1:] for name in names)})"
    for initial, names in groupby(sorted(attributes.NAMES), lambda name: name[0])
)
NEEDED = re.compile(rf"\n[ \t]*({_BY_INITIAL})[ \t]*=(?![=?!])(.*)")


@dataclass
class _Ad:
    line: int
    values: Values
    damaged: bool = False


def read(source: Source) -> Iterator[tuple[int, Values]]:
    return ((ad.line, ad.values) for ad in _ads(source) if not ad.damaged)


def _layout(head: str) -> tuple[re.Pattern[str], bool, bool]:
    """How to tell where an ad ends.

    Returns the separator to cut at, whether each ad ends with a *** banner, and whether only the
    alphabetical order of the attributes shows where the next ad starts.
    """
    ending = _END if re.search(rf"\n{_NAME}.*\n{_NAME}", head) else _END_IF_DOUBLE_SPACED
    bannered = bool(re.search(r"\n[ \t]*\*\*\*", head))
    names = [name.lower() for name, _ in max(map(NEEDED.findall, ending.split(head)), key=len)]
    if bannered or len(names) <= 1.5 * len(set(names)):
        return ending, bannered, False
    # Most names recur, so grep has removed the blank lines.
    return LINE, False, sum(map(str.__ge__, names, names[1:])) < max(Counter(names).values())


def _ads(source: Source) -> Iterator[_Ad]:
    """A stray blank line can have cut an ad into parts, so a part may continue the one before."""
    ending, bannered, in_order = _layout("\n" + source.buffer[:200_000])
    ad = None
    for line, record, end in source.records(ending):
        part = _part(source, line, record, "*" in end)
        if ad and part:
            repeated = ad.values.keys() & part.values
            if in_order:
                repeated = {a for a in ad.values for b in part.values if a.lower() >= b.lower()}
            if "ClusterId" in repeated if bannered else repeated:
                yield ad
                ad = part
            ad.values.update(part.values)
            ad.damaged |= part.damaged
        ad = ad or part
        if ad and "*" in end:
            if epoch := _EPOCH_BANNER.search(end):  # Older versions say it only here.
                ad.values.setdefault("EpochAdType", (epoch[1] or "EPOCH").strip())
                ad.values.setdefault("EpochWriteDate", float(epoch[2]))
            yield ad
            ad = None
        elif ad and part and bannered and not end and not ad.damaged:
            ad.damaged = True
            source.damaged(ad.line, "skipped the last record, which is cut off before its ***")
    if ad and not (source.failure and ending is LINE):  # Then it may be cut off.
        yield ad


def _part(source: Source, line: int, record: str, closed: bool) -> _Ad | None:
    """The attributes between two separators. A prompt or prose around them is skipped."""
    first = _ATTRIBUTE.search(record)
    start, stop = first.start() if first else len(record), len(record)
    flaw = _NO_ATTRIBUTE.search(record, start)
    torn = flaw and (closed or flaw[1].isalnum() or "\0" in flaw[1])
    if flaw and not torn and not _ATTRIBUTE.search(record, flaw.end()):
        stop, flaw = flaw.start(), None
    for at, stray in (0, record[:start]), (stop, record[stop:]):
        if stray.strip(" \t\n[].\u2026"):
            where = line + record.count("\n", 0, at)
            source.damaged(where, f"skipped text that is no job ad: {passage(stray)}")
    if not first:
        return None
    line, record, pairs = line + record.count("\n", 0, start), record[start:stop], []
    last = line + record.count("\n") - 1
    if flaw and not closed:
        record = _BREAK.sub(lambda m: m[1] + (" " if len(m[1] + m[2]) >= _MARGIN else "\n"), record)
    culprit = flaw and _NO_ATTRIBUTE.search(record)
    try:
        if culprit:
            raise Damaged(f"{quoted(culprit[1])} is not an attribute")
        if record.count('"') % 2 and (culprit := _OPEN_STRING.search(record)):
            raise Damaged(f"{quoted(culprit[1])} has a string that does not end")
        for culprit in NEEDED.finditer(record):
            name = attributes.known(culprit[1]) or ""
            pairs.append((name, attributes.parse(name, culprit[2])))
    except Damaged as cause:
        where = line + record.count("\n", 0, culprit.start() if culprit else 0)
        source.damaged(where, f"skipped the record in lines {line}-{last}: {cause}")
        return _Ad(line, {attributes.known(n) or "": None for n, _ in NEEDED.findall(record)}, True)
    # A write that was cut short leaves the next ad joined on. -1 is a cluster ad's ProcId.
    ids = {pair for pair in pairs if pair[0] in ("ClusterId", "ProcId") and pair[1] != -1}
    if len(ids) > len(dict(ids)):
        source.damaged(line, "skipped what precedes the last job of a record with several job ids")
        while len(pairs) > len(dict(pairs)):
            pairs = pairs[1:][-len(attributes.NAMES) :]
    return _Ad(line, dict(pairs))  # Of an attribute that is listed twice, the last counts.
