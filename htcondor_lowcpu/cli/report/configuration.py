"""A suggested rule as lines of HTCondor's configuration, in which users' names stay text. Pure."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from ... import text
from .suggest import FEWEST_RUNS
from .summary import Report

_LONGEST_NAME = 100  # The history cuts a name there.
_PLAIN = re.compile(r"\w[\w.-]*", re.A)
_PROBLEMS = {
    "too few runs": f"That is too few: it takes {FEWEST_RUNS}, which end at different times. "
    "Record for longer.",
    "too many exceptions": "So many of them pause for eight hours that no short list covers them. "
    "Try a lower --limit, or exempt such work.",
}


def render(report: Report) -> str:
    suggestion = report["suggestion"]
    lines = [
        textwrap.fill(paragraph, 100, initial_indent="# ", subsequent_indent="#   ")
        for paragraph in _comments(report)
    ]
    if suggestion["timeout"]:
        lines.append(f"LOWCPU_DEFAULT_LIMIT = {suggestion['limit']:g}")
        cases = [f"{_test(each)} ? {each['timeout']} :" for each in suggestion["exceptions"]]
        parts = ["LOWCPU_DEFAULT_TIMEOUT =", *cases, str(suggestion["timeout"])]
        lines.append((" \\\n    " if cases else " ").join(parts))
    return "\n".join(lines)


def _comments(report: Report) -> Iterator[str]:
    suggestion = report["suggestion"]
    runs = f"{text.count(suggestion['runs'], 'run')} of five minutes or more that a default binds"
    if report["nodes"] and (failed := report["nodes"]["failed"]):
        yield f"The histories of {text.count(len(failed), 'node')} are missing or incomplete."
    if not suggestion["timeout"]:
        yield f"No rule is suggested. The records have {runs}. {_PROBLEMS[suggestion['problem']]}"
        return
    trial = suggestion["trial"]
    yield (
        f"The records have {runs}. A rule was fitted on the earlier {trial['fitted_runs']:,}, "
        f"and tried on the later {trial['tried_runs']:,}:"
    )
    yield _result("With its exceptions", trial["suggested"])
    for flat in trial["flat"]:
        yield _result(f"A flat {text.duration(flat['timeout'])}", flat)
    yield "The rule below is fitted in the same way on all runs. Times are in seconds."
    if not all(each["timeout"] for each in suggestion["exceptions"]):
        yield "0 means no default, for work that paused for over eight hours."


def _result(name: str, tried: dict[str, Any]) -> str:
    unknown = f", and {tried['unknown']:,} that may be false" if tried["unknown"] else ""
    return (
        f"- {name}: {text.count(tried['false'], 'false hold')}{unknown}; "
        f"{text.hours(tried['freed_core_hours'])} core-hours gained."
    )


def _test(exception: dict[str, Any]) -> str:
    owner, command, tests = exception["owner"], exception["command"], []
    if owner is not None:
        is_plain = _PLAIN.fullmatch(owner) and len(owner) < _LONGEST_NAME
        tests.append(f'Owner =?= "{owner}"' if is_plain else _matches("Owner", "^", owner))
    if command is not None:
        tests.append(_matches("Cmd", "(^|/)", command))
    return " && ".join(tests)


def _matches(attribute: str, start: str, name: str) -> str:
    """It has no quote, backslash or macro, as each layer of HTCondor reads those in its own way.

    Any punctuation matches in their place, which can only give more jobs the longer timeout.
    """
    pattern = ""
    for is_awkward, characters in itertools.groupby(name, _is_awkward):
        words = re.sub(r"[.$*+?(){}|]", r"[\g<0>]", "".join(characters))
        pattern += "[^[:alnum:]/]+" if is_awkward else words
    end = "$" if len(name) < _LONGEST_NAME else ""
    return f'regexp("{start}{pattern}{end}", {attribute}) =?= true'


def _is_awkward(character: str) -> bool:
    return character in '"\\[]^\ufffd' or not character.isprintable()
