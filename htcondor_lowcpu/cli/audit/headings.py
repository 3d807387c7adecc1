"""What names a table's columns: its heading, a print format, or the -af command above it."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Optional

from .attributes import known
from .source import MAX_RECORD

SPACES = " "
Labels = dict[str, Optional[str]]  # The attribute under each heading of a print format.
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


class Heading(NamedTuple):
    names: list[str | None]
    delimiter: str
    places: list[int]  # Where each column after the first starts in the heading line.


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
    return {h.strip("\"' "): "ID" if "JOB_ID" in rest else known(e) for e, h, rest in columns}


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
        named = {label.replace(" ", "\1"): name for label, name in labels.items()}
        places = [word.start() for word in _WORD.finditer(line)][1:]
        options = [
            Heading([named.get(c, known(c)) for c in map(str.strip, split(line, d))], d, places)
            for d in ("\t", ";", ",", "|", SPACES)
        ]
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
