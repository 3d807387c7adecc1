"""The monitor's CPU per sample, beside that of other watchers of the same processes.

Give `cgroups`, `plain` or `large-job` for one case.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time

from ..pool.pool import HOME, Pool
from .node import INTERVAL, LARGE, cpu_seconds, job_pids, wait_for_processes
from .target import verdict

# A large node finds a new job within one sample, and asks the startd about it within three more.
SETTLE = 5 * INTERVAL
JOBS, SOCKETS = 128, 5000
# Four processes, of which one works. Its rate is low so that all fit on two cores, and so is the
# limit: the job uses 100 times as much, as one that has a whole core does by default.
STEADY = "sleepers:3 trickle:0.2"
BUSY = "LOWCPU_DEFAULT_LIMIT = 0.002\nLOWCPU_DEFAULT_TIMEOUT = 1800"
IDLE_SOCKETS = f"""
import resource, socket, time
resource.setrlimit(resource.RLIMIT_NOFILE, ({2 * SOCKETS},) * 2)
door = socket.create_server(("127.0.0.1", 0))
address = door.getsockname()
ends = [(socket.create_connection(address), door.accept()) for _ in range({SOCKETS // 2})]
time.sleep(9999)
"""


def cost(pool, samples=18):
    """CPU seconds per sample: of the monitor and the helper, with all that they start."""
    pids = [
        pid for name in ("monitor", "inspector") for pid in pool.instances(f"{HOME}/cron/{name}")
    ]
    before = sum(cpu_seconds(pool, pid) for pid in pids)
    time.sleep(samples * INTERVAL)
    return (sum(cpu_seconds(pool, pid) for pid in pids) - before) / samples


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


def compare(pool, label, state, samples=18):
    ours = cost(pool, samples)
    pidstat = pidstat_cost(pool)
    prmon = f", prmon {1e3 * prmon_cost(pool, JOBS):.0f}" if shutil.which("prmon") else ""
    count = [slot.get("LowCPUState") for slot in pool.slots("LowCPUState")].count(state)
    print(f"{label} ({count} {state}): {1e3 * ours:.1f} ms, pidstat {1e3 * pidstat:.1f}{prmon}")
    verdict("  against pidstat", ours / pidstat, None)


def many_jobs(cgroups):
    name = "cgroups" if cgroups else "no cgroups"
    with Pool("25", cgroups, LARGE + BUSY) as pool:
        pool.submit(STEADY, count=JOBS)
        wait_for_processes(pool, 4 * JOBS)
        time.sleep(SETTLE + INTERVAL)
        compare(pool, f"{name}, busy", "Working")
        pool.reconfigure("LOWCPU_DEFAULT_LIMIT = 50")
        time.sleep(INTERVAL)
        # Files are read often at first, and then once in 256 s.
        compare(pool, f"{name}, in the first minutes of quiet", "Low", samples=25)
        compare(pool, f"{name}, quiet", "Low", samples=26)
        pool.spawn(["python3", "-c", IDLE_SOCKETS])
        time.sleep(INTERVAL)
        compare(pool, f"{name}, quiet, with {SOCKETS:,} sockets", "Low", samples=26)


def one_large_job():
    with Pool("25", True, LARGE) as small, Pool("25", True, LARGE) as large:
        small.submit("work:2:9999")
        large.submit("sleepers:4999 work:2:9999")
        wait_for_processes(large, 5000)
        time.sleep(SETTLE)
        one, many = cost(small), cost(large)
        print(f"one job: {1e3 * one:.2f} ms with 1 process, {1e3 * many:.2f} ms with 5,000")
        # The two differ by noise alone if the size is irrelevant.
        verdict("5,000 processes against 1", many / one, 1.2)


if __name__ == "__main__":
    for case in sys.argv[1:] or ("cgroups", "plain", "large-job"):
        one_large_job() if case == "large-job" else many_jobs(case == "cgroups")
