"""The helper. condor_master starts it as root, unless LOWCPU_INSPECT is false.

It takes one question at a time, and checks who asks and about which processes. Then it attaches a
traffic counter to a job's cgroup, finds who has the other end of a job's sockets, or has a reader
answer as the job's user. It keeps nothing from one question to the next.
"""

from __future__ import annotations

import contextlib
import json
import os
import pwd
import resource
import signal
import socket
import sys
from collections.abc import Iterator

from ..lifetime import installed_version, leave
from ..measure import peers
from ..measure.cgroups import V2
from ..measure.helper_socket import (
    COUNT,
    MOST_PROCESSES,
    PEERS,
    READINGS,
    SLOW_SECONDS,
    STACKS,
    TEST,
    address,
    peer_user,
)
from ..measure.procfs import UNREADABLE, Procfs
from . import as_user, counter
from .jobs import Jobs

_NOBODY = 65534, 65534
_SECONDS = 3  # For a reader.


def main() -> int:
    """The one argument, which may be empty, is the knob CONDOR_IDS."""
    if "--help" in sys.argv:
        print(__doc__)
        return 0
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A reconfig.
    for shutdown in (signal.SIGTERM, signal.SIGQUIT):
        signal.signal(shutdown, lambda *_: leave())  # This way, a reader is ended too.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    proc, installed = Procfs(), installed_version()
    master = proc.process(os.getppid())
    if os.getuid() != 0 or master is None or master.name != b"condor_master":
        sys.exit("Only a condor_master that runs as root starts this program.")
    with contextlib.suppress(ValueError, OSError):  # Before Linux 5.11, counters count as locked.
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY,) * 2)
    ids = os.environ.get("CONDOR_IDS") or "".join(sys.argv[1:])
    condor = int(ids.partition(".")[0]) if ids else pwd.getpwnam("condor").pw_uid
    with socket.socket(socket.AF_UNIX) as door:
        door.bind(address(master))
        door.listen()
        door.settimeout(2)
        while os.getppid() == master.pid and installed_version() == installed:
            with contextlib.suppress(OSError), door.accept()[0] as link:
                if peer_user(link) in (0, condor):
                    _serve(link, Jobs(proc, master, condor), door)
            with contextlib.suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:  # The copies that have taken stacks.
                    pass
    leave()


def _serve(link: socket.socket, jobs: Jobs, door: socket.socket) -> None:
    """A copy of this process waits for stacks, so that no other question does."""
    with _reporting(link):
        link.settimeout(1)
        with link.makefile("rb") as question:
            word, *listed = question.readline(20 * MOST_PROCESSES).decode("ascii").split()
        link.settimeout(None)
        asked = [[int(pid) for pid in job.split(",")] for job in listed]
        if word != STACKS:
            _answer(link, jobs, word, asked)
        elif os.fork():
            return
        else:
            try:
                door.close()
                with _reporting(link):
                    _answer(link, jobs, word, asked)
                link.shutdown(socket.SHUT_RDWR)
            finally:
                os._exit(0)
    link.shutdown(socket.SHUT_RDWR)  # Whoever else may have come by this socket.


@contextlib.contextmanager
def _reporting(link: socket.socket) -> Iterator[None]:
    """A failure goes to the monitor, which logs it. Root opens no file in condor's directories."""
    try:
        yield
    except UNREADABLE as problem:
        said = getattr(problem, "strerror", None) or str(problem)
        link.settimeout(1)
        with contextlib.suppress(OSError):
            link.sendall(b"\n" + json.dumps({"problem": said[:200]}).encode() + b"\n")


def _answer(link: socket.socket, jobs: Jobs, word: str, asked: list[list[int]]) -> None:
    if word == COUNT:
        ((starter, pid),) = asked
        cgroup = jobs.cgroup(starter, pid)
        if cgroup is None or cgroup.hierarchy != V2:
            raise ValueError("that job has no cgroup of version 2")
        with counter.attached(cgroup.directory) as descriptors:
            socket.send_fds(link, [b"{}\n"], descriptors)
    elif word in (*READINGS, STACKS):
        ids, pids = jobs.of_one_user(asked)
        if ids:
            as_user.read(
                ids, word, pids, link.fileno(), SLOW_SECONDS if word == STACKS else _SECONDS
            )
    elif word == PEERS:
        members = [pid for job in jobs.of_one_user(asked)[1] for pid in job]
        for answer in peers.read(Procfs(), members):
            link.sendall(json.dumps(answer).encode() + b"\n")
    elif word == TEST:
        as_user.read(_NOBODY, "files", [], link.fileno(), _SECONDS)
        link.sendall(b'{"reads": true}\n')
        with counter.attached(None):
            link.sendall(b'{"counts": true}\n')
    else:
        raise ValueError("that is no question of this release")
