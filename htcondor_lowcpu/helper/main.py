"""The only code that runs as root. condor_master starts it if LOWCPU_INSPECT is true.

It takes one question at a time: a starter's pid, and pids of that starter's job. It checks who
asks and about whom, and then has waits.py answer, as the job's user. It reads nothing of a job
itself but what any user may read.
"""

from __future__ import annotations

import contextlib
import os
import pwd
import signal
import socket
import subprocess
import sys
from pathlib import Path

from ..core.process import Process
from ..measure.cgroups import Cgroups
from ..measure.helper_socket import MOST_PROCESSES, address, peer_user
from ..measure.procfs import UNREADABLE, Procfs
from ..measure.starters import Starter, Starters

SECONDS = 3  # For one answer.
_HOME = str(Path(__file__).parents[2])
_SCRIPT = (
    f"import sys; sys.path[:0] = [{_HOME!r}]; import htcondor_lowcpu.measure.waits as w; w.main()"
)
_READER = [sys.executable, "-IS", "-c", _SCRIPT]
_ENVIRONMENT = {"PATH": f"/usr/local/bin:/usr/bin:/bin:{os.path.dirname(sys.executable)}"}


def main() -> int:
    """The one argument, which may be empty, is the knob CONDOR_IDS."""
    if "--help" in sys.argv:
        print(__doc__)
        return 0
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A reconfig.
    signal.signal(signal.SIGQUIT, lambda *_: sys.exit())  # A fast shutdown.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    proc, condor = Procfs(), _condor_user()
    master = proc.process(os.getppid())
    with socket.socket(socket.AF_UNIX) as door:
        if master is None or master.name != b"condor_master":
            sys.exit("Only condor_master starts this program: set LOWCPU_INSPECT = true.")
        door.bind(address(master))
        door.listen()
        door.settimeout(10)
        while os.getppid() == master.pid:
            with contextlib.suppress(*UNREADABLE), door.accept()[0] as link:
                if peer_user(link) == condor:
                    _answer(link, proc, master, condor)
    return 0


def _condor_user() -> int:
    if os.getuid() != 0:
        return os.getuid()
    ids = os.environ.get("CONDOR_IDS") or "".join(sys.argv[1:])
    return int(ids.partition(".")[0]) if ids else pwd.getpwnam("condor").pw_uid


def _answer(link: socket.socket, proc: Procfs, master: Process, condor: int) -> None:
    link.settimeout(1)
    with link.makefile("rb") as question:
        starter_pid, *pids = map(int, question.readline(8 * (MOST_PROCESSES + 2)).split())
    link.settimeout(None)
    starters = [s for startd in proc.children(master) for s in _starters_of(proc, startd)]
    (starter,) = [starter for starter in starters if starter.pid == starter_pid]
    owners = {pid: _owner(proc, pid) for pid in _of_job(proc, pids, starter)}
    # Without root, jobs have our own user. With it, root's and condor's are never read.
    users = [ids for ids in owners.values() if os.getuid() != 0 or ids[0] not in (0, condor)]
    chosen = [str(pid) for pid, ids in owners.items() if ids == users[0]]
    command = [*_as_user(*users[0]), *_READER, *chosen]
    reader = subprocess.Popen(
        command, stdout=link.fileno(), env=_ENVIRONMENT, cwd="/", start_new_session=True
    )
    try:
        reader.wait(SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(reader.pid, signal.SIGKILL)  # Our own reader, and its py-spy.


def _starters_of(proc: Procfs, pid: int) -> list[Starter]:
    daemon = proc.process(pid)
    return Starters(proc, pid).current() if daemon and daemon.name == b"condor_startd" else []


def _of_job(proc: Procfs, pids: list[int], starter: Starter) -> list[int]:
    """Those that descend from the starter, or are in its job's cgroup or its container's."""
    cgroups = Cgroups(proc)
    own = {
        pid
        for pid in pids
        if any(ancestor.pid == starter.pid for ancestor in proc.ancestors(pid))
        or cgroups.of_job(pid, starter.pid, starter.slot)
    }
    if own != set(pids) and (box := cgroups.of_container(starter.pid)):
        paths = {pid: cgroups.paths(pid).get(box.hierarchy) for pid in pids}
        own.update(pid for pid, path in paths.items() if f"{path}/".startswith(f"{box.path}/"))
    return [pid for pid in pids if pid in own]


def _owner(proc: Procfs, pid: int) -> tuple[int, int]:
    """A process that has ended counts as root's, as the kernel has one that forbids inspection."""
    try:
        status = os.stat(f"{proc.root}/{pid}/stat")
    except OSError:
        return 0, 0
    return status.st_uid, status.st_gid


def _as_user(user: int, group: int) -> list[str]:
    if os.getuid() != 0:
        return []
    command = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "--no-new-privs"]
    with contextlib.suppress(FileNotFoundError):
        # Under Yama a user may not read their own processes' system calls without this right.
        if Procfs().file("sys", "kernel/yama/ptrace_scope").strip() in (b"1", b"2"):
            command += ["--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace"]
    return command
