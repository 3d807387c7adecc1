from __future__ import annotations

from typing import NamedTuple

FINE, WARNING, ERROR = "ok", "warning", "error"


class Finding(NamedTuple):
    """An error means that the node will not do its job; a warning, that it will do it less well."""

    level: str
    subject: str
    message: str
    fix: str = ""


def untried(what: str) -> Finding:
    """For a test that only root can make."""
    return Finding(WARNING, "access", f"{what} was not tried.", "Run this as root.")
