"""Constraints that pick jobs by their ids, and that cost a schedd little however many there are.

A schedd tests a constraint on every job, and searches a list one entry at a time. So consecutive
numbers become a range, and many ranges become a binary search.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_MOST_IN_A_ROW = 8


class _Range(NamedTuple):
    first: int
    last: int
    test: str  # What else must hold for these numbers. It may be empty.


def selecting(ids: Iterable[tuple[int, int | None]]) -> str:
    """Each id is a cluster and a process. None stands for all of the cluster's processes."""
    by_cluster, whole = defaultdict[int, dict[int, str]](dict), {}
    for cluster, process in ids:
        if process is None:
            whole[cluster] = ""
        else:
            by_cluster[cluster][process] = ""
    parts = {cluster: _choice("ProcId", processes) for cluster, processes in by_cluster.items()}
    return _choice("ClusterId", {**parts, **whole}) or "false"


def _choice(attribute: str, tests: Mapping[int, str]) -> str:
    ranges: list[_Range] = []
    for number, test in sorted(tests.items()):
        if ranges and ranges[-1][1:] == (number - 1, test):
            ranges[-1] = _Range(ranges[-1].first, number, test)
        else:
            ranges.append(_Range(number, number, test))
    return _search(attribute, ranges)


def _search(attribute: str, ranges: list[_Range]) -> str:
    if len(ranges) > _MOST_IN_A_ROW:
        middle = len(ranges) // 2
        lower, upper = _search(attribute, ranges[:middle]), _search(attribute, ranges[middle:])
        return f"({attribute} < {ranges[middle].first} ? {lower} : {upper})"
    clauses = []
    for first, last, test in ranges:
        within = f"{attribute} >= {first} && {attribute} <= {last}"
        number = f"{attribute} == {first}" if first == last else within
        clauses.append(f"{number} && ({test})" if test else number)
    return " || ".join(clauses)
