"""Figures and users' text, as people should see them."""

from __future__ import annotations

import re

_UNSAFE_IN_ADS = re.compile(r"[^ -~]|[\\$]")


def _clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def inert(text: str, limit: int = 400) -> str:
    """Text that is safe inside a quoted string of either ClassAd syntax, and as a log line."""
    return _UNSAFE_IN_ADS.sub("?", _clip(text, limit)).replace('"', "'")


def printable(text: str, limit: int = 400) -> str:
    """Text that a terminal shows and does not obey. Unlike `inert`, it keeps any alphabet."""
    text = _clip(text, limit)
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def duration(seconds: float) -> str:
    """The two largest units: 45s, 1m 30s, 2h, 3d 4h."""
    whole = max(0, round(seconds))
    for size, unit, smaller, subunit in (
        (86400, "d", 3600, "h"),
        (3600, "h", 60, "m"),
        (60, "m", 1, "s"),
    ):
        if whole >= size:
            rest = whole % size // smaller
            return f"{whole // size}{unit}" + (f" {rest}{subunit}" if rest else "")
    return f"{whole}s"


def percent(rate: float) -> str:
    """A measured rate. It is rounded down, so a rate under a limit never reads as the limit."""
    steps = 100 if 0.01 <= rate < 0.1 else 10
    return f"{int(rate * steps + 1e-6) / steps:g}%"


def rate(bytes_a_second: float) -> str:
    """Two or three digits: 850 B/s, 1.2 kB/s, 31 MB/s."""
    for size, unit in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if bytes_a_second >= size:
            amount = bytes_a_second / size
            return f"{round(amount, 1 if amount < 10 else 0):g} {unit}/s"
    return f"{bytes_a_second:.0f} B/s"


def cores(amount: float) -> str:
    """A slot's size: 1 core, 8 cores."""
    return f"{amount:g} {'core' if amount == 1 else 'cores'}"


def cores_used(amount: float) -> str:
    """A measured number of cores, without the unit: <0.1, 1.1, 30.0."""
    return "<0.1" if amount < 0.05 else f"{amount:.1f}"


def count(amount: int, singular: str, plural: str = "") -> str:
    return f"{amount:,} {singular if amount == 1 else plural or singular + 's'}"


def some(names: list[str], most: int) -> str:
    """The first few: a, b and 1,200 more."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def hours(amount: float) -> str:
    """A number of hours or core-hours, without the unit: 0, <0.1, 12.5, 1,200."""
    if 0 < amount < 0.05:
        return "<0.1"
    return f"{amount:,.0f}" if amount >= 100 or not amount else f"{amount:.1f}"
