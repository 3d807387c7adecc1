"""The job attributes that the audit reads, and their values."""

from __future__ import annotations

import functools
import itertools
import json
import operator
import re
from collections.abc import Iterable, Iterator
from typing import Any

from .. import ads
from .source import Damaged, quoted

COUNTERS = ("RemoteUserCpu", "RemoteSysCpu", "CumulativeRemoteUserCpu", "CumulativeRemoteSysCpu")
DURATIONS = (
    "RemoteWallClockTime",
    "LastRemoteWallClockTime",
    "ActivationDuration",
    "CommittedTime",
    "CumulativeSuspensionTime",
)
NUMBERS = (
    *("ClusterId", "ProcId", *COUNTERS, *DURATIONS, "CpusUsage"),
    *("NumJobStarts", "NumShadowStarts", "NumJobReconnects", "JobUniverse", "JobStatus"),
    *("ServerTime", "ShadowBday"),
)
STRINGS = ("Owner", "GlobalJobId", "LastRemoteHost", "RemoteHost")
NAMES = NUMBERS + STRINGS

# By the names above: a float for each of NUMBERS, a str for each of STRINGS. None is unknown.
Values = dict[str, Any]

_BY_LETTERS = {name.lower(): name for name in NAMES}
_LONG_INTEGER = re.compile(r"\s*-?\d{19,}\s*")
_KEPT_VALUES, _KEPT_LENGTH = 50_000, 200


@functools.lru_cache(maxsize=4096)
def known(spelling: str) -> str | None:
    """The attribute that a key or heading means, such as RemoteUserCpu for `remote_user_cpu`."""
    return _BY_LETTERS.get(re.sub(r"[\s_\"'-]", "", spelling).lower())


def is_job(values: Values) -> bool:
    return "ClusterId" in values or "RemoteUserCpu" in values or "CumulativeRemoteUserCpu" in values


def parse(name: str, source: str) -> float | str | None:
    """The value of an attribute that is written as in a history file."""
    if _LONG_INTEGER.fullmatch(source) and name in NUMBERS:
        return float(source)  # The bindings would turn it into 0.
    # Within brackets the parser must consume it all. Old syntax has its own rule for a final \".
    whole = source if source.rstrip().endswith('\\"') else f"({source})"
    try:
        # Not as an ExprTree: classad2 leaks 400 bytes for each of those.
        result = ads.classad.parseOne(f"A = {whole}\n", ads.classad.Parser.Old).eval("A")
    except Exception:  # The bindings raise many types.
        raise Damaged(f"{name} has the unreadable value {quoted(source)}") from None
    if name in STRINGS:
        return result if isinstance(result, str) else None
    if type(result) in (int, float):
        return float(result)
    if isinstance(result, ads.classad.Value) and result.name == "Undefined":
        return None
    raise Damaged(f"{name} is {quoted(source)}, which is not a number")


class _Parsed(dict[str, Any]):
    """Values by their source text, for attributes of the same type as `example`."""

    def __init__(self, example: str, literal: str) -> None:
        self._example, self._literal = example, re.compile(f"^{literal}$", re.M | re.A)

    def __missing__(self, source: str) -> object:
        value = parse(self._example, source)
        if len(source) <= _KEPT_LENGTH:
            self[source] = value
        return value

    def learn(self, lines: str) -> None:
        if len(self) > _KEPT_VALUES:
            self.clear()
        sources = self._literal.findall(lines)
        ad = ads.classad.ClassAd(f"[A = {{{','.join(sources)}}}]")
        self.update(zip(sources, json.loads(ad.printJson(), parse_int=float)["A"]))


class BulkParser:
    """Many values recur from job to job, and the bindings are far quicker with many at once."""

    def __init__(self) -> None:
        self._numbers = _Parsed(NUMBERS[0], r"-?(?:0|[1-9]\d{0,17})(?:\.\d{1,30})?(?:E[-+]\d\d)?")
        self._strings = _Parsed(STRINGS[0], rf'"[-\w.@#]{{0,{_KEPT_LENGTH}}}"')
        self._layout = functools.lru_cache(maxsize=1000)(self._lay_out)

    def _lay_out(self, spellings: tuple[str, ...]) -> tuple[list[str], list[_Parsed]]:
        names = [known(spelling) or spelling for spelling in spellings]
        return names, [self._strings if name in STRINGS else self._numbers for name in names]

    def parse(self, records: list[list[tuple[str, str]]]) -> Iterator[Values]:
        """Each record is a list of (name, source). One with a bad value gives no values."""
        columns = [tuple(zip(*pairs)) or ((), ()) for pairs in records]
        new: Iterable[str] = itertools.chain.from_iterable(column[1] for column in columns)
        for parsed in self._numbers, self._strings:
            new = itertools.filterfalse(parsed.__contains__, new)
        lines = "\n".join(set(new))
        self._numbers.learn(lines)
        self._strings.learn(lines)
        for spellings, sources in columns:
            names, tables = self._layout(spellings)
            try:
                yield dict(zip(names, map(operator.getitem, tables, sources)))
            except Damaged:
                yield {}
