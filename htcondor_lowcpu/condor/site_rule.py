"""A node's default rule as one short text, so that nodes can be compared from the collector."""

from __future__ import annotations

import zlib

from .. import text
from .settings import Settings


def described(site: Settings) -> str:
    """Expressions can be long, so a checksum stands for them. LowCPUMode has LOWCPU_ENFORCE."""
    if site.problems:
        return "none, as a knob is unusable"
    limit = "an expression" if "default_limit" in site.expressions else f"{site.default_limit:g}%"
    by_job = "default_timeout" in site.expressions
    timeout = "an expression" if by_job else f"{site.default_timeout:g} s"
    io_limit = f"{site.default_io_limit:.0f} B/s" if site.default_io_limit else "off"
    parts = [f"limit {limit}", f"timeout {timeout}", f"I/O limit {io_limit}"]
    if site.default_gpu_timeout:
        parts.append(f"GPU limit {site.default_gpu_limit:g}% for {site.default_gpu_timeout:g} s")
    if site.max_timeout:
        parts.append(f"longest timeout {text.duration(site.max_timeout)}")
    if site.min_limit:
        parts.append(f"lowest limit {site.min_limit:g}%")
    expressions = [site.exempt, site.enforce_if, *map(" ".join, site.expressions.items())]
    checksum = zlib.crc32(ascii([expression.split() for expression in expressions]).encode())
    return ", ".join([*parts, f"expressions {checksum:08x}"])


def default(site: Settings) -> str:
    """The default CPU rule in full, such as: 1% of a core for 30m."""
    limit, timeout = (site.expressions.get(f"default_{part}") for part in ("limit", "timeout"))
    limit = f"({limit})" if limit else f"{site.default_limit:g}"
    return f"{limit}% of a core for {timeout or text.duration(site.default_timeout)}"
