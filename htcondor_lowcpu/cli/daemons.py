"""Reaching collectors, schedds and startds, with errors that name the cause."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterator
from typing import Any

from ..condor import ads
from .errors import CommandError


def add_pool_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-pool", "--pool", metavar="HOST[:PORT]", help="the collector to ask")


def reach(options: argparse.Namespace) -> list[str]:
    """The arguments that lead another command to the same schedd."""
    given = {"-pool": options.pool, "-name": options.name}
    return [word for option in given.items() if option[1] for word in option]


def constraint(source: str) -> str:
    try:
        ads.parse_expression(source)
    except ValueError as problem:
        raise CommandError(f"the constraint {source!r:.200} {problem}") from None
    return f"({source})"


@contextlib.contextmanager
def asking(whom: str, fix: str) -> Iterator[None]:
    """Turn whatever the bindings raise into a CommandError."""
    try:
        yield
    except (CommandError, ModuleNotFoundError, BrokenPipeError):
        raise
    except Exception as problem:
        said = " ".join(str(problem).split()).rstrip(".")
        raise CommandError(f"cannot ask {whom}: {said}", fix=fix) from None


def query_collector(pool: str | None, kind: str, where: str, projection: list[str]) -> list[ads.Ad]:
    whom = f"the collector {pool}" if pool else "the collector"
    with asking(whom, "Check that it runs, or name another with -pool."):
        return ads.query_collector(pool, kind, where, projection)


def schedd(pool: str | None, name: str | None) -> Any:
    """The named schedd, or else this machine's."""
    if not name:
        with asking("this machine's schedd", "Name an access point with -name."):
            return ads.htcondor().Schedd()
    quoted = ads.bindings().quote(name)
    found = query_collector(pool, "Schedd", f"Name == {quoted} || Machine == {quoted}", [])
    if not found:
        raise CommandError(f"there is no schedd named {name}; condor_status -schedd lists them")
    found.sort(key=lambda ad: ads.string(ad, "Name").lower() != name.lower())
    return ads.htcondor().Schedd(found[0])
