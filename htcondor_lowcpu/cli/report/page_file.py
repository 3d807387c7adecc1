"""Writing the file that --html names, without harm to what is there."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..errors import CommandError


def check(path: str) -> None:
    """Refuse a bad path before the long read. `--html *.jsonl` must not overwrite a history."""
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise CommandError(f"cannot write {path}: its directory does not exist")
    if os.path.isfile(path):
        with open(path, "rb") as file:
            beginning = file.read(100).strip()
        if beginning and not beginning.startswith(b"<"):
            raise CommandError(
                f"--html would overwrite {path}, which is not a web page. "
                "Give it the page to write: --html report.html"
            )


def write(path: str, html: str) -> None:
    """The previous page stays until the new one is whole."""
    if os.path.exists(path) and not os.path.isfile(path):  # Such as /dev/stdout.
        Path(path).write_text(html, "utf-8")
        return
    target = Path(path).resolve()
    draft = target.with_name(f".lowcpu-{os.urandom(8).hex()}")
    try:
        draft.write_text(html, "utf-8")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
