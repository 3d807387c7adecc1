"""A large node's worst minute: 200 jobs stall at once, while others start and end."""

import time

import pytest

from ...pool import stall_together
from ...pool.machine import wait_for
from ...pool.pool import Pool
from ...pool.watch import HELD, RUNNING

STALLING, STEADY, TURNING = 200, (2, 2, 4), 4
RULE = {"LowCPUTimeout": 15, "LowCPULimit": 0.5}
SLOTS = STALLING + len(STEADY) + TURNING
CONFIG = f"NUM_CPUS = {SLOTS}\nMEMORY = {SLOTS}000\nLOWCPU_SAMPLE_INTERVAL = 5\n"
CONFIG += "LOWCPU_RECENT_WINDOW = 20\nLOWCPU_PREPARE_HOOK = false\nNEGOTIATOR_INTERVAL = 5\n"
RATE = "RecentCPUPercentUsage"
SHOWN = ("JobId", "JobStart", "LowCPURun", "LowCPUState", "LowCPUSampleTime", RATE)


def running(pool):
    """The slots that have a job. None may have the rate of the job before."""
    slots = {slot["JobId"]: slot for slot in pool.slots(*SHOWN) if "JobStart" in slot}
    for slot in slots.values():
        assert slot.get(RATE) is None or slot["LowCPUSampleTime"] >= slot["JobStart"], slot
    return slots


@pytest.mark.parametrize("kind", ["25", "23"])
def test_all_that_stall_are_held_and_no_other(kind):
    with Pool(kind, config=CONFIG, start=False) as pool:
        pool.start(open_files=1024)  # Its quiet jobs need more than that together.
        stall_together.prepare(pool)
        steady = {pool.submit(f"work:{rate}:9999", **RULE): rate for rate in STEADY}
        first = pool.submit(executable=stall_together.EXECUTABLE, count=STALLING, **RULE)
        cluster = first.partition(".")[0]
        stalling = {f"{cluster}.{number}" for number in range(STALLING)}

        def all_have_rates():
            slots = running(pool)
            rated = [job for job in slots if slots[job].get("LowCPURun") and RATE in slots[job]]
            return all(job in rated and slots[job][RATE] is not None for job in stalling)

        wait_for("a rate on every slot", all_have_rates, 600, pause=4)
        links = f"find /proc/{pool.monitor_pid()}/fd -lname '*bpf?link' | wc -l"
        wait_for("a counter on every job", lambda: int(pool.run(links).stdout) >= 2 * STALLING)
        pool.submit("work:2:20", count=3 * TURNING, **RULE)
        stall_together.stall(pool)
        began = time.time()

        def held():
            running(pool)
            jobs = pool.jobs("JobStatus", "HoldReasonSubCode", "NumJobStarts", "NumHolds")
            return jobs if all(jobs[job]["JobStatus"] == HELD for job in stalling) else None

        jobs = wait_for("the holds", held, 400, pause=4)
        print(f"all were held {time.time() - began:.0f} s after they had stalled")
        assert {job for job, ad in jobs.items() if ad.get("NumHolds")} == stalling
        assert {jobs[job]["HoldReasonSubCode"] for job in stalling} == {1701}
        assert pool.run("condor_history -limit 1 -af ExitCode").stdout == "0\n"

        slots = running(pool)
        for job, rate in steady.items():
            assert jobs[job]["JobStatus"] == RUNNING
            assert slots[job]["LowCPURun"] == f"{job}@{slots[job]['JobStart']}"
            assert slots[job][RATE] == pytest.approx(rate, rel=0.3)
            assert time.time() - slots[job]["LowCPUSampleTime"] <= 30
