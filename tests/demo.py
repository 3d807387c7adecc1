"""`make demo`: watch a real pool hold a hung job and leave a healthy one alone."""

import sys
import time

from .pool.machine import wait_for
from .pool.pool import Pool
from .pool.roots import PoolUnavailable

RULE = {"LowCPUTimeout": 20, "LowCPULimit": 5}


def show_changes(pool, jobs, shown, began):
    slots = {slot.get("JobId"): slot for slot in pool.slots()}
    cells = []
    for job in jobs:
        slot = slots.get(job, {})
        rate = slot.get("RecentCPUPercentUsage")
        rate = "" if rate is None else f"{rate:.0f}%"
        cells.append(f"{slot.get('LowCPUState') or '-':<8}{rate:>4}")
    if cells != shown:
        print(f"{time.monotonic() - began:4.0f} s    {cells[0]:<18}{cells[1]}", flush=True)
        shown[:] = cells


def show(pool, command):
    output = pool.run(f"condor_lowcpu {command}", "alice").stdout
    print(f"\n$ condor_lowcpu {command}\n{output}", end="", flush=True)


def main():
    print("Starting a throw-away HTCondor pool with the RPM installed ...", flush=True)
    with Pool("25", config="UPDATE_INTERVAL = 2\nLOWCPU_RECENT_WINDOW = 6") as pool:
        print("Submitting two jobs, each with +LowCPUTimeout = 20 and +LowCPULimit = 5.\n")
        healthy = pool.submit("work:25:900", **RULE)
        hangs = pool.submit("work:25:12 hang", **RULE)
        print(f"{'':10}{healthy + ' healthy':<18}{hangs} works, then hangs")
        shown, looked, began = [], [], time.monotonic()

        def held():
            show_changes(pool, (healthy, hangs), shown, began)
            if not looked and shown[1].startswith("Low"):
                wait_for("the collector", lambda: "Low" in pool.run("condor_lowcpu status").stdout)
                looked.extend(show(pool, command) for command in ("status", f"explain {hangs}"))
                print()
            return pool.job(hangs).get("HoldReason")

        reason = wait_for("the hold", held, 80, pause=1)
        assert pool.job(healthy)["JobStatus"] == 2
        print(f"\nJob {healthy} is still running. HTCondor has held job {hangs}:\n\n{reason}")


if __name__ == "__main__":
    try:
        main()
    except PoolUnavailable as problem:
        sys.exit(f"No pool for the demo: {problem}")
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. The pool has been removed.")
