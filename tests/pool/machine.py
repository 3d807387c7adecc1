"""A throw-away Debian machine in namespaces of its own, with loopback as its only network."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from . import roots

ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin", "LANG": "C.UTF-8"}
DEADLINE = 300  # For any wait. It is no claim about speed, and only ends a test that has failed.


def wait_for(what, probe, seconds=DEADLINE, pause=0.5):
    """The first true result of `probe`; an error that names `what` if none comes in time."""
    deadline = time.monotonic() + seconds
    while True:
        result = probe()
        if result:
            return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)


def _children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Machine:
    def __init__(self, series, cgroups=True):
        self.series, self.cgroups = series, cgroups
        self._boot = None
        self._background = []

    def __enter__(self):
        roots.require_machine()
        root = roots.root_for(self.series)
        scratch = tempfile.mkdtemp(prefix="lowcpu-pool-")
        self.cgroup = roots.cgroup2_mount() / Path(scratch).name
        script = Path(__file__).with_name("boot.sh")
        self._boot = subprocess.Popen(
            ["sh", script, root, self.cgroup, scratch, "cgroups" if self.cgroups else "plain"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            if self._boot.stdout.readline() != b"ready\n":
                raise roots.PoolUnavailable("the pool's machine did not boot; see the error above")
            (unshare,) = _children(self._boot.pid)
            (self._init,) = _children(unshare)
            # A cgroup that hands controllers down may hold no process itself.
            for pid in (unshare, self._init):
                (self.cgroup / "daemons/cgroup.procs").write_text(str(pid))
            self.set_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._boot.stdin.close()
        for process in [*self._background, self._boot]:
            process.wait(60)
        self._boot.stdout.close()

    def set_up(self):
        """What a subclass adds to a booted machine."""

    def path(self, inside):
        """Where a file of the machine is, seen from here."""
        return Path(f"/proc/{self._init}/root{inside}")

    def write(self, inside, content, mode=0o644):
        path = self.path(inside)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)

    def make_shared_directory(self, inside):
        self.path(inside).mkdir()
        self.path(inside).chmod(0o1777)

    def read(self, inside):
        return self.path(inside).read_text(errors="replace")

    def copy(self, source, inside):
        (shutil.copytree if Path(source).is_dir() else shutil.copy)(source, self.path(inside))

    def _entering(self, command, user, env):
        if isinstance(command, str):
            command = ["sh", "-c", command]
        home = "/root" if user == "root" else "/tmp" if user == "condor" else f"/home/{user}"
        variables = {**ENVIRONMENT, "HOME": home, "USER": user, **(env or {})}
        return [
            *("sh", "-c", 'echo $$ > "$0" && exec "$@"', self.cgroup / "daemons/cgroup.procs"),
            *("nsenter", f"--target={self._init}", "-m", "-p", "-n", "-u", "-i", "-C", "--"),
            *("setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"),
            *("env", "-i", "-C", home, *(f"{name}={value}" for name, value in variables.items())),
            *map(os.fspath, command),
        ]

    def run(self, command, user="root", check=True, input=None, env=None, timeout=DEADLINE):
        """Run a shell line, or a list of arguments, in the machine."""
        done = subprocess.run(
            self._entering(command, user, env),
            input=input or "",
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=timeout,
        )
        if check and done.returncode:
            raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def spawn(self, command, user="root", env=None, log=os.devnull):
        """Start a command that runs until it ends or the machine does."""
        with open(log, "ab") as output:
            process = subprocess.Popen(
                self._entering(command, user, env),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._background.append(process)
        return process
