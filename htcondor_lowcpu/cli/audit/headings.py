"""What names a table's columns: its heading, a print format, or the -af command above it."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .attributes import SPACES, known
from .source import MAX_RECORD

_ONE_WORD, _ANY_WORDS = r"\S+", ".*?"
# What a column of a print format has, by words in its definition. Any other has one word.
_SHAPES = {
    r"PRINTAS +(Q?DATE|DUE_DATE)": r"\d+/\d+ \d+:\d\d|\S+",
    r"PRINTAS +READABLE_": r"[\d.]+ \w?B|\S+",
    r"\b(Cmd|Args|Arguments)\b|Reason|BatchName|JOB_(COMMAND|DESCRIPTION)": _ANY_WORDS,
}
_COLUMN = re.compile(r"""^[ \t]*(\S.{0,200}?)[ \t]+AS[ \t]+("[^"]*"|'[^']*'|\S+)(.*)""", re.M)
_KEYWORDS = "SELECT|WHERE|AND|GROUP BY|SUMMARY"
# Any line of a print format.
DEFINITION = re.compile(rf"[ \t]*(?:{_KEYWORDS})\b|.{{1,200}}[ \t](?:AS|PRINTAS|PRINTF|WIDTH)[ \t]")
_NO_HEADING = re.compile(r"condor_(?:history|q)\b|(?<!\S)-(?:af|autoformat)\b|[a-z] = [\d\"]", re.I)
_ARGUMENT = r"""(?:'[^']*'|"[^"]*"|[^\s\\`"|>;]+)"""
_OPTION = rf"(?<!\S)-(?:af|autoformat|format +{_ARGUMENT})"
_BARE_AF = re.compile(rf"{_OPTION}(:[^\shln]*)?(?!\S)(?!.*\b(?:awk|cut)\b)(.*)")
_COLUMNS = re.compile(rf"(?:[\s\\]+(?!-|\d>){_ARGUMENT})*")
_NAMES = re.compile(r"\s*(?:[A-Z]\w+\s+)*([A-Z]\w+)(?:\s+[-|\\].*)?\s*")
_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')


class Column(NamedTuple):
    """Of a print format."""

    name: str | None
    shape: str = _ONE_WORD


Labels = dict[str, Column]  # By heading.


class Heading(NamedTuple):
    names: list[str | None]
    delimiter: str
    places: list[int]  # Where each column after the first starts in the heading line.
    pattern: str = ""  # Of a row, with a group for each column, if a print format tells that.


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == SPACES:
        return [word.strip('"') for word in _WORD.findall(line)]
    csv.field_size_limit(3 * MAX_RECORD)
    line = line.replace("\n", " ").replace("\0", "\ufffd")  # The csv module can refuse either.
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def labels_in(text: str) -> Labels:
    """The labels of a print format that was pasted above or below its table."""
    start = re.search(r"\n[ \t]*SELECT\b| PRINTAS ", "\n" + text)  # SELECT may be left out.
    columns = _COLUMN.findall(text[max(0, start.start() - 2000) :][:12_000]) if start else []
    return {label.strip("\"' "): _column(value, rest) for value, label, rest in columns}


def _column(value: str, rest: str) -> Column:
    shapes = (shape for words, shape in _SHAPES.items() if re.search(words, value + rest))
    return Column("ID" if "JOB_ID" in rest else known(value), next(shapes, _ONE_WORD))


def _pattern(columns: list[Column | None]) -> str:
    """Nothing shows where one column of free text ends and another begins."""
    shapes = [column.shape for column in columns if column]
    is_clear = len(shapes) == len(columns) and shapes.count(_ANY_WORDS) <= 1
    return " ".join(f"({shape})" for shape in shapes) if is_clear else ""


def of(line: str, labels: Labels) -> Heading | None:
    if len(line) > 100_000 or "\0" in line or (labels and DEFINITION.match(line)):
        return None
    if command := _BARE_AF.search(line):
        flags, columns = command[1] or "", _COLUMNS.findall(re.sub(_OPTION, "", command[2]))[0]
        words = re.findall(_ARGUMENT, columns)
        delimiter = "\t" if "t" in flags else "," if "," in flags else SPACES
        options = [Heading([*["ID"] * ("j" in flags), *map(known, words)], delimiter, [])]
    elif _NO_HEADING.search(line):
        return None
    else:
        for label in sorted(labels, key=len, reverse=True):  # One can be part of another.
            line = line.replace(label, label.replace(" ", "\1"))  # To keep it one word.
        named = {label.replace(" ", "\1"): column for label, column in labels.items()}
        places = [word.start() for word in _WORD.finditer(line)][1:]
        options = []
        for delimiter in ("\t", ";", ",", "|", SPACES):
            cells = [cell.strip() for cell in split(line, delimiter)]
            names = [named[cell].name if cell in named else known(cell) for cell in cells]
            options.append(Heading(names, delimiter, places, _pattern([*map(named.get, cells)])))
    best = max(options, key=lambda heading: len(set(heading.names) - {None}))
    return best if len(set(best.names) - {None}) >= 2 else None


def unwrapped(rows: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """A command that the shell or a mailer broke over several lines becomes one row."""
    first, command = 0, ""
    for line, row in rows:
        # A row of names continues the command. If it repeats the command's names, it is a heading.
        more = command and _NAMES.fullmatch(row)
        if (more and more[1] not in command.rpartition(" -a")[2].split()) or command.endswith("\\"):
            command += " " + row.rstrip()
            continue
        if command:
            yield first, command
        first, command = line, row.rstrip() if _BARE_AF.search(row) else ""
        if not command:
            yield line, row
    if command:
        yield first, command
