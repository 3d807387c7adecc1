"""A node made of files: /proc and cgroup trees that the real readers read, and a stand-in startd.

It is for what a live pool cannot produce, and for running hours of faults in a moment.
"""

import os
import shutil

from htcondor_lowcpu.condor.config import ToolError
from htcondor_lowcpu.condor.settings import Settings
from htcondor_lowcpu.core.process import TICK
from htcondor_lowcpu.core.rule import JOB, Rule
from htcondor_lowcpu.core.sample import Gpus, Output, Slot
from htcondor_lowcpu.history.log import Log
from htcondor_lowcpu.history.record import record
from htcondor_lowcpu.measure.network import Network
from htcondor_lowcpu.measure.procfs import Procfs
from htcondor_lowcpu.monitor.node import Node
from htcondor_lowcpu.monitor.saved import SavedWindows

from .fake_helper import FakeHelper, NoHelper
from .fake_sockets import FakeSockets
from .runs import job_with

STARTD = 10
DAEMONS = "/system.slice/condor.service"
CONTAINER = "ab" * 32
PLACES = {
    "cgroup2": "/htcondor/_execute_{slot}@host.slice/_execute_{slot}@host.scope",
    "no_pressure": "/htcondor/condor_execute_{slot}@host",
    "cgroup1": "/htcondor/condor_execute_{slot}@host",
    "processes": DAEMONS,
    "docker_cgroupfs": f"/docker/{CONTAINER}",
    "docker_systemd": f"/system.slice/docker-{CONTAINER}.scope",
    "docker_cgroup1": f"/docker/{CONTAINER}",
}


def put(path, content):
    """In place, as the readers keep some files open."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path))
        return put(path, content)
    os.ftruncate(descriptor, os.write(descriptor, content.encode()))
    return os.close(descriptor)


class FakeJob:
    def __init__(self, node, slot, kind, rule, owner):
        self.node, self.slot, self.kind, self.rule, self.owner = node, slot, kind, rule, owner
        self.starter, self.started = node.new_pid(), int(node.now) + 1
        self.suspended, self.suspended_seconds = False, 0.0
        self.htcondor_percent = self.reaped = 0.0
        self.reported_pid, self.vacating, self.gpus = None, False, 0
        self.path = PLACES[kind].format(slot=slot)
        self.v1 = kind.endswith("cgroup1")
        own = self.path.partition(".slice/_")[0] + ".slice" if kind == "cgroup2" else self.path
        self.directory = f"{node.root}/{'cpuacct' if self.v1 else 'unified'}{own}"
        node.add_process(self.starter, STARTD, ["condor_starter", "-f", "-a", slot, "host"])
        self.pid = self.client = None
        # What a helper would find.
        self.counter, self.totals, self.positions, self.file_waits = None, [0] * 5, {}, {}
        self.more_figures, self.peers, self.stacks = {}, {}, []
        self.wait, self.output, self.output_files = None, Output(), {}
        self.listing = None  # Of its transfer_output_files, if it has any.

    def start(self, earlier_count=0.0, delay=0):
        node, docker = self.node, self.kind.startswith("docker")
        self.cpu = self.waited = 0.0
        self.earlier_count, self.pid, self.state = earlier_count, node.new_pid(), "S"
        if docker:
            self.client = node.new_pid()
            name = f"HTCJob1_0_{self.slot}_PID{self.starter}"
            node.add_process(self.client, self.starter, ["docker", "start", "-a", name])
        self.parent = 2 if docker else self.starter
        node.add_process(self.pid, self.parent, ["job"], self.path, self.v1, 800, delay)
        sandbox = f"1 2 0:1 /execute/dir_{self.starter} /work rw - ext4 disk rw\n"
        put(f"{node.proc}/{self.pid}/mountinfo", sandbox * docker)
        if self.kind != "processes":
            put(f"{self.directory}/cgroup.procs", f"{self.pid}\n")
        self.use(0)

    def use(self, cpu, waited=0.0):
        self.cpu += cpu
        self.waited += waited
        signalled = self.suspended and self.kind == "processes"
        self.node.put_stat(self.pid, "job", self.parent, self.cpu, "T" if signalled else self.state)
        schedstat = f"{int(self.cpu * 1e9)} {int(self.waited * 1e9)} 1\n"
        put(f"{self.node.proc}/{self.pid}/task/{self.pid}/schedstat", schedstat)
        total = self.cpu + self.earlier_count
        if self.v1:
            put(f"{self.directory}/cpuacct.usage", f"{int(total * 1e9)}\n")
            freezer = f"{self.node.root}/freezer{self.path}/freezer.state"
            put(freezer, "FROZEN\n" if self.suspended else "THAWED\n")
        elif self.kind != "processes":
            put(f"{self.directory}/cpu.stat", f"usage_usec {int(total * 1e6)}\nuser_usec 0\n")
            put(f"{self.directory}/cgroup.freeze", f"{self.suspended:d}\n")
            if self.kind != "no_pressure":
                pressure = f"some avg10=0.00 total={int(self.waited * 1e6)}\nfull total=0\n"
                put(f"{self.directory}/cpu.pressure", pressure)

    def spoil_counter(self):
        """Until the next `use`. The kernel fails reads of a removed cgroup's files, too."""
        counter = f"{self.directory}/{'cpuacct.usage' if self.v1 else 'cpu.stat'}"
        put(f"{self.node.proc}/{self.pid}/stat" if self.kind == "processes" else counter, "")

    def stop(self):
        if self.kind != "processes":
            self.spoil_counter()
            shutil.rmtree(self.directory)
        self.reaped += self.cpu
        self.node.put_stat(self.starter, "condor_starter", STARTD, reaped=self.reaped)
        for pid in filter(None, (self.pid, self.client)):
            self.node.remove_process(pid)
        self.pid = self.client = None


class FakeNode:
    """`step` lets time pass and has the real Node take a sample."""

    def __init__(self, root, settings=None, sockets=None, helper=False):
        """Its jobs' I/O counts only on a node that is given `sockets` or a `helper`."""
        self.io_limit = 1000 if sockets or helper else 0
        self.sockets = sockets or FakeSockets()
        self.access = FakeHelper(self) if helper else NoHelper(f"{root}/proc")
        self.root, self.proc, self.now = root, f"{root}/proc", 1000.0
        self.settings = settings or Settings()
        self.jobs, self.ended, self._parents, self._last_pid = {}, [], {}, 100
        self._born, self.answers, self.queries = {}, True, 0
        mounts = [("unified", "cgroup2", ""), ("cpuacct", "cgroup", ",cpu,cpuacct")]
        lines = [
            f"1 2 0:1 / {root}/{name} rw - {kind} none rw{options}\n"
            for name, kind, options in [*mounts, ("freezer", "cgroup", ",freezer")]
        ]
        put(f"{self.proc}/self/mountinfo", "".join(lines))
        put(f"{self.proc}/sys/kernel/random/boot_id", "first\n")
        put(f"{self.proc}/self/net/dev", "")
        self.add_process(1, 0, ["init"])
        self.add_process(STARTD, 1, ["condor_startd"])
        self.monitor, self.saved_path = None, f"{root}/windows"
        self.restart_monitor()

    def restart_monitor(self):
        self.close()
        log = Log(f"{self.root}/log")
        proc = Procfs(self.proc)
        proc.cpu_clock = lambda pid: sum(job.cpu for job in self.jobs.values() if job.pid == pid)
        self.network = Network(self.sockets, proc, {9618})
        self.monitor = Node(STARTD, self, self.settings, log, self, self.network, self.access)
        self.monitor.shadows.starter_log = f"{self.root}/StarterLog"
        self.monitor.saved = SavedWindows(self.saved_path, Procfs(self.proc), log)

    def close(self):
        for run in self.monitor.runs.values() if self.monitor else []:
            run.job.close()

    def new_pid(self):
        self._last_pid += 1
        return self._last_pid

    def put_stat(self, pid, name, parent, cpu=0.0, state="S", reaped=0.0, faults=0, session=0):
        times = f"{int(cpu / TICK + 1e-6)} 0 {int(reaped / TICK + 1e-6)} 0"
        faults = f"1 {int(reaped > 0) + faults} 0 0"
        line = f"{pid} ({name}) {state} {parent} {pid} {session or pid} 0 -1 0 {faults} {times}"
        put(f"{self.proc}/{pid}/stat", f"{line} 20 0 1 0 {self._born[pid]}" + " 0" * 30)

    def add_process(self, pid, parent, arguments, cgroup=DAEMONS, v1=False, oom=0, delay=0):
        self._born[pid] = int((self.now + delay) / TICK)
        v1_path, v2_path = (cgroup, DAEMONS) if v1 else (DAEMONS, cgroup)
        files = {
            "cmdline": "\0".join(arguments) + "\0",
            "cgroup": f"2:cpu,cpuacct:{v1_path}\n0::{v2_path}\n",
            "oom_score_adj": f"{oom}\n",
            "status": "Name:\tx\nUid:\t500\t500\t500\t500\nvoluntary_ctxt_switches:\t0\n",
            f"task/{pid}/children": "",
        }
        for name, content in files.items():
            put(f"{self.proc}/{pid}/{name}", content)
        os.mkdir(f"{self.proc}/{pid}/net")
        os.link(f"{self.proc}/self/net/dev", f"{self.proc}/{pid}/net/dev")
        self.put_stat(pid, arguments[0], parent)
        self._parents[pid] = parent
        self._list_children(parent)

    def remove_process(self, pid):
        shutil.rmtree(f"{self.proc}/{pid}")
        self._list_children(self._parents.pop(pid))

    def _list_children(self, parent):
        if parent in self._parents:
            children = "".join(f"{pid} " for pid, its in self._parents.items() if its == parent)
            put(f"{self.proc}/{parent}/task/{parent}/children", children)

    def add_job(self, kind="cgroup2", timeout=120, limit=5, owner="alice", earlier_count=0.0):
        slot = next(f"slot1_{n}" for n in range(1, 999) if f"slot1_{n}" not in self.jobs)
        rule = Rule(timeout, limit, JOB, True, io_limit=self.io_limit)
        job = self.jobs[slot] = FakeJob(self, slot, kind, rule, owner)
        job.start(earlier_count)
        return job

    def end_job(self, job):
        if job.pid:
            job.stop()
        self.remove_process(job.starter)
        del self.jobs[job.slot]

    def step(self, seconds=10.0):
        self.now += seconds
        put(f"{self.proc}/uptime", f"{self.now} 0\n")
        self.monitor.round(self.now)

    def log(self):
        with open(f"{self.root}/log") as log:
            return log.read()

    def causes(self, job, samples, each=lambda _: None, cpu=0.001):
        """The job's cause or state after each sample. `each` is called with the sample's number."""
        found = []
        for sample in range(samples):
            each(sample)
            self.states(job, 1, cpu)
            verdict = self.ledger_of(job).verdict
            found.append(verdict.cause or verdict.state)
        return found

    def run_of(self, job):
        return next(run for run in self.monitor.runs.values() if run.slot_name == job.slot)

    def ledger_of(self, job):
        return self.run_of(job).ledger

    def record_of(self, job, clock_offset=0):
        run = self.run_of(job)
        return record(job.slot, run.ledger, run.tally, self.now, clock_offset)

    def publish(self, _node):
        """A test that wants ads makes a publisher of its own."""

    def run_ended(self, run):
        self.ended.append(run)

    def states(self, job, samples, cpu=0.0, waited=0.0):
        """The job's state after each of some samples in which it uses this much."""
        found = []
        for _ in range(samples):
            job.use(cpu, waited)
            self.step()
            found.append(self.ledger_of(job).verdict.state)
        return found

    def slots(self, names, _settings):
        self.queries += 1
        if not self.answers:
            raise ToolError("no answer")
        return {
            name: Slot(
                "host", f"{job.starter}.0", f"host#{job.starter}.0", job.started, 1,
                job_with(job.rule, job.owner, pid=job.reported_pid, output=job.output,
                    names_files=bool(job.listing)),
                job.suspended,
                job.suspended_seconds, job.htcondor_percent, vacating=job.vacating,
                gpus=Gpus(job.gpus, 0, self.now),
            )
            for name in names
            if (job := self.jobs.get(name))
        }  # fmt: skip
