"""Numbers and times as people and spreadsheets write them."""

from __future__ import annotations

import re
from typing import Any

from . import attributes
from .headings import SPACES

_BLANKS = ("", "undefined", "null", "none", "nan", "n/a", "na", "#n/a", "-", "?", "[?]")
_PLAIN = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?", re.I | re.A)
_ONE_GROUP = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"(-?\d{1,3}([.,' \xa0\u202f\u2019])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_DURATION = re.compile(r"(?:(\d+)(?:[-+ ]| days?,? ))?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")


def value(name: str, words: str, delimiter: str = "") -> Any:
    """The value of the attribute `name`. The table's `delimiter` shows what a comma means."""
    words = words.strip()
    if name in attributes.STRINGS:
        return None if words in ("", "undefined") else words
    if words.lower() in _BLANKS:
        return None
    number, two_ways = words.replace("\u2212", "-"), "which could be {}; export plain numbers"
    lone = _ONE_GROUP.fullmatch(number)
    if lone and not name.endswith("Usage") and (delimiter == ";" or lone[1] == ","):
        if delimiter != ",":
            return attributes.unusable(name, words, two_ways.format("thousands or decimals"))
        return float(number.replace(",", ""))
    if _PLAIN.fullmatch(number.replace(",", ".")):
        return float(number.replace(",", "."))
    if grouped := _GROUPED.fullmatch(number):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    time = _DURATION.fullmatch(number)
    if not time or name not in attributes.COUNTERS + attributes.DURATIONS:
        return attributes.unusable(name, words)
    seconds = sum(float(n or 0) * unit for n, unit in zip(time.groups(), (86400, 3600, 60, 1)))
    if time[1] or time[4]:
        return seconds
    if delimiter == SPACES:  # HTCondor's interval() gives m:ss, but a spreadsheet h:mm.
        return seconds / 60
    return attributes.unusable(name, words, two_ways.format("hours or minutes"))
