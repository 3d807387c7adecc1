"""The monitor's CPU per sample, beside pidstat's and prmon's for the same processes."""

import resource
import shutil
import subprocess
import tempfile
import time

from ..pool.pool import Pool
from .node import INTERVAL, LARGE, STEADY, job_pids, monitor_cost, wait_for_processes
from .target import verdict

# A large node finds a new job within one sample, and asks the startd about it within three more.
SETTLE = 5 * INTERVAL


def children_cpu(action):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    action()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def pidstat_cost(pool):
    """The difference of a long run and a short one, which leaves out its start-up."""
    command = ["pidstat", "-u", "-p", ",".join(job_pids(pool)), "1"]
    short, long = (children_cpu(lambda n=n: pool.run([*command, n])) for n in ("1", "11"))
    return (long - short) / 10


def prmon_cost(pool, jobs):
    """prmon watches one job, so a node needs one for each."""
    members = (
        pid for file in pool.cgroup.rglob("cgroup.procs") for pid in file.read_text().split()
    )
    job = next(pid for pid in members if open(f"/proc/{pid}/comm").read() == "payload\n")  # noqa: SIM115
    with tempfile.TemporaryDirectory() as scratch:
        command = ["prmon", "--pid", job, "--interval", "1"]
        with subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL) as prmon:
            used = []
            for seconds in (2, 10):
                time.sleep(seconds)
                with open(f"/proc/{prmon.pid}/schedstat") as file:
                    used.append(int(file.read().split()[0]) / 1e9)
            prmon.kill()
    return (used[1] - used[0]) / 10 * jobs


def growth(cgroups):
    name, target = ("cgroups", 1 / 3) if cgroups else ("no cgroups", 1)
    costs, running = {}, 0
    with Pool("25", cgroups, LARGE) as pool:
        for jobs in (16, 128, 256):
            pool.submit(STEADY, count=jobs - running)
            wait_for_processes(pool, 4 * (running := jobs))
            time.sleep(SETTLE)
            costs[jobs], pidstat = monitor_cost(pool), pidstat_cost(pool)
            prmon = f", prmon {1e3 * prmon_cost(pool, jobs):.0f}" if shutil.which("prmon") else ""
            print(
                f"{name}, {jobs} jobs: {1e3 * costs[jobs]:.1f} ms, "
                f"pidstat {1e3 * pidstat:.1f}{prmon}"
            )
            if jobs == 128:
                verdict(f"{name}, against pidstat", costs[jobs] / pidstat, target)
                pool.reconfigure("LOWCPU_DEFAULT_LIMIT = 50")
                time.sleep(SETTLE)
                print(f"{name}, with every job Low: {monitor_cost(pool) / pidstat:.3g} x")
                pool.reconfigure("")
        verdict(f"{name}, 256 jobs against 16", costs[256] / costs[16], 16)


def one_large_job():
    with Pool("25", True, LARGE) as small, Pool("25", True, LARGE) as large:
        small.submit("work:2:9999")
        large.submit("sleepers:4999 work:2:9999")
        wait_for_processes(large, 5000)
        time.sleep(SETTLE)
        one, many = monitor_cost(small, 12), monitor_cost(large, 12)
        print(f"one job: {1e3 * one:.2f} ms with 1 process, {1e3 * many:.2f} ms with 5,000")
        # The two differ by noise alone if the size is irrelevant.
        verdict("5,000 processes against 1", many / one, 1.2)


if __name__ == "__main__":
    growth(cgroups=True)
    growth(cgroups=False)
    one_large_job()
