"""Real HTCondor daemons on a throw-away machine, with this checkout's RPM installed."""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from . import records
from .machine import DEADLINE, Machine, wait_for

CHECKOUT = Path(__file__).resolve().parents[2]
HOME = "/usr/libexec/htcondor-lowcpu"
PAYLOAD = "/opt/payload"
LOG = "/var/log/condor/LowCPULog"
HISTORY = "/var/log/condor/lowcpu_history.jsonl"

KINDS = ("23-cgroups", "23-plain", "25-cgroups", "25-plain")

POOL_CONFIG = """
use ROLE: Personal
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:9618
NETWORK_INTERFACE = 127.0.0.1
UID_DOMAIN = ep.test
TRUST_UID_DOMAIN = true
RUNBENCHMARKS = false
ENABLE_KERNEL_TUNING = false
MOUNT_UNDER_SCRATCH =
# Trying out plugins and container runtimes is half the cost of starting a startd or a job.
FILETRANSFER_PLUGINS = $(LIBEXEC)/data_plugin
DOCKER =
SINGULARITY = /none
NUM_CPUS = 48
MEMORY = 48000
DISK = 4000000000
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_INTERVAL = 2
SCHEDD_MIN_INTERVAL = 1
LOWCPU_SAMPLE_INTERVAL = 2
LOWCPU_RECENT_WINDOW = 10
"""
# Lets a node that an ordinary user runs join the pool.
OPEN_POOL = """
ALLOW_DAEMON = *
ALLOW_NEGOTIATOR = *
ALLOW_ADVERTISE_STARTD = *
ALLOW_ADVERTISE_MASTER = *
"""
NODE_CONFIG = """
DAEMON_LIST = MASTER STARTD
PROCD_ADDRESS = $(RUN)/procd_pipe
USE_SHARED_PORT = false
SEC_USE_FAMILY_SESSION = false
"""
# A job has HTCondor's defaults. As the pool is one machine, it then runs in its owner's directory.
# A test of a job's sandbox adds this.
TRANSFERRED = {"should_transfer_files": "yes"}
# As the master, the startd and the schedd log the death of a child.
DEATH = re.compile(r"(?m)^.*died (?:due to|on|with) signal.*$")
STUCK = re.compile(r"\[([\d.]+)\]: starter \(pid (\d+)\) is not responding")


@functools.cache
def built_rpm():
    with tempfile.TemporaryDirectory() as dist:
        make = ["make", "-sC", CHECKOUT, "rpm", f"DIST={dist}"]
        subprocess.run(make, check=True, stdout=subprocess.DEVNULL)
        (rpm,) = Path(dist).glob("*.noarch.rpm")
        return rpm.read_bytes()


class Pool(Machine):
    """With `start=False` the caller prepares the machine further and then calls `start`."""

    rpm = None  # The package's bytes, if they are built already.

    def __init__(self, series, cgroups=True, config="", install=True, start=True):
        super().__init__(series, cgroups)
        self._config, self._install, self._start = config, install, start
        self.killed = []  # The ids of the daemons that the test itself has ended with a signal.
        self.stuck_jobs = []  # Those whose starters HTCondor itself leaves for the startd to kill.

    @classmethod
    def of_kind(cls, kind, config="", **options):
        series, measure = kind.split("-")
        return cls(series, measure == "cgroups", config, **options)

    def set_up(self):
        self.write(PAYLOAD, Path(__file__).with_name("payload.py").read_bytes(), 0o755)
        self.write("/etc/condor/config.d/20-pool.conf", POOL_CONFIG + records.CONFIG)
        self.write("/opt/recorder", records.RECORDER, 0o755)
        self.make_shared_directory(records.DIRECTORY)
        self.write("/etc/condor/config.d/60-test.conf", self._config)
        self.write("/root/lowcpu.rpm", self.rpm or built_rpm())
        if self._install:
            self.install()
        if self._start:
            self.start()

    def install(self):
        self.run("rpm -i --nodeps /root/lowcpu.rpm")

    def __exit__(self, failure=None, *_):
        if failure and issubclass(failure, Exception):
            logs = f"tail -n 40 {LOG} /var/log/condor/StartLog; ps axf"
            print(self.run(logs, check=False).stdout, file=sys.stderr)
        keep = os.environ.get("LOWCPU_POOL_LOGS")
        if keep:
            with contextlib.suppress(OSError, AttributeError):
                test = os.environ.get("PYTEST_CURRENT_TEST", "pool").rpartition("/")[2]
                target = Path(keep, re.sub(r"\W+", "-", test))
                for directory in (records.DIRECTORY, "/var/log/condor"):
                    shutil.copytree(self.path(directory), target, dirs_exist_ok=True)
                for log in self.added_nodes_logs():
                    shutil.copytree(log, target / log.parent.name, dirs_exist_ok=True)
        try:
            assert failure or not (crashes := self.crashes()), crashes
        finally:
            super().__exit__()

    def added_nodes_logs(self):
        return self.path("/srv").glob("*/log")

    def crashes(self):
        """The daemons that have died of a signal, and any core files."""
        found = []
        for log in (self.path("/var/log/condor"), *self.added_nodes_logs()):
            found += map(str, log.glob("core*"))
            for text in (file.read_text(errors="replace") for file in log.glob("*Log")):
                stuck = [pid for job, pid in STUCK.findall(text) if job in self.stuck_jobs]
                for line in DEATH.findall(text):
                    if not any(re.search(rf"\bpid {pid}\b", line) for pid in self.killed + stuck):
                        found.append(line)
        return found

    def start(self, user="root", open_files=None):
        """`open_files` is a soft limit for the daemons."""
        self.run(f"ulimit -Sn {open_files}; condor_master" if open_files else "condor_master", user)
        ready = "condor_status -af Name | grep -q . && condor_status -schedd -af Name | grep -q ."
        wait_for("the pool to start", lambda: self.run(ready, check=False).returncode == 0)

    def add_node(self, name="ep2", config="", user="root", owner=None):
        """A second master and startd. Gives the environment that its tools need."""
        home = f"/srv/{name}"
        owner = owner or ("condor" if user == "root" else user)
        directories = ("log", "lock", "execute", "spool", "run")
        self.run(["install", "-d", "-o", owner, home, *(f"{home}/{d}" for d in directories)])
        self.write(
            f"{home}/config",
            f"{self.read('/etc/condor/condor_config')}\nLOCAL_CONFIG_FILE = {home}/local\n",
        )
        paths = "".join(f"{directory} = {home}/{directory}\n" for directory in directories)
        self.write(f"{home}/local", f"{paths}NETWORK_HOSTNAME = {name}.test\n{NODE_CONFIG}{config}")
        environment = {"CONDOR_CONFIG": f"{home}/config"}
        self.run("condor_master", user, env=environment)
        return environment

    def reconfigure(self, config):
        self.write("/etc/condor/config.d/70-change.conf", config)
        self.reread_config()

    def reread_config(self):
        """condor_reconfig only sends a message. This returns once the daemons have acted on it."""
        mark = uuid.uuid4().hex
        self.write("/etc/condor/config.d/71-mark.conf", f"RECONFIG_MARK = {mark}\n")
        self.run("condor_reconfig")
        for daemon in ("master", "startd", "schedd"):
            ask = ["condor_config_val", f"-{daemon}", "RECONFIG_MARK"]
            wait_for(
                f"the {daemon} to reread its configuration",
                lambda ask=ask: mark in self.run(ask, check=False).stdout,
                pause=0.2,
            )

    def instances(self, program):
        """Its process ids, without children that have its command line only from a fork."""
        rows = self.run("ps -eww -o pid=,ppid=,args=").stdout.splitlines()
        parents = dict(row.split()[:2] for row in rows if program in row)
        return [pid for pid, parent in parents.items() if parent not in parents]

    def script(self, name, text):
        """Gives the path of a new shell script."""
        self.write(f"/opt/{name}", f"#!/bin/sh\n{text}\n", 0o755)
        return f"/opt/{name}"

    def lowcpu(self, *arguments, user="alice", **options):
        """What `condor_lowcpu` prints with --json, whatever its exit status."""
        done = self.run(["condor_lowcpu", *arguments, "--json"], user, check=False, **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def submit(self, arguments="", user="alice", count=1, **commands):
        """Submit the payload, unless told otherwise. Capitalised names are job attributes."""
        lines = [
            f"{'MY.' if name[0].isupper() else ''}{name} = {value}"
            for name, value in {"executable": PAYLOAD, "arguments": arguments, **commands}.items()
        ]
        description = "\n".join([*lines, f"queue {count}\n"])
        return self.run("condor_submit -terse -", user, input=description).stdout.split()[0]

    def _ads(self, *command):
        output = self.run([*command, "-json"]).stdout
        return json.loads(output, strict=False) if output.strip() else []

    def jobs(self, *attributes):
        """The queue, by job id."""
        names = ",".join(["ClusterId", "ProcId", *attributes])
        ads = self._ads("condor_q", "-allusers", *(["-attributes", names] if attributes else []))
        return {f"{ad['ClusterId']}.{ad['ProcId']}": ad for ad in ads}

    def job(self, job):
        """The job's ad, from the queue or else from the history."""
        ads = self._ads("condor_q", job) or self._ads("condor_history", job)
        return ads[0] if ads else {}

    def slots(self, *attributes, address_file="/var/log/condor/.startd_address"):
        """The slot ads, straight from the startd.

        A slot whose name was used before has the monitor's attributes from its start, as None.
        So wait for an attribute's value, never for its presence.
        """
        address = self.read(address_file).splitlines()[0]
        projection = ["-attributes", ",".join(attributes)] if attributes else []
        return self._ads("condor_status", "-direct", address, *projection)

    def slot(self, job):
        return next((slot for slot in self.slots() if slot.get("JobId") == job), {})

    def wait_for_state(self, job, state, seconds=DEADLINE):
        def reached():
            slot = self.slot(job)
            return slot if slot.get("LowCPUState") == state else None

        return wait_for(f"job {job} to be {state}", reached, seconds)

    def wait_for_status(self, job, status, seconds=DEADLINE):
        """2 is running, 4 completed and 5 held."""

        def reached():
            ad = self.job(job)
            return ad if ad.get("JobStatus") == status else None

        return wait_for(f"job {job} to have status {status}", reached, seconds, pause=1)

    def daemon_pid(self, name, check=True):
        """Of the oldest condor_NAME, as text. Without `check`, it is empty if there is none."""
        return self.run(["pgrep", "-xo", f"condor_{name}"[:15]], check=check).stdout.strip()

    def monitor_pid(self):
        return int(re.findall(r"started, pid (\d+)", self.read(LOG))[-1])

    def history(self, path=HISTORY):
        lines = self.read(path).split("\n")[:-1] if self.path(path).exists() else []
        return list(map(json.loads, lines))

    def records_of(self, job, count=1, path=HISTORY):
        """Once there are so many. A record is written a moment after its run has ended."""

        def written():
            found = [record for record in self.history(path) if record["job"] == job]
            return len(found) >= count and found

        return wait_for(f"{count} records of {job}", written)
