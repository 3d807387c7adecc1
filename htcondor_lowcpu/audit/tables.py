"""-af:h output and CSV exports: a heading of attribute names, then a job a row."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator

from . import attributes
from .attributes import Values
from .source import MAX_RECORD, Damaged, Source, Unreadable, quoted

_SPACES = " "
_DELIMITERS = ("\t", ";", ",", "|", _SPACES)
_JOB = "job id"
_JOB_HEADINGS = ("id", "job", "jobid", "job id", "job_id")
_LINE = re.compile(r"((?<=.)(?=\n))", re.S)
_COMMAND = re.compile(r"condor_(?:history|q)\b|(?:^|\s)-(?:af|autoformat)\b", re.I)
_RULE = re.compile(r"[-=+:|,;\s\"]*")
_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_BLANKS = ("", "undefined", "null", "none", "nan", "n/a", "na", "#n/a", "-", "?", "[?]")
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.I | re.A)
_ONE_GROUP = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"(-?\d{1,3}([.,' \xa0\u202f\u2019])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_WITHOUT = {
    "RemoteSysCpu": "CPU is user time only",
    "NumJobStarts": "a job that ran several times may be misjudged",
    "CumulativeRemoteUserCpu": "double counting cannot be seen",
}


def cell(name: str, words: str, delimiter: str = "") -> float | str | None:
    """A value as people and spreadsheets write it."""
    words = words.strip()
    if name in attributes.STRINGS:
        return None if words in ("", "undefined") else words
    if words.lower() in _BLANKS:
        return None
    number = words.replace("\u2212", "-")
    lone = _ONE_GROUP.fullmatch(number)
    if lone and name != "CpusUsage" and (delimiter == ";" or lone[1] == ","):
        if delimiter != ",":
            raise Damaged(
                f"{name} is {quoted(words)}, where the {quoted(lone[1])} could mark thousands or "
                "decimals; export plain numbers"
            )
        return float(number.replace(",", ""))
    if _PLAIN.fullmatch(number.replace(",", ".")):
        return float(number.replace(",", "."))
    grouped = _GROUPED.fullmatch(number)
    if not grouped:
        raise Damaged(f"{name} is {quoted(words)}, which is not a number")
    return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == _SPACES:
        return [word.strip('"') for word in _WORD.findall(line)]
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _columns(cells: list[str]) -> list[str | None]:
    return [
        _JOB if heading.strip().lower() in _JOB_HEADINGS else attributes.known(heading)
        for heading in cells
    ]


def heading_delimiter(line: str) -> str | None:
    """What separates the columns, if the line is a heading with two or more known ones."""
    if len(line) > 100_000 or "\0" in line or _COMMAND.search(line):
        return None
    counts = {d: len(set(_columns(_split(line, d))) - {None}) for d in _DELIMITERS}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] >= 2 else None


def read(source: Source) -> Iterator[tuple[int, Values]]:
    """`source` is at the heading."""
    csv.field_size_limit(MAX_RECORD)
    rows = _rows(source)
    _, heading = next(rows)
    table = _Table(source, heading)
    for line, row in rows:
        if _RULE.fullmatch(row):
            continue
        try:
            yield line, table.values(row)
        except (Damaged, csv.Error) as cause:
            if heading_delimiter(row):  # Several outputs, one after the other.
                table = table if row == table.heading else _Table(source, row)
            else:
                source.damaged(line, f"skipped the row: {cause}")


def _rows(source: Source) -> Iterator[tuple[int, str]]:
    """Lines, joined where a quoted cell has a line break in it."""
    opens = re.compile(r'(?:^|[,;\t])"[^"]*(?:""[^"]*)*$')
    held: list[tuple[int, str]] = []
    for line, record, _ in source.records(_LINE):
        row = record[1:]
        odd = row.count('"') % 2
        if not held and not (odd and opens.search(row)):
            yield line, row
            continue
        held.append((line, row))
        if odd and len(held) > 1 and not opens.search(row):
            yield held[0][0], "\n".join(row for _, row in held)
            held = []
        elif len(held) > 20:  # A quote that was never closed must not swallow the good rows.
            yield from held
            held = []
    yield from held


class _Table:
    def __init__(self, source: Source, heading: str) -> None:
        self.heading = heading
        self._delimiter = heading_delimiter(heading) or _SPACES
        self._names = _columns(_split(heading, self._delimiter))
        self._starts = [word.start() for word in _WORD.finditer(heading)]
        self._needed = max(index for index, name in enumerate(self._names) if name) + 1
        if "RemoteUserCpu" not in self._names and "CumulativeRemoteUserCpu" not in self._names:
            raise Unreadable(
                f"the heading {quoted(heading)} has no RemoteUserCpu column. Add it, or use -long"
            )
        for name, consequence in _WITHOUT.items():
            if name not in self._names:
                source.note(f"there is no {name} column, so {consequence}")

    def values(self, row: str) -> Values:
        values: Values = {}
        cells = self._cells(row)
        if cells[0].strip().lower() in ("total", "sum"):
            raise Damaged("it is a total, not a job")
        for name, words in zip(self._names, cells):
            if name == _JOB:
                job = re.fullmatch(r"\s*(\d+)[.,](\d+)\s*", words)
                if job:
                    values.setdefault("ClusterId", float(job[1]))
                    values.setdefault("ProcId", float(job[2]))
            elif name:
                values[name] = cell(name, words, self._delimiter)
        return values

    def _cells(self, row: str) -> list[str]:
        cells, width = _split(row, self._delimiter), len(self._names)
        if self._needed <= len(cells) <= width and (
            len(cells) == width or self._delimiter != _SPACES
        ):
            return cells
        mismatch = f"it has {len(cells)} cells under {width} headings"
        if self._delimiter != _SPACES:
            if len(cells) < width or any(map(str.strip, cells[width:])):
                raise Damaged(mismatch)
            return cells
        # Values are blank or have spaces in them. Their places can tell which is which.
        starts = [0, *self._starts[1:]]
        if len(row) > starts[-2] and all(row[at - 1 : at] in ("", " ") for at in starts[1:]):
            placed = [row[a:b].strip() for a, b in zip(starts, [*starts[1:], len(row)])]
            if not any(name and " " in words for name, words in zip(self._names, placed)):
                return placed
        if len(cells) > width and self._names[-1] is None and self._needed == width - 1:
            return cells
        raise Damaged(f"{mismatch}; if values have spaces in them, use -af:ht or -long")
