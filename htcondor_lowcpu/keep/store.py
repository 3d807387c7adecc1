"""The copies on disk: a directory for each run, which only its owner and user condor can enter."""

from __future__ import annotations

import json
import os
import pwd
import shutil
import struct
import time
from pathlib import Path
from typing import NamedTuple

from ..condor.config import Config

DIRECTORY = "lowcpu_output"  # In SPOOL. cron/keep.conf tells condor_preen of it.
STDOUT, STDERR = "stdout", "stderr"
ACL_ATTRIBUTE = "system.posix_acl_access"
DAYS = 14
TOTAL_BYTES = 5_000_000_000
# The schedd stops if it cannot write its queue, so the smaller of these is left free.
_RESERVE_BYTES, _RESERVE_SHARE = 1_000_000_000, 0.1
_ABSENT_SECONDS = 120
_RECORD = "record.json"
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
    problem: str = ""  # What the last attempt could not keep, and why.
    ended: bool = False  # The run is over, so the copy is final.

    @property
    def name(self) -> str:
        return f"{self.job}-{self.started}"

    @property
    def size(self) -> int:
        return _OVERHEAD_BYTES + sum(file.size for file in self.files)


class Store:
    """Its methods raise OSError."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of(cls, config: Config) -> Store:
        return cls(Path(config.get("SPOOL") or "/var/lib/condor/spool", DIRECTORY))

    def touch(self) -> None:
        """Make the store, and leave its time as the keeper's sign of life."""
        if not self.path.is_dir():
            self.path.mkdir()
            self.path.chmod(0o755)
        os.utime(self.path)

    def is_attended(self) -> bool:
        """Whether a keeper has touched it lately. Unlike the others, this raises nothing."""
        try:
            return time.time() - self.path.stat().st_mtime < _ABSENT_SECONDS
        except OSError:
            return False

    def directory(self, copy: Copy) -> Path:
        return self.path / copy.name

    def names(self, job: str = "*") -> list[str]:
        """The runs' directories, whether or not the caller may enter them."""
        return sorted(path.name for path in self.path.glob(f"{job}-[0-9]*"))

    def read(self, name: str) -> Copy:
        """Raises ValueError for a damaged record."""
        record = json.loads((self.path / name / _RECORD).read_bytes())
        try:
            files = tuple(KeptFile(*file) for file in record["files"])
            return Copy(*(record[field] for field in Copy._fields))._replace(files=files)
        except (KeyError, TypeError) as problem:
            raise ValueError(f"its record is damaged: {problem!r}") from None

    def prepare(self, copy: Copy) -> None:
        """The directory is private from the start, so the files in it need no protection."""
        self.directory(copy).mkdir(mode=0o700, exist_ok=True)

    def admit_reader(self, copy: Copy) -> None:
        """Without root a file cannot be given away, but an access control list can name a user.

        Raises KeyError if there is no such user.
        """
        os.setxattr(self.directory(copy), ACL_ATTRIBUTE, _acl(pwd.getpwnam(copy.reader).pw_uid))

    def write(self, copy: Copy) -> None:
        partial = self.directory(copy) / f".{_RECORD}"
        partial.write_text(json.dumps(copy._asdict()))
        partial.chmod(0o644)
        partial.replace(self.directory(copy) / _RECORD)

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
