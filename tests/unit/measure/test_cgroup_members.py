"""A real cgroup's members are listed again only if its counter shows an unknown process's work."""

import os
import subprocess
import time

import pytest

from htcondor_lowcpu.measure.cgroups import V2, Cgroup, CgroupMeter, Cgroups
from htcondor_lowcpu.measure.procfs import Procfs

from ...pool.machine import wait_for


class Shell:
    """A job that runs each line that it is given, and sleeps in between."""

    def __init__(self, process, directory):
        self.process, self.proc = process, Procfs()
        self.run(f"echo 0 > {directory}/cgroup.procs")
        self.meter = CgroupMeter(Cgroup(V2, "", str(directory), ""), self.proc)

    def run(self, line):
        print(f"{line}\necho $!", file=self.process.stdin, flush=True)
        return self.process.stdout.readline()

    def members(self):
        wait_for("the job to sleep", self._is_still, 30, pause=0.01)
        self.meter.read()
        return {process.pid for process in self.meter.relist(afresh=False)}

    def _is_still(self):
        before = self.proc.cpu_clock(self.process.pid)
        time.sleep(0.02)
        asleep = self.proc.process(self.process.pid).state == b"S"
        return asleep and self.proc.cpu_clock(self.process.pid) == before


@pytest.fixture
def job(cgroup):
    with subprocess.Popen("sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as shell:
        job = Shell(shell, cgroup)
        assert job.members() == {shell.pid}
        yield job
        job.meter.close()


def test_the_work_of_known_processes_needs_no_listing(job):
    job.meter._listed_by_kernel = lambda: pytest.fail("the cgroup was listed")
    for _ in range(5):
        job.run(":")
        assert job.members() == {job.process.pid}
        assert [process.pid for process in job.meter.awake] == job.meter.pids() == [job.process.pid]


def test_a_new_process_is_found_and_one_that_ends_is_dropped(job):
    child = int(job.run("sleep 60 &"))
    try:
        # The kernel charges a running process only at a tick or a switch, to it and its cgroup.
        wait_for("its first charge", lambda: job.proc.cpu_clock(child) > 1e-5, 30, pause=0.01)
        job.meter.read()
        assert set(job.meter.pids()) == job.members() == {job.process.pid, child}
    finally:
        job.run("kill $!; wait")
    assert job.members() == {job.process.pid}


def test_a_process_that_is_moved_out_in_its_sleep_is_dropped_once_it_runs(job):
    ours = f"{job.meter.cgroup.directory}/..{Cgroups(job.proc).paths(os.getpid())[V2]}"
    with open(f"{ours}/cgroup.procs", "w") as members:
        members.write(str(job.process.pid))
    job.run(":")
    assert job.members() == set()
