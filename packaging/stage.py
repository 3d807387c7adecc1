"""Lay the installed files out under a directory. Every package is made from this one list."""

from __future__ import annotations

import gzip
import os
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(SOURCE))

from htcondor_lowcpu.condor.wiring import EXECUTABLES, wiring  # noqa: E402

HOME = "/usr/libexec/htcondor-lowcpu"
DOCS = "/usr/share/doc/htcondor-lowcpu"
COMMAND = "bin/condor_lowcpu"
WIRING = "/usr/share/htcondor-lowcpu/wiring.conf"
MANUAL = "/usr/share/man/man1/condor_lowcpu.1.gz"
CONFIG = {
    "cron/defaults.conf": "/usr/share/condor/config.d/50-lowcpu-defaults.conf",
    "packaging/site.conf": "/etc/condor/config.d/50-lowcpu.conf",
    "packaging/include.conf": "/etc/condor/config.d/zz-lowcpu.conf",
}


def _files(*directories: str) -> Iterator[str]:
    for directory in directories:
        for file in sorted((SOURCE / directory).rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                yield str(file.relative_to(SOURCE))


def stage(root: Path) -> None:
    def place(path: str, content: bytes, mode: int = 0o644) -> None:
        target = root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
        target.chmod(mode)

    def copy(name: str, path: str) -> None:
        content = (SOURCE / name).read_bytes()
        place(path, content, 0o755 if content.startswith(b"#!") else 0o644)

    for name in (*_files("htcondor_lowcpu"), COMMAND, *(e.path for e in EXECUTABLES)):
        copy(name, f"{HOME}/{name}")
    for name in ("README.md", "CHANGELOG.md", *_files("docs", "examples")):
        copy(name, f"{DOCS}/{name}")
    for name, path in CONFIG.items():
        copy(name, path)
    place(WIRING, wiring(lambda executable: f"{HOME}/{executable.path}").encode())
    place(MANUAL, gzip.compress((SOURCE / "packaging/condor_lowcpu.1").read_bytes(), mtime=0))
    (root / "usr/bin").mkdir()
    (root / "usr" / COMMAND).symlink_to(os.path.relpath(f"{HOME}/{COMMAND}", "/usr/bin"))


if __name__ == "__main__":
    os.umask(0o022)
    stage(Path(sys.argv[1]))
