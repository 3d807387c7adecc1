"""Job ads and events that name each value, in JSON, XML or -af:l, as the objects of JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from . import attributes
from .attributes import Values
from .source import LINE, MAX_RECORD, Damaged, Source, Unreadable, quoted, too_large

Objects = Iterator[tuple[int, dict[str, Any]]]  # Each with its line.

_CONTENT = re.compile(r"[^\s,\[\]]")
_ANY_OBJECT = re.compile(r"(?:\n[ \t\[]*|\}\s*,\s*)(?=\{)")
_EXPRESSION = re.compile(r"/Expr\((.*)\)/", re.S)
# HTCondor prints control characters bare. Integers as floats cannot overflow.
_DECODER = json.JSONDecoder(strict=False, parse_int=float)
_NEXT_XML = re.compile(r"(?<=.)(?=\n[ \t]*<c>)", re.S)  # A nested ad does not start a line.


def _from_json(source: Source) -> Objects:
    """The layout does not matter. After a damaged object, reading goes on at the next."""
    more = True
    while more:
        more = source.fill(2 * MAX_RECORD)
        buffer, line, position = source.buffer, source.line, 0
        # An object that starts before here ends within the buffer, or is too large.
        horizon = len(buffer) - MAX_RECORD if more else len(buffer)
        while position < horizon:
            start = match.start() if (match := _CONTENT.search(buffer, position)) else len(buffer)
            line += buffer.count("\n", position, start)
            if (position := start) >= horizon:
                break
            try:
                if buffer[start] != "{":
                    raise ValueError
                found, position = _DECODER.raw_decode(buffer, start)
            except (ValueError, RecursionError) as problem:
                found, position = None, _next_object(buffer, start)
                cause = _cause(problem, buffer, start, source.line)
            if position - start > MAX_RECORD:
                raise Unreadable(too_large(line))
            if found is None:
                source.damaged(line, cause)
            else:
                yield line, found
            line += buffer.count("\n", start, position)
        source.consume(position)


def _cause(problem: Exception, buffer: str, start: int, first_line: int) -> str:
    if isinstance(problem, json.JSONDecodeError):
        line = first_line + problem.lineno - 1
        return f"skipped invalid JSON: {problem.msg.removesuffix(' at')} at line {line}"
    words = buffer[start : start + 100].partition("\n")[0]
    return f"skipped text that is not a job ad, from {quoted(words)} on"


def _next_object(buffer: str, start: int) -> int:
    """The next object at the depth of the damaged one, where the layout shows its depth."""
    indent = buffer[max(0, start - 20) : start].rpartition("\n")[2]
    laid_out = buffer[start] == "{" and not indent.strip()
    match = (re.compile(rf"\n{indent}(?=\{{)") if laid_out else _ANY_OBJECT).search(buffer, start)
    return match.end() if match else len(buffer)


def _from_xml(source: Source) -> Objects:
    for line, record, _ in source.records(_NEXT_XML):
        try:
            ad = ElementTree.fromstring(record.rpartition("</c>")[0] + "</c>")
            yield line, {attribute.get("n", ""): _xml_value(attribute[0]) for attribute in ad}
        except (ElementTree.ParseError, IndexError, ValueError):
            source.damaged(line, "skipped a record that is cut off or is not XML")


def _xml_value(element: ElementTree.Element) -> object:
    words = element.text or ""
    others = {"s": words, "e": f"/Expr({words})/", "b": element.get("v") == "t"}
    return float(words) if element.tag in ("i", "r") else others.get(element.tag)


def _from_labels(source: Source) -> Objects:
    """-af:l output: a job a line, each value after its name."""
    for line, row, _ in source.records(LINE):
        if row.strip():
            words = [word.strip(' \t,"') for word in re.split(r"(?<!\S)(\S+) = ", row)]
            yield line, dict(zip(words[1::2], words[2::2]))


# By how the data starts.
READERS = {
    r'^[ \t]*(?:\[\s*)?\{\s*"|^[ \t]*\[\s*\]\s*\Z': _from_json,
    r"^[ \t]*<c>": _from_xml,
    r'^[ \t]*\w\S* = (?:"[^"\n]*"|[^\s"\[{]+),?[ \t]+\w\S* = ': _from_labels,
}


def ads(source: Source, objects: Objects) -> Iterator[tuple[int, Values]]:
    for line, found in objects:
        try:
            pairs = zip(map(attributes.known, found), found.values())
            yield line, {name: _value(name, value) for name, value in pairs if name}
        except Damaged as cause:
            source.damaged(line, f"skipped the record: {cause}")


def _value(name: str, value: object) -> object:
    if isinstance(value, str):
        if expression := _EXPRESSION.fullmatch(value):
            return attributes.parse(name, expression[1])
        return value if name in attributes.STRINGS else attributes.from_cell(name, value)
    if value is None or name in attributes.STRINGS:
        return None
    return value if isinstance(value, float) else attributes.unusable(name, value)
