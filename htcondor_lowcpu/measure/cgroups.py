"""Finding a job's cgroup, v2 or v1, and reading its counters."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..core.process import TICK, Process
from . import procfs
from .mounts import Mount, mounts
from .procfs import GONE, Procfs

V2, V1, FREEZER = "", "cpuacct", "freezer"  # As /proc/PID/cgroup names their hierarchies.
_COUNTER_ROUNDING = 2e-6  # Seconds. The shortest life of a process is far longer.
_CONTAINER = re.compile(r"^.*?/(?:docker-|libpod-)?[0-9a-f]{64}(?:\.scope)?(?=/|$)")


class Cgroup(NamedTuple):
    hierarchy: str
    path: str  # As /proc/PID/cgroup gives it.
    directory: str
    freezer: str  # The file that says whether it is frozen.


class Cgroups:
    def __init__(self, proc: Procfs) -> None:
        self._proc = proc
        self._mounts: dict[str, tuple[str, str]] = {}
        for mount in mounts(proc):
            for hierarchy in {"cgroup2": [V2], "cgroup": mount.options}.get(mount.kind, []):
                self._mounts.setdefault(hierarchy, (mount.root.rstrip("/"), mount.point))

    def paths(self, pid: int) -> dict[str, str]:
        """The process's cgroup in each hierarchy."""
        try:
            lines = os.fsdecode(self._proc.file(pid, "cgroup")).split("\n")
        except GONE:
            return {}
        entries = (line.split(":", 2) for line in lines if line)
        return {name: path for _, names, path in entries for name in names.split(",")}

    def of_job(self, pid: int, starter: int, slot: str) -> Cgroup | None:
        """The cgroup that HTCondor made for the job: named for its slot, without its starter.

        The outermost such cgroup is taken, as the job may have moved into one of its own making.
        """
        paths, starters = self.paths(pid), self.paths(starter)
        for hierarchy in (V2, V1):
            if hierarchy not in paths or hierarchy not in starters:
                continue
            parts, shared = paths[hierarchy].split("/"), starters[hierarchy].split("/")
            for depth, part in enumerate(parts, 1):
                if f"_{slot}@" in part and parts[:depth] != shared[:depth]:
                    found = self._locate(hierarchy, "/".join(parts[:depth]))
                    if found:
                        return found
        return None

    def of_container(self, starter: int) -> Cgroup | None:
        """The cgroup of the one container that can be this starter's. None if several can.

        It has the starter's sandbox mounted, and no process that is older than the starter.
        """
        origin = self._proc.process(starter)
        found = [
            places
            for places, pids in self._containers(starter).items()
            if origin
            and all(p.started >= origin.started for p in map(self._proc.process, pids) if p)
            and any(starter in sandboxes_given(self._proc, pid) for pid in pids)
        ]
        located = (self._locate(*place) for place in found[0]) if len(found) == 1 else ()
        return next(filter(None, located), None)

    def _containers(self, outsider: int) -> dict[tuple[tuple[str, str], ...], list[int]]:
        """The pids in each container that `outsider` is not in, by its hierarchies and paths."""
        own = self.paths(outsider)
        found: dict[tuple[tuple[str, str], ...], list[int]] = {}
        for pid in self._proc.pids():
            paths = self.paths(pid)
            places = tuple(
                (hierarchy, match[0])
                for hierarchy in (V2, V1)
                if (match := _CONTAINER.match(paths.get(hierarchy, "")))
                and not own.get(hierarchy, "").startswith(match[0])
            )
            if places:
                found.setdefault(places, []).append(pid)
        return found

    def _locate(self, hierarchy: str, path: str) -> Cgroup | None:
        directory = self._directory(hierarchy, path)
        if not directory or not os.path.isdir(directory):
            return None
        if hierarchy == V2:
            return Cgroup(V2, path, directory, f"{directory}/cgroup.freeze")
        freezer = self._directory(FREEZER, path)
        return Cgroup(V1, path, directory, freezer and f"{freezer}/freezer.state")

    def _directory(self, hierarchy: str, path: str) -> str:
        root, mount_point = self._mounts.get(hierarchy, ("", ""))
        visible = mount_point and path.startswith(f"{root}/") and "/../" not in path
        return mount_point + path[len(root) :] if visible else ""


def sandboxes_mounted(proc: Procfs, pid: int) -> set[int]:
    """The pids of the starters whose sandboxes this process has mounted, and the node has not."""
    try:
        shown = _sandboxes(mounts(proc, pid))
        return shown and shown - _sandboxes(mounts(proc))
    except OSError:
        return set()


def sandboxes_given(proc: Procfs, pid: int) -> set[int]:
    """Likewise for a process in a container, with those that are volumes of that container.

    A volume such as `-v /:/host` brings along the node's mounts below it. They prove nothing.
    """
    try:
        shown = mounts(proc, pid)
    except OSError:
        return set()
    if not _sandboxes(shown):
        return set()
    below = tuple(f"{mount.point}/" for mount in shown)
    volumes = [mount for mount in shown if not mount.point.startswith(below)]
    return _sandboxes(volumes) | sandboxes_mounted(proc, pid)


def _sandboxes(shown: list[Mount]) -> set[int]:
    """A sandbox that is a file system of its own shows only in the mount point."""
    paths = (path for mount in shown for path in (mount.root, mount.point))
    return {int(starter) for path in paths for starter in re.findall(r"/dir_(\d+)(?![^/])", path)}


class CgroupMeter:
    """Keeps the cgroup's files open: that is cheap, and reads fail if it is ever made anew."""

    def __init__(self, cgroup: Cgroup, proc: Procfs) -> None:
        self.cgroup, self._proc = cgroup, proc
        self._v2 = cgroup.hierarchy == V2
        self.source = "cgroup2" if self._v2 else "cgroup1"
        self._pressure = self._freezer = self._counter = -1
        self.blind = False
        self._listed: dict[int, tuple[float, Process]] = {}  # Each with its CPU clock.
        self._used_at_listing = 0.0
        self.awake: list[Process] = []
        self.subtree: dict[str, int] = {}  # Its directories and their inodes, as last listed.
        self._counter = os.open(
            f"{cgroup.directory}/{'cpu.stat' if self._v2 else 'cpuacct.usage'}", os.O_RDONLY
        )
        try:
            self._pressure = _open_if_readable(f"{cgroup.directory}/cpu.pressure")
            self._freezer = _open_if_readable(cgroup.freezer)
            self._used, self._waited = self._total_used(), self._total_waited()
            # The counter may start with an earlier job's count. The processes' own counts do not.
            self._used -= TICK * sum(p.cpu + p.reaped_cpu for p in self.processes())
        except BaseException:
            self.close()
            raise

    @property
    def measures_waiting(self) -> bool:
        return self._pressure >= 0

    def read(self) -> tuple[float, float]:
        """Seconds of CPU used, and of waiting for a CPU, since the last reading."""
        used, waited = self._total_used(), self._total_waited()
        self.blind = used < self._used  # It has been reset, and the work before that is lost.
        change = used if self.blind else used - self._used, max(0.0, waited - self._waited)
        self._used, self._waited = used, waited
        return change

    def mark(self) -> tuple[object, float]:
        """Which counter this is, and its last reading. A cgroup made anew has new inodes."""
        return os.fstat(self._counter).st_ino, self._used

    def frozen(self) -> bool:
        return self._freezer >= 0 and os.pread(self._freezer, 16, 0)[:1] in (b"1", b"F")

    def processes(self) -> list[Process]:
        return [process for process in map(self._proc.process, self._listed_by_kernel()) if process]

    def relist(self, afresh: bool) -> list[Process]:
        """As `processes`, without reading a sleeper that has not run. `awake` has those read."""
        before = {} if afresh else self._listed
        same = before and self._clocks_if_same_members()
        clocks = same or {pid: self._proc.cpu_clock(pid) for pid in self._listed_by_kernel()}
        self._listed, self.awake, self._used_at_listing = {}, [], self._used
        for pid, clock in clocks.items():
            known = before.get(pid)
            if known and known[0] == clock and known[1].state == b"S":
                self._listed[pid] = known
            elif process := self._proc.process(pid):
                self._listed[pid] = clock, process
                self.awake.append(process)
        return [process for _, process in self._listed.values()]

    def pids(self) -> list[int]:
        """As of the last reading, which can lack a process that was under a tick old."""
        return list(self._clocks_if_same_members() or self._listed_by_kernel())

    def _clocks_if_same_members(self) -> dict[int, float] | None:
        """If the known processes account for all that the cgroup has used, it has no others."""
        clocks = {pid: self._proc.cpu_clock(pid) for pid in self._listed}
        explained = sum(clocks.values()) - sum(clock for clock, _ in self._listed.values())
        unexplained = self._used - self._used_at_listing - explained
        return clocks if abs(unexplained) < _COUNTER_ROUNDING else None

    def close(self) -> None:
        for descriptor in (self._counter, self._pressure, self._freezer):
            if descriptor >= 0:
                os.close(descriptor)

    def _total_used(self) -> float:
        if self._v2:
            return int(os.pread(self._counter, 64, 0).split(None, 2)[1]) / 1e6  # usage_usec
        return int(os.pread(self._counter, 64, 0)) / 1e9

    def _total_waited(self) -> float:
        if self._pressure < 0:
            return 0.0
        some = os.pread(self._pressure, 128, 0).partition(b"\n")[0]
        return int(some.rpartition(b"=")[2]) / 1e6

    def _listed_by_kernel(self) -> Iterator[int]:
        if not self._has_same_subtree():
            self.subtree = {}
            for directory, _, _ in os.walk(self.cgroup.directory):
                with contextlib.suppress(*GONE):
                    self.subtree[directory] = os.stat(directory).st_ino
        for directory in self.subtree:
            try:
                yield from map(int, procfs.read(f"{directory}/cgroup.procs").split())
            except OSError:  # Removed meanwhile, or a threaded cgroup: its parent lists those.
                continue

    def _has_same_subtree(self) -> bool:
        """A directory has two links, and one for each within it. That saves listing its files."""
        try:
            found = [os.stat(directory) for directory in self.subtree]
        except OSError:
            return False
        same = [status.st_ino for status in found] == [*self.subtree.values()]
        return same and sum(status.st_nlink - 2 for status in found) == len(found) - 1


def _open_if_readable(path: str) -> int:
    """-1 if not. With pressure accounting off, cpu.pressure may open and then refuse reads."""
    try:
        procfs.read(path)
        return os.open(path, os.O_RDONLY)
    except OSError:
        return -1
