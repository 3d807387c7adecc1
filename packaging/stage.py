"""Lay the installed files out under a directory. Every package is made from this one list."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(SOURCE))

from htcondor_lowcpu.wiring import EXECUTABLES, wiring  # noqa: E402

HOME = "/usr/libexec/htcondor-lowcpu"
COMMAND = "bin/condor_lowcpu"
CONFIG = {
    "cron/defaults.conf": "/usr/share/condor/config.d/50-lowcpu-defaults.conf",
    "packaging/site.conf": "/etc/condor/config.d/50-lowcpu.conf",
}
WIRING = "/etc/condor/config.d/zz-lowcpu.conf"


def stage(root: Path) -> None:
    def place(path: str, mode: int, content: bytes) -> None:
        target = root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
        target.chmod(mode)

    shutil.rmtree(root, ignore_errors=True)
    for file in sorted((SOURCE / "htcondor_lowcpu").rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            place(f"{HOME}/{file.relative_to(SOURCE)}", 0o644, file.read_bytes())
    for name in EXECUTABLES.values():
        place(f"{HOME}/{name}", 0o755, (SOURCE / name).read_bytes())
    place(f"{HOME}/{COMMAND}", 0o755, (SOURCE / COMMAND).read_bytes())
    (root / "usr/bin").mkdir()
    (root / "usr" / COMMAND).symlink_to(f"..{HOME.removeprefix('/usr')}/{COMMAND}")
    for name, path in CONFIG.items():
        place(path, 0o644, (SOURCE / name).read_bytes())
    place(WIRING, 0o644, wiring(lambda name: f"{HOME}/{name}").encode())


if __name__ == "__main__":
    stage(Path(sys.argv[1]))
