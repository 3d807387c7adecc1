"""Charts in plain HTML, so that they need no script, reflow, print and can be read aloud."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ... import text


class Part(NamedTuple):
    name: str
    amount: float
    colour: str  # A class of the style sheet.
    figure: str = ""  # The amount, for people.


def escape(words: str, limit: int = 2000) -> str:
    """All text goes through here on its way into the page."""
    return html.escape(text.printable(words, limit))


def legend(parts: Sequence[Part]) -> str:
    entries = (
        f'<li><i class="{part.colour}"></i>{escape(part.name)} <b>{escape(part.figure)}</b></li>'
        for part in parts
    )
    return f'<ul class="legend">{"".join(entries)}</ul>'


def stack(parts: Sequence[Part], whole: float) -> str:
    pieces = (
        f'<i class="{part.colour}" style="width:{100 * part.amount / whole:.2f}%" '
        f'title="{escape(part.name)}: {escape(part.figure)}"></i>'
        for part in parts
        if part.amount
    )
    return f'<div class="stack">{"".join(pieces)}</div>'


def bars(
    kinds: Sequence[Part],
    rows: Sequence[tuple[str, list[float], str]],
    show: Callable[[float], str],
) -> str:
    """A row has a label, an amount for each of the `kinds`, and a remark. A legend follows."""
    longest, lines = max((sum(amounts) for _, amounts, _ in rows), default=0), ""
    for label, amounts, remark in rows:
        parts = [Part(kind.name, n, kind.colour, show(n)) for kind, n in zip(kinds, amounts)]
        lines += f"<span>{escape(label, 60)}</span>{stack(parts, longest)}"
        lines += f"<span>{escape(remark)}</span>"
    return f'<div class="bars">{lines}</div>{legend(kinds)}'


def columns(parts: Sequence[Part]) -> str:
    """A column for each part, against an axis of round figures."""
    top = _round_up(max(part.amount for part in parts))
    axis = (f"<span>{top * part:,.10g}</span>" for part in (1, 0.5, 0))
    every = math.ceil(len(parts) / 7)
    drawn = (
        f'<div title="{escape(part.name)}: {escape(part.figure)}">'
        f'<i class="{part.colour}" style="height:{100 * part.amount / top:.2f}%"></i>'
        f"<span>{'' if number % every else escape(part.name)}</span></div>"
        for number, part in enumerate(parts)
    )
    return (
        f'<div class="columns"><div class="axis">{"".join(axis)}</div>'
        f'<div class="plot">{"".join(drawn)}</div></div>'
    )


def _round_up(amount: float) -> float:
    power = 10.0 ** math.floor(math.log10(amount or 1))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10, 20) if step * power >= amount)
