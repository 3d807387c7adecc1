"""A node's default rule as one short text, so that nodes can be compared from the collector."""

from __future__ import annotations

import zlib

from .. import text
from .settings import Settings


def described(site: Settings) -> str:
    """Expressions can be long, so a checksum stands for them. LowCPUMode has LOWCPU_ENFORCE."""
    if site.problems:
        return "none, as a knob is unusable"
    limit = "an expression" if site.limit_expression else f"{site.default_limit:g}%"
    timeout = "an expression" if site.timeout_expression else f"{site.default_timeout:g} s"
    io_limit = f"{site.default_io_limit:.0f} B/s" if site.default_io_limit else "off"
    parts = [f"limit {limit}", f"timeout {timeout}", f"I/O limit {io_limit}"]
    if site.default_gpu_timeout:
        parts.append(f"GPU limit {site.default_gpu_limit:g}% for {site.default_gpu_timeout:g} s")
    if site.max_timeout:
        parts.append(f"longest timeout {text.duration(site.max_timeout)}")
    if site.min_limit:
        parts.append(f"lowest limit {site.min_limit:g}%")
    expressions = [site.limit_expression, site.timeout_expression, site.exempt, site.enforce_if]
    expressions += site.gpu_limit_expression, site.gpu_timeout_expression
    checksum = zlib.crc32(ascii([expression.split() for expression in expressions]).encode())
    return ", ".join([*parts, f"expressions {checksum:08x}"])
