"""The copies on disk: a directory for each run, which only its owner and user condor can enter."""

from __future__ import annotations

import fcntl
import json
import os
import pwd
import shutil
import struct
import time
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..condor.config import Config

DIRECTORY = "lowcpu_output"  # In SPOOL. cron/keep.conf tells condor_preen of it.
STDOUT, STDERR, STACKS = "stdout", "stderr", "stacks"
ACL_ATTRIBUTE = "system.posix_acl_access"
DAYS = 14
TOTAL_BYTES = 5_000_000_000
# The schedd stops if it cannot write its queue, so the smaller of these is left free.
_RESERVE_BYTES, _RESERVE_SHARE = 1_000_000_000, 0.1
ABSENT_SECONDS = 90  # A keeper that has been silent for so long is ended, and replaced.
VERSION = 2  # Of a record. One of version 1 has no field `version` or `not_kept`.
_RECORD, _LOCK = "record.json", ".lock"
_OVERHEAD_BYTES = 8192  # A directory and its record.


class KeptFile(NamedTuple):
    """These names are also fields of the JSON output."""

    name: str  # As the job knows it.
    path: str  # Within the run's directory.
    size: int
    cut: bool  # Only its end was kept.


class Copy(NamedTuple):
    """What has been kept of one run."""

    job: str
    started: int  # The run's JobCurrentStartDate.
    reader: str  # The owner's account on this machine.
    hold_time: float = 0  # When the node last expected to hold it.
    fetched: float = 0  # When the last attempt began.
    attempts: int = 0
    files: tuple[KeptFile, ...] = ()
    problem: str = ""  # What went wrong in the last attempt.
    ended: bool = False  # The run is over, so the copy is final.
    not_kept: tuple[str, ...] = ()  # The named files that were left out, and why.
    version: int = VERSION

    @property
    def name(self) -> str:
        return f"{self.job}-{self.started}"

    @property
    def size(self) -> int:
        return _OVERHEAD_BYTES + sum(file.size for file in self.files)


_NUMBER = (int, float)
_TYPES: dict[str, Any] = {
    **{"job": str, "started": int, "reader": str, "hold_time": _NUMBER, "fetched": _NUMBER},
    **{"attempts": int, "files": list, "problem": str, "ended": bool, "not_kept": list},
    "version": int,
}


class Store:
    """Its methods raise OSError."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of(cls, config: Config) -> Store:
        return cls(Path(config.get("SPOOL") or "/var/lib/condor/spool", DIRECTORY))

    def locked(self) -> IO[str]:
        """Make the store. No other keeper can have it until the result is closed."""
        if not self.path.is_dir():
            self.path.mkdir()
            self.path.chmod(0o755)
        # Private, because whoever can open a file can lock it.
        lock = open(os.open(self.path / _LOCK, os.O_RDWR | os.O_CREAT, 0o600), "r+")  # noqa: SIM115
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise BlockingIOError(f"another keeper has {self.path}") from None
        return lock

    def touch(self) -> None:
        """The store's time is the keeper's sign of life. Raises if the store has been deleted."""
        os.utime(self.path / _LOCK)
        os.utime(self.path)

    def is_attended(self) -> bool:
        """Whether a keeper has touched it lately. Unlike the others, this raises nothing."""
        try:
            return time.time() - self.path.stat().st_mtime < ABSENT_SECONDS
        except OSError:
            return False

    def directory(self, copy: Copy) -> Path:
        return self.path / copy.name

    def names(self, job: str = "*") -> list[str]:
        """The runs' directories, whether or not the caller may enter them."""
        return sorted(path.name for path in self.path.glob(f"{job}-[0-9]*"))

    def read(self, name: str) -> Copy:
        """Raises ValueError for a record that is damaged, or from a later release."""
        record = json.loads((self.path / name / _RECORD).read_bytes())
        if not isinstance(record, dict):
            raise ValueError("its record is damaged")
        record = {"version": 1, "not_kept": [], **record}
        if record["version"] not in (1, VERSION):
            raise ValueError("its record is from a later release")
        for field, kind in _TYPES.items():
            if not isinstance(record.get(field), kind):
                raise ValueError(f"its record has no usable field {field}")
        for file in record["files"]:
            if not isinstance(file, list) or list(map(type, file)) != [str, str, int, bool]:
                raise ValueError("its record has no usable field files")
        copy = Copy(*(record[field] for field in Copy._fields))
        if copy.name != name:
            raise ValueError("its record is another run's")
        return copy._replace(
            files=tuple(map(KeptFile._make, record["files"])),
            not_kept=tuple(map(str, copy.not_kept)),
        )

    def admit_reader(self, copy: Copy) -> None:
        """Without root a file cannot be given away, but an access control list can name a user.

        Raises KeyError if there is no such user, or if the record is of version 1, which may name
        the wrong one. Whoever could read the copy then no longer can.
        """
        try:
            reader = pwd.getpwnam(copy.reader if copy.version == VERSION else "").pw_uid
        except KeyError:
            self.directory(copy).chmod(0o700)
            raise
        os.setxattr(self.directory(copy), ACL_ATTRIBUTE, _acl(reader))

    def write(self, copy: Copy) -> None:
        """The directory is private from the start, so the files in it need no protection."""
        self.directory(copy).mkdir(mode=0o700, exist_ok=True)
        self.write_file(copy, _RECORD, json.dumps(copy._asdict()))

    def write_file(self, copy: Copy, name: str, content: str) -> None:
        partial = self.directory(copy) / f".{name}"
        partial.write_text(content, encoding="utf-8")
        partial.chmod(0o644)
        partial.replace(self.directory(copy) / name)

    def has_stacks(self, copy: Copy) -> bool:
        """They come from the slot's ad and are not fetched, so the record does not list them."""
        return (self.directory(copy) / STACKS).exists()

    def age(self, name: str, now: float) -> float:
        """The seconds since a run's directory last changed."""
        return now - (self.path / name).stat().st_mtime

    def remove(self, name: str) -> None:
        shutil.rmtree(self.path / name, ignore_errors=True)

    def free_bytes(self) -> int:
        """What may be written before the reserve is reached."""
        disk = shutil.disk_usage(self.path)
        return disk.free - min(_RESERVE_BYTES, int(_RESERVE_SHARE * disk.total))


def _acl(reader: int) -> bytes:
    """u::rwx,u:READER:r-x,g::---,m::r-x,o::--- as linux/posix_acl_xattr.h lays it out."""
    version, nobody = 2, 0xFFFFFFFF
    owner, user, group, mask, others = 0x01, 0x02, 0x04, 0x10, 0x20
    entries = (
        (owner, 0o7, nobody),
        (user, 0o5, reader),
        (group, 0, nobody),
        (mask, 0o5, nobody),
        (others, 0, nobody),
    )
    return struct.pack("<I", version) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
