"""Which starters a startd has, and what each starter's children are."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ..core.process import Process
from ..core.sample import SLOT_NAME
from .cgroups import Cgroups
from .procfs import GONE, UNREADABLE, Procfs

# What a child of a starter can be. OTHER is a file transfer, say, and DOUBTFUL a job or a hook.
JOB, CONTAINER_CLIENT, LOGIN, OTHER, DOUBTFUL = "job", "client", "login", "other", "doubtful"


class Starter(NamedTuple):
    slot: str  # Without its "@host".
    pid: int
    started: int


class Hidden(Exception):
    """The startd's children cannot be seen. The message says why."""


class Starters:
    """Only direct children of one startd count: that leaves out other startds' and pilots'."""

    def __init__(self, proc: Procfs, startd: int) -> None:
        self._proc, self._startd = proc, startd
        self._known: dict[int, Starter] = {}

    def current(self) -> list[Starter]:
        try:
            children = self._proc.file(self._startd, f"task/{self._startd}/children").split()
        except OSError:
            if os.path.exists(f"{self._proc.root}/{self._startd}/stat"):
                raise Hidden("this kernel does not list a process's children") from None
            raise Hidden("/proc hides other users' processes (hidepid)") from None
        listed = {int(pid) for pid in children}
        for pid in self._known.keys() - listed:
            if not self.alive(self._known[pid]):
                del self._known[pid]
        for pid in listed - self._known.keys():
            starter = identify(self._proc, pid)
            if starter:
                self._known[pid] = starter
        return list(self._known.values())

    def alive(self, starter: Starter) -> bool:
        process = self._proc.process(starter.pid)
        return bool(process and process.started == starter.started and process.state != b"Z")

    def forget(self, starter: Starter) -> None:
        self._known.pop(starter.pid, None)


def identify(proc: Procfs, pid: int) -> Starter | None:
    """None if this process is no starter."""
    try:
        process, arguments = proc.process(pid), proc.arguments(pid)
    except UNREADABLE:
        return None
    if process is None or not os.path.basename(arguments[0]).startswith(b"condor_starter"):
        return None
    options = options_of(arguments)
    slot = os.fsdecode(options.get(b"-slot-name") or options.get(b"-a", b"")).partition("@")[0]
    return Starter(slot, pid, process.started) if SLOT_NAME.fullmatch(slot) else None


def options_of(arguments: list[bytes]) -> dict[bytes, bytes]:
    """A starter's options are read in pairs, since the job has a say in the value of -a2."""
    options, words = {}, iter(arguments[1:])
    for word in words:
        if word in (b"-a", b"-a2", b"-slot-name", b"-local-name"):
            options[word] = next(words, b"")
    return options


def role_of(child: Process, starter: Starter, proc: Procfs, cgroups: Cgroups) -> str:
    """A hook or a transfer plugin looks much like a job, so a job needs positive evidence."""
    try:
        if child.name == b"condor_starter":  # A transfer, or about to exec.
            return OTHER
        arguments = [child.name] if child.is_blocked else proc.arguments(child.pid)
        if arguments == [b""] and child.threads == 1:  # In mid-exec, or ended.
            return OTHER
        if child.name.startswith((b"sshd", b"condor_nsenter")):
            return LOGIN
        named = any(re.fullmatch(rb"HTCJob.*_PID%d" % starter.pid, word) for word in arguments)
        if named or child.name in (b"docker", b"podman"):
            if b"exec" in arguments[:4]:
                return LOGIN
            return CONTAINER_CLIENT if {b"start", b"run"} & set(arguments[:4]) else OTHER
        if cgroups.of_job(child.pid, starter.pid, starter.slot):
            return JOB
        # The starter makes the job, and nothing else, the first choice of the OOM killer.
        raised = proc.oom_score_adjustment(child.pid) > proc.oom_score_adjustment(starter.pid)
        return JOB if raised else DOUBTFUL
    except GONE:
        return OTHER
