"""Durations, percentages and data rates, as people type them."""

from __future__ import annotations

import math
import re

MAX_SECONDS = 30 * 86400
MAX_PERCENT = 100_000

_NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"
_UNITS = {
    name: size
    for size, names in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
    }.items()
    for name in names.split()
}
_LONGEST_TEXT = 40
_MEGA = 1 << 20
_MOST_MEGAS = MAX_SECONDS / 60 * _MEGA  # The longest timeout, typed in minutes.


def seconds(given: object, most: float = MAX_SECONDS) -> float:
    """600, "600", "30m" or "1h 30m". A ValueError's text follows the value in a sentence."""
    # HTCondor 23.0 reads a bare 2m as a size, and gives the real number 2 * 1024 * 1024.
    if isinstance(given, float) and 0 < given == round(given / _MEGA, 2) * _MEGA <= _MOST_MEGAS:
        raise ValueError(f"is read as {given:,.0f} seconds; put {given / _MEGA:g}m in quotes")
    if isinstance(given, str) and len(given) <= _LONGEST_TEXT:
        text = given.strip().lower()
        if re.fullmatch(f"-?{_NUMBER}", text):
            given = float(text)
        elif re.fullmatch(rf"(?:{_NUMBER} *[a-z]+ *)+", text):
            parts = re.findall(rf"{_NUMBER} *([a-z]+)", text)
            if all(unit in _UNITS for _, unit in parts):
                given = sum(float(amount) * _UNITS[unit] for amount, unit in parts)
    return _in_range(given, most, "a number of seconds or a time such as '30m'", " seconds")


def percent(given: object, most: float = MAX_PERCENT) -> float:
    """5, "5" or "5%"."""
    if isinstance(given, str) and len(given) <= _LONGEST_TEXT:
        match = re.fullmatch(f"(-?{_NUMBER}) *%?", given.strip())
        if match:
            given = float(match[1])
    return _in_range(given, most, "a percentage such as 5", "%")


def gpu_percent(given: object) -> float:
    """A mean over GPUs, which cannot be over 100."""
    return percent(given, 100)


def io_limit(given: object) -> float:
    """Bytes a second: 1000, "1 MB/s" or "64 KiB". False gives 0: I/O does not count."""
    if given is False or (isinstance(given, str) and given.strip().lower() == "false"):
        return 0.0
    if isinstance(given, str) and len(given) <= _LONGEST_TEXT:
        if re.search("[KMG]i?b|bit|bps", given):
            raise ValueError("seems to be in bits; give bytes a second, such as '1 MB/s'")
        match = re.fullmatch(f"(-?{_NUMBER}) *(?:([kmg]?)(i?)b *(?:/ *s)?)?", given.strip().lower())
        if match:
            given = float(match[1]) * (1024 if match[4] else 1000) ** " kmg".index(match[3] or " ")
    limit = _in_range(given, 1e12, "bytes a second, a rate such as '1 MB/s', or false", " B/s")
    if not limit:
        raise ValueError("would excuse every job; use false if I/O is not to count")
    return limit


def _in_range(given: object, most: float, expected: str, unit: str) -> float:
    if isinstance(given, bool) or not isinstance(given, (int, float)) or math.isnan(given):
        raise ValueError(f"is not {expected}")
    if given < 0:
        raise ValueError("is negative")
    if given > most:
        raise ValueError(f"is over the maximum of {most:.0f}{unit}")
    return float(given)
