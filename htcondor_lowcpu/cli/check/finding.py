from __future__ import annotations

from typing import NamedTuple

FINE, WARNING, ERROR = "ok", "warning", "error"


class Finding(NamedTuple):
    """An error means that the node will not do its job; a warning, that it will do it less well."""

    level: str
    subject: str
    message: str
    fix: str = ""
