"""Opening a file that is named on a command line. It may be gzipped, and `-` is standard input."""

from __future__ import annotations

import errno
import gzip
import io
import sys

from .. import text

_GZIP = b"\x1f"  # Only the first byte of gzip's mark, as a pipe may offer no more at first.


def display_name(path: str) -> str:
    return "standard input" if path == "-" else text.printable(path)


def open_bytes(path: str) -> io.BufferedReader:
    """Closing the result leaves standard input open."""
    if path != "-":
        return open(path, "rb")
    if sys.stdin is None:
        raise OSError(errno.EBADF, "it is closed")
    return open(sys.stdin.fileno(), "rb", closefd=False)


def unpacked(file: io.BufferedReader) -> io.BufferedReader | gzip.GzipFile:
    return gzip.GzipFile(fileobj=file) if file.peek(1).startswith(_GZIP) else file
