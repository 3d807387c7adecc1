"""Whether the output of 1,000 jobs that stall together is kept in time. Give 23 or 25 for one case.

The update intervals are the defaults. The timeout leaves two cores the time to be the access point
and all the nodes at once.
"""

import json
import sys
import time

from ..pool import stall_together
from ..pool.machine import wait_for
from ..pool.pool import HOME, TRANSFERRED, Pool
from ..pool.watch import HELD
from .node import INTERVAL, cpu_seconds
from .target import verdict

NODES, SLOTS, TIMEOUT = 10, 100, 420
JOBS = NODES * SLOTS
STORE = "/var/spool/condor/lowcpu_output"
SITE = f"""
NUM_CPUS = {SLOTS}
MEMORY = {SLOTS}000
LOWCPU_SAMPLE_INTERVAL = {INTERVAL}
LOWCPU_RECENT_WINDOW = 60
LOWCPU_PREPARE_HOOK = false
NEGOTIATOR_INTERVAL = 20
SCHEDD_INTERVAL = 300
SCHEDD_MIN_INTERVAL = 5
"""


def start_jobs(pool):
    stall_together.prepare(pool)
    for number in range(1, NODES):
        pool.add_node(f"ep{number}")
    files = {"output": "$(Process).out", "error": "$(Process).err"}
    pool.submit(
        "$(Process)",
        executable=stall_together.EXECUTABLE,
        count=JOBS,
        LowCPUTimeout=TIMEOUT,
        **files,
        **TRANSFERRED,
    )
    waiting = "pgrep -xc lowcpu-wait"
    wait_for("the jobs", lambda: int(pool.run(waiting, check=False).stdout) == JOBS, 1800, 10)


def keepers_cpu(pool):
    return sum(cpu_seconds(pool, pid) for pid in pool.instances(f"{HOME}/cron/keep"))


def measure(series):
    with Pool(series, False, SITE) as pool:
        start_jobs(pool)
        time.sleep(3 * INTERVAL)
        before = keepers_cpu(pool)
        time.sleep(60)
        print(f"with no job near a hold: {(keepers_cpu(pool) - before) / 0.6:.2f}% of a core")
        stall_together.stall(pool)
        copied = {}  # When each job's output was first seen in the store.

        def all_are_held():
            for path in pool.path(STORE).glob("*/stdout"):
                copied.setdefault(path.parent.name.partition("-")[0], time.time())
            totals = pool.run("condor_q -allusers -totals").stdout
            return f" {JOBS} held" in totals

        wait_for("the holds", all_are_held, 900, pause=5)
        jobs = pool.jobs("JobStatus", "EnteredCurrentStatus")
        assert {job["JobStatus"] for job in jobs.values()} == {HELD}
        whole = [
            job
            for path in pool.path(STORE).glob("*/stdout")
            if (job := json.loads(path.with_name("record.json").read_text())["job"])
            if path.read_text() == f"step {job.partition('.')[2]}\n"
        ]
        leads = [jobs[job]["EnteredCurrentStatus"] - copied[job] for job in whole]
        print(f"{len(whole):,} jobs have a copy, each at least {min(leads):.0f} s before its hold")
        print(f"they were made in {max(copied.values()) - min(copied.values()):.0f} s")
        print(f"the keeper and its fetches took {keepers_cpu(pool) - before:.0f} s of CPU")
        verdict("jobs for each one that has a copy", JOBS / len(whole), 1)


if __name__ == "__main__":
    for series in sys.argv[1:] or ("23", "25"):
        print(f"HTCondor {series}")
        measure(series)
