"""What large queues cost `allow`, `explain` and the schedd. Give 23 or 25 for one case."""

import re
import sys
import time

from ..pool.pool import Pool
from .target import verdict

HELD_JOBS, EXPLAINED_JOBS, RETRY_JOBS = 20_000, 50_000, 20_000
SITE = f"""
START = false
EVENT_LOG =
SCHEDD_INTERVAL = 300
SCHEDD_MIN_INTERVAL = 5
MAX_JOBS_PER_SUBMISSION = {EXPLAINED_JOBS}
"""
# As a hold on one of 500 nodes leaves a job, an hour later.
AS_HELD = (
    *("HoldReasonCode", "21", "HoldReasonSubCode", "1701"),
    *("HoldReason", '"Job used 0% of a core [cause=sleep timeout=1800]"'),
    *("LastPublicClaimId", 'strcat("<127.0.0.1:", 20000 + ProcId % 500, ">#1#1#...")'),
    *("EnteredCurrentStatus", str(int(time.time()) - 3600)),
)
PEAK = """
import resource, subprocess, sys, time
began = time.monotonic()
subprocess.run(sys.argv[1], shell=True, check=True, stdout=subprocess.DEVNULL)
print(time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""


def cost(pool, command):
    """Seconds, and megabytes at the peak."""
    return map(float, pool.run(["python3", "-c", PEAK, command], "alice").stdout.split())


def held_cluster(pool, count):
    cluster = pool.submit(count=count, hold="true", LowCPUTimeout=1800).partition(".")[0]
    pool.run(["condor_qedit", cluster, *AS_HELD])
    return cluster


def commands(pool):
    theirs, ours = held_cluster(pool, HELD_JOBS), held_cluster(pool, HELD_JOBS)
    tools, _ = cost(pool, f"condor_qedit {theirs} LowCPUTimeout 21600 && condor_release {theirs}")
    seconds, memory = cost(pool, f"condor_lowcpu allow {ours} --timeout 6h")
    assert " 0 held" in pool.run("condor_q -allusers -totals").stdout
    print(f"allow on {HELD_JOBS:,} held jobs: {seconds:.1f} s, and HTCondor's tools {tools:.1f} s")
    verdict("against condor_qedit and condor_release", seconds / tools, 3)
    verdict("its peak memory", memory, 150, "MB")
    seconds, memory = cost(pool, f"condor_lowcpu explain {held_cluster(pool, EXPLAINED_JOBS)}")
    verdict(f"explain on {EXPLAINED_JOBS:,} held jobs, in {seconds:.1f} s", memory, None, "MB")


def schedd_bytes_per_job(series, **attributes):
    def peak():
        pid = pool.daemon_pid("schedd")
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", pool.read(f"/proc/{pid}/status"))[1])

    with Pool(series, False, SITE) as pool:
        before = peak()
        pool.submit(count=RETRY_JOBS, **attributes)
        return (peak() - before) / RETRY_JOBS


if __name__ == "__main__":
    for series in sys.argv[1:] or ("23", "25"):
        print(f"HTCondor {series}")
        with Pool(series, False, SITE) as pool:
            commands(pool)
        plain = schedd_bytes_per_job(series, LowCPUTimeout=1800)
        retried = schedd_bytes_per_job(series, LowCPUTimeout=1800, LowCPURetries=2)
        print(f"the schedd's memory for a job: {plain:,.0f} B, and {retried:,.0f} B with retries")
