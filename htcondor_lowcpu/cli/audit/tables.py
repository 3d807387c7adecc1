"""-af output and CSV exports: something that names the columns, then a job a row."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from ... import text
from . import headings
from .attributes import SPACES, Values, from_cell
from .headings import Heading, split
from .source import LINE, MAX_RECORD, Damaged, Source, Unreadable, quoted

_RULE = re.compile(r"[-=+:|,;\s\"]*")  # A line drawn under a heading, or an empty row.
# A line that ends inside a quoted cell, and a line that closes such a cell.
_OPENS = re.compile(r'(?:^|[,;\t|]) *"[^"]*(?:""[^"]*)*$')
_CLOSES = re.compile(r'[^"]*(?:""[^"]*)*" *(?:[,;\t|]|$)')
_VALUE = re.compile(r"\W*(\d|undefined)")
_COUNTERS = {"RemoteUserCpu", "CumulativeRemoteUserCpu"}
_WITHOUT = {
    "RemoteSysCpu": "CPU is user time only",
    "NumJobStarts": "a job that ran several times may be misjudged",
    "CumulativeRemoteUserCpu": "double counting cannot be seen",
}


def starts(text: str, labels: headings.Labels) -> Iterator[tuple[int, bool]]:
    """The offset of each line that names attributes, and whether rows follow. Prose has none."""
    rows = list(islice(_rows((line.start(), line[0]) for line in re.finditer(".+", text)), 200))
    found = [headings.of(row, labels) for _, row in rows]
    for index, heading in enumerate(found):
        if heading:
            below = takewhile(lambda n: not found[n], range(len(rows))[index + 1 :][:3])
            yield rows[index][0], any(_fits(heading, rows[n][1]) for n in below)


def read(source: Source, labels: headings.Labels) -> Iterator[tuple[int, Values]]:
    """`source` is at the heading. Several tables can follow one another."""
    rows = _rows((line, record[1:]) for line, record, _ in source.records(LINE))
    heading, proposed = _checked(source, headings.of(next(rows, (0, ""))[1], labels)), None
    prose, first_prose = 0, (0, "")
    for line, row in rows:
        if proposed and proposed != heading and _fits(proposed, row):
            heading = _checked(source, proposed)
        try:
            yield line, _values(heading, row)
            proposed = None
        except Damaged as cause:
            if new := headings.of(row, labels):
                proposed = new
            elif labels and headings.DEFINITION.match(row):
                continue
            elif _is_prose(row):
                prose, first_prose = prose + 1, first_prose if prose else (line, row)
            else:
                source.damaged(line, f"skipped the row: {cause}")
    if prose:
        line, row = first_prose
        source.note(f"line {line}: skipped {text.count(prose, 'line')} of text, from {quoted(row)}")


def _rows(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    return headings.unwrapped(row for row in _joined(lines) if not _RULE.fullmatch(row[1]))


def _joined(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Lines, joined where a quoted cell has line breaks in it."""
    held: list[tuple[int, str]] = []
    size = 0
    for line, row in lines:
        odd, size = row.count('"') % 2, size + len(row) + 100 if held else 0
        if held and odd and _CLOSES.match(row):
            line, row, odd, held = held[0][0], "\n".join([*(r for _, r in held), row]), 0, []
        elif odd or size > MAX_RECORD:  # A quote that was never closed must not swallow good rows.
            yield from held
            held = []
        if held or (odd and _OPENS.search(row)):
            held.append((line, row))
        else:
            yield line, row
    yield from held


def _checked(source: Source, heading: Heading | None) -> Heading:
    if not heading or not _COUNTERS & set(heading.names):
        raise Unreadable(source.failure or "it has no RemoteUserCpu column. Add it, or use -long")
    for name, consequence in _WITHOUT.items():
        if name not in heading.names:
            source.note(f"there is no {name} column, so {consequence}")
    return heading


def _fits(heading: Heading, row: str) -> bool:
    try:
        return float in map(type, _values(heading, row).values())
    except Damaged:
        return False


def _values(heading: Heading, row: str) -> Values:
    cells = _cells(heading, row)
    if cells[0].strip().lower() in ("total", "sum"):
        raise Damaged("it is a total, not a job")
    named = zip(heading.names, cells)
    values = {name: from_cell(name, words, heading.delimiter) for name, words in named if name}
    if not any(type(values.get(name)) is float for name in _COUNTERS) and _is_prose(row):
        raise Damaged("it is text")
    return values


def _is_prose(row: str) -> bool:
    """Few of its words are values, and it does not start with one as most rows do."""
    values = [bool(_VALUE.match(word)) for word in re.findall(r"[^\s,;|]+", row)]
    return not any(values[:1]) and 3 * sum(values) <= len(values)


def _cells(heading: Heading, row: str) -> list[str]:
    names, delimiter, places, pattern = heading
    delimiter = SPACES if delimiter == "\t" not in row else delimiter  # A terminal expands tabs.
    cells, width = split(row, delimiter), len(names)
    mismatch = f"it has {len(cells)} cells under {width} headings"
    if delimiter != SPACES and (any(names[len(cells) :]) or any(map(str.strip, cells[width:]))):
        raise Damaged(mismatch)
    if delimiter != SPACES or len(cells) == width:
        return cells
    if pattern and (shaped := re.fullmatch(pattern, " ".join(row.split()))):
        return list(shaped.groups())
    # Some values are blank or have spaces in them, so cut the row where the headings start.
    if places and len(row) > [0, *places][-2] and all(row[at - 1 : at] in " " for at in places):
        placed = [row[a:b].strip() for a, b in zip([0, *places], [*places, len(row)])]
        if not any(" " in words for n, words in zip(names, placed) if n and n != "Cmd"):
            return placed
    if len(cells) > width and names[-1] in (None, "Cmd") and names[-2] not in (None, "Cmd"):
        return cells
    raise Damaged(f"{mismatch}; if values have spaces in them, use -af:ht or -long")
