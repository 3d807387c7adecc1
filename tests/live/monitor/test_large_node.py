"""A large node's worst minute: 200 jobs stall at once, while others start and end."""

import subprocess
import time

import pytest

from ...hangs.command import HERE
from ...pool import stall_together
from ...pool.machine import wait_for
from ...pool.pool import Pool
from ...pool.watch import HELD, RUNNING, Watch

STALLING, STEADY, TURNING = 200, (2, 2, 4), 4
RULE = {"LowCPUTimeout": 15, "LowCPULimit": 0.5}
SLOTS = STALLING + len(STEADY) + TURNING
CONFIG = f"NUM_CPUS = {SLOTS}\nMEMORY = {SLOTS}000\nLOWCPU_SAMPLE_INTERVAL = 5\n"
CONFIG += "LOWCPU_RECENT_WINDOW = 20\nLOWCPU_PREPARE_HOOK = false\nNEGOTIATOR_INTERVAL = 5\n"
RATE = "RecentCPUPercentUsage"
SHOWN = ("JobId", "JobStart", "LowCPURun", "LowCPUState", "LowCPUSampleTime", RATE)
# The last argument of the reader, which is its parent, is the job's one process.
STUCK_UNWINDER = """#!/bin/sh
job=$(tr '\\0' '\\n' < /proc/$PPID/cmdline | tail -n 1)
ps -o args= -p "$job" >> /tmp/unwinding
exec sleep 9999
"""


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

        jobs = wait_for("the holds", held, 600, pause=4)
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


def test_no_hold_waits_for_stacks_whether_of_200_jobs_or_of_8000_threads(tmp_path):
    """The unwinder never ends here. The reader gives it 10 s, for three jobs at a time."""
    compile_line = ["g++", "-static", "-pthread", "-o", tmp_path / "sim", HERE / "hangs.cpp"]
    subprocess.run(compile_line, check=True)
    with Pool("25", config=CONFIG, start=False) as pool:
        pool.copy(tmp_path / "sim", "/opt/sim")
        pool.write("/usr/local/bin/eu-stack", STUCK_UNWINDER, 0o755)
        pool.start()
        stall_together.prepare(pool)
        watch = Watch(pool)
        watch.submit("crowd", "crowd 8000", RULE, executable="/opt/sim")
        watch.until_held("crowd")
        assert "crowd 8000" in pool.read("/tmp/unwinding")
        assert not watch.values("crowd", "LowCPUStacks") and "Stalled" in watch.states("crowd")

        first = pool.submit(executable=stall_together.EXECUTABLE, count=STALLING, **RULE)
        watch.ids.update({n: f"{first.partition('.')[0]}.{n}" for n in range(STALLING)})
        watch.until_running(*watch.ids)
        stall_together.stall(pool)
        watch.until_held(*watch.ids, seconds=600)
        # Had the holds waited for the stacks, every job would have been tried by now.
        assert 3 <= pool.read("/tmp/unwinding").count("sleep 9999") < STALLING / 2
        assert {"sleeps on a timer" in watch.reason(n) for n in range(STALLING)} == {True}
