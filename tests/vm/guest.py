"""A pool in an emulated machine with a kernel and a systemd of its own, and no network device."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from ..packaging.tools import build
from ..pool import roots, watch
from ..pool.machine import ENVIRONMENT, Machine, wait_for
from ..pool.pool import Pool

KERNEL = "linux-image-cloud-amd64 initramfs-tools"
NODE = f"{KERNEL} systemd-sysv dbus condor python3-psutil procps iproute2 curl nfs-kernel-server"
PACKAGES = {"23": NODE, "25": f"{NODE} docker.io docker-cli busybox-static"}
# Layout: (the suite of its kernel, if that is not the node's own; boot flags).
LAYOUTS = {
    "v2": (None, ""),
    "nopsi": (None, "psi=0"),
    "old": ("bullseye", ""),  # Linux 5.10, which is older than EL9's.
    # Later kernels of Debian's lack the memory controller of cgroup v1.
    "v1": ("bookworm", "systemd.unified_cgroup_hierarchy=0 SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1"),
}
BOOT_FLAGS = (
    "root=/dev/nvme0n1 rootwait rw console=ttyS0 loglevel=4 systemd.getty_auto=no "
    "tsc=reliable mitigations=off norandmaps init_on_alloc=0 cryptomgr.notests"  # For speed.
)
LIFETIME = 3000

# Emulation is slow, so these are longer than a pool's.
WINDOW = 60
RULE = {"LowCPUTimeout": WINDOW, "LowCPULimit": 3}
CONFIG = """
NUM_CPUS = 16
LOWCPU_SAMPLE_INTERVAL = 10
LOWCPU_RECENT_WINDOW = 30
NEGOTIATOR_INTERVAL = 60
NEGOTIATOR_CYCLE_DELAY = 10
SCHEDD_INTERVAL = 60
SCHEDD_MIN_INTERVAL = 10
STARTER_UPDATE_INTERVAL = 60
FILETRANSFER_PLUGINS = $(LIBEXEC)/data_plugin
SCHEDD_CRON_LOWCPU_PERIOD = 1h
STARTD_DETECT_GPUS =
"""


class Emulator(Machine):
    layout = "v2"

    def __enter__(self):
        suite, flags = LAYOUTS[self.layout]
        root = roots.root_with(roots.SUITES[self.series][0], PACKAGES[self.series])
        kernel = roots.root_with(suite, KERNEL) if suite else root
        with contextlib.ExitStack() as stack:
            self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory("", "lowcpu-vm-")))
            disk = ["sh", Path(__file__).with_name("disk.sh"), root, kernel, self.scratch]
            subprocess.run(["unshare", "--mount", *disk], check=True)
            command = [
                *("setpriv", "--pdeathsig", "TERM", "nice", "timeout", str(LIFETIME)),
                *("qemu-system-x86_64", "-accel", "tcg", "-smp", "1", "-m", "2G"),
                *("-nodefaults", "-nic", "none", "-display", "none", "-serial", "file:console"),
                *("-drive", "id=disk,file=disk,format=raw,if=none,cache=unsafe"),
                *("-device", "nvme,drive=disk,serial=1"),  # The one driver that needs no initrd.
                *("-chardev", "stdio,id=agent,signal=off", "-device", "virtio-serial"),
                *("-device", "virtserialport,chardev=agent,name=agent"),
                *("-kernel", kernel / "vmlinuz", "-append", f"{BOOT_FLAGS} {flags}"),
            ]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self._qemu = stack.enter_context(subprocess.Popen(command, cwd=self.scratch, **pipes))
            stack.callback(self._qemu.terminate)
            self._await_boot()
            self.set_up()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _await_boot(self):
        assert self._answer() == "ready"
        self.run(["date", f"--set=@{time.time()}"])  # Watches compare the two clocks.

    def reboot(self):
        """As after a crash: no program gets to tidy up."""
        self.run("sync; systemd-run --on-active=2 --timer-property=AccuracySec=1 reboot -ff")
        self._await_boot()

    def _answer(self):
        line = self._qemu.stdout.readline()
        if not line:
            console = (self.scratch / "console").read_text(errors="replace")[-3000:]
            raise RuntimeError(f"the guest has ended, perhaps at its time limit:\n{console}")
        answer = json.loads(line)
        if "error" in answer:
            raise RuntimeError(f"in the guest: {answer['error']}")
        return answer["result"]

    def _ask(self, *request):
        print(json.dumps(request), file=self._qemu.stdin, flush=True)
        return self._answer()

    def path(self, inside):
        """A copy, as of now."""
        copy = self.scratch / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        for name, modified, content in self._ask("fetch", inside):
            file = Path(f"{copy}{name}")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode("latin-1"))
            os.utime(file, (modified, modified))
        return Path(f"{copy}{inside}")

    def write(self, inside, content, mode=0o644):
        content = content if isinstance(content, bytes) else content.encode()
        self._ask("write", inside, content.decode("latin-1"), mode)

    def make_shared_directory(self, inside):
        self.run(["mkdir", "--mode=1777", inside])

    def run(self, command, user="root", check=True, input=None, env=None, timeout=300):
        command = ["sh", "-c", command] if isinstance(command, str) else command
        request = command, user, {**ENVIRONMENT, **(env or {})}, input or "", timeout
        done = subprocess.CompletedProcess(command, *self._ask("run", *request))
        if check and done.returncode:
            raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done


class Guest(Pool, Emulator):
    """The deb is installed with apt, and systemd runs HTCondor."""

    def __init__(self, kind, config="", start=True):
        series, self.layout = kind.split("-")
        super().__init__(series, config=CONFIG + config, start=start)

    def install(self):
        self.write("/tmp/lowcpu.deb", build("deb", self.scratch / "dist").read_bytes())
        self.run("rm -r /var/lib/apt/lists; apt-get install -y /tmp/lowcpu.deb")

    def start(self):
        self.run("systemctl enable --now condor")
        self.await_daemons()

    def await_daemons(self):
        ready = "condor_status -af Name | grep -q . && condor_status -schedd -af Name | grep -q ."
        wait_for("the pool to start", lambda: not self.run(ready, check=False).returncode, 600, 10)


class Watch(watch.Watch):
    """With a guest's window, and its pace."""

    def submit(self, name, steps="", rule=RULE, **commands):
        return super().submit(name, steps, rule, **commands)

    def look(self):
        time.sleep(12)  # Fetching the records costs the guest's one CPU more than the jobs do.
        super().look()

    def until(self, what, condition, seconds=150):
        return super().until(what, condition, 3 * seconds)

    def assert_held_in_time(self, name, early=0, late=0):
        """No sooner than half a window after its NOTE, and within three."""
        self.assert_held_for_a_stall(name)
        delay = self.ads[name]["EnteredCurrentStatus"] - self.notes[name]
        assert WINDOW / 2 - early <= delay <= 3 * WINDOW + late, (delay, self.describe())
