"""Event logs and job ads in XML, as the objects that their JSON form would have."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from .source import Source

START = re.compile(r"^[ \t]*<c>", re.M)
_NEXT = re.compile(r"(?<=.)(?=\n[ \t]*<c>)", re.S)  # A nested ad does not start a line.


def objects(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, record, _ in source.records(_NEXT):
        try:
            ad = ElementTree.fromstring(record.rpartition("</c>")[0] + "</c>")
            yield line, {attribute.get("n", ""): _value(attribute[0]) for attribute in ad}
        except (ElementTree.ParseError, IndexError, ValueError):
            source.damaged(line, "skipped a record that is cut off or is not XML")


def _value(element: ElementTree.Element) -> object:
    words = element.text or ""
    others = {"s": words, "e": f"/Expr({words})/", "b": element.get("v") == "t"}
    return float(words) if element.tag in ("i", "r") else others.get(element.tag)
