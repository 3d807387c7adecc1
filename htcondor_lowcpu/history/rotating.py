"""An append-only file of lines, bounded in size, that a full disk or a crash cannot damage."""

from __future__ import annotations

import contextlib
import errno
import os


def names(path: str, old_files: int) -> list[str]:
    """The newest first."""
    return [path, *(f"{path}.{age}" for age in range(1, old_files + 1))]


def append_line(path: str, line: bytes, max_bytes: int, old_files: int, mode: int = 0o644) -> None:
    """Append the whole line or none of it. Full files become PATH.1, PATH.2 and so on."""
    with contextlib.suppress(FileNotFoundError):
        if os.stat(path).st_size + len(line) > max_bytes:
            _rotate(path, old_files)
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, mode)
    try:
        size = os.fstat(descriptor).st_size
        torn = size and os.pread(descriptor, 1, size - 1) != b"\n"
        data = (b"\n" if torn else b"") + line + b"\n"
        if os.write(descriptor, data) < len(data):
            os.ftruncate(descriptor, size)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)
    finally:
        os.close(descriptor)


def tail(path: str, most_bytes: int) -> bytes:
    """The end of a file. Nothing if it cannot be read."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - most_bytes))
        return file.read(most_bytes)
    return b""


def _rotate(path: str, old_files: int) -> None:
    files = names(path, old_files)
    # Shift only as far as the first gap, so a rotation that was cut short costs no further file.
    gap = next((age for age, name in enumerate(files) if not os.path.exists(name)), old_files)
    for age in range(gap, 0, -1):
        os.replace(files[age - 1], files[age])
