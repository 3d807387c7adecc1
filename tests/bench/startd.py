"""How fresh a large node's rates are, and what they cost its startd. Give 25:512 for one case."""

import re
import sys
import time

from ..pool.machine import wait_for
from ..pool.pool import HOME, Pool
from ..pool.watch import HELD
from .node import INTERVAL, LARGE, cpu_seconds, wait_for_processes
from .target import verdict

# HTCondor series and slots, with the targets for the oldest rate and for the startd's CPU.
CASES = {"25:256": (90, 8), "23:256": (90, 8), "25:512": (120, None)}
PHASE, TIMEOUT, TURNING = 140, 30, 8
# Each of these needs a shared ad of its own. The other jobs use next to nothing, so that all fit.
SPREAD = [0.5 * (1.2 ** (band + 0.5) - 1) for band in range(2, 16)]
STEADY, CHANGING = "trickle:0.03", "trickle:0.03:0.15"
CHOICE = "/etc/condor/config.d/zzz-bench.conf"
TAPPED = f'#!/bin/bash\nexec {HOME}/cron/monitor "$@" > >(tee -a /tmp/published)\n'
RATE = "RecentCPUPercentUsage"


def startd_percent(pool, seconds):
    startd = pool.daemon_pid("startd")
    before = cpu_seconds(pool, startd, children=False)
    time.sleep(seconds)
    return 100 * (cpu_seconds(pool, startd, children=False) - before) / seconds


def ages(pool):
    """Of each running job's rate. A job that has none has waited for it since it started."""
    slots = pool.slots("JobStart", "MyCurrentTime", "LowCPUSampleTime", RATE)
    return [
        slot["MyCurrentTime"] - slot["JobStart" if slot.get(RATE) is None else "LowCPUSampleTime"]
        for slot in slots
        if "JobStart" in slot
    ]


def published(pool):
    return re.findall(r"(?m)^- .*", pool.read("/tmp/published"))


def measure(series, slots, oldest_target, cpu_target):
    config = f"{LARGE}NUM_CPUS = {slots}\nMEMORY = {slots}000\nLOWCPU_DEFAULT_LIMIT = 0.01\n"
    with Pool(series, True, config, start=False) as pool:
        pool.write("/opt/tapped", TAPPED, 0o755)
        pool.write(CHOICE, "STARTD_CRON_JOBLIST =")
        pool.start()
        steady = pool.submit(STEADY, count=slots // 2 - TURNING - len(SPREAD))
        pool.submit(CHANGING, count=slots // 2)
        for percent in SPREAD:
            pool.submit(f"trickle:{percent}")
        wait_for_processes(pool, slots - TURNING)
        pool.submit("work:0.2:60", count=400)
        time.sleep(3 * INTERVAL)
        print(f"startd alone: {startd_percent(pool, PHASE / 3):.1f}% of a core")

        pool.write(CHOICE, "LOWCPU_MONITOR = /opt/tapped")
        pool.run("condor_reconfig -startd")
        began = time.monotonic()

        def all_are_working():
            states = [slot.get("LowCPUState") for slot in pool.slots("LowCPUState")]
            return states.count("Working") >= slots - TURNING

        wait_for("figures on every slot", all_are_working, 900, pause=INTERVAL)
        print(f"a new monitor had published every job after {time.monotonic() - began:.0f} s")

        before, percent = len(published(pool)), startd_percent(pool, PHASE)
        ads = published(pool)[before:]
        verdict("startd with the monitor", percent, cpu_target, "% of a core")
        shared, forced = (sum(word in ad for ad in ads) for word in ("- rate", "update:true"))
        print(
            f"a minute: {60 * len(ads) / PHASE:.0f} ads, of which {60 * shared / PHASE:.0f} are "
            f"shared and {60 * forced / PHASE:.1f} force an update"
        )

        # Apart, as each question costs the startd more than a round of ads.
        end, oldest = time.monotonic() + PHASE * 2 / 3, 0
        while time.monotonic() < end:
            oldest = max(oldest, *ages(pool))
            time.sleep(3)
        verdict("oldest rate", oldest, oldest_target, "s")

        peak = re.search(r"VmHWM:\s*(\d+)", pool.read(f"/proc/{pool.monitor_pid()}/status"))
        verdict("monitor's peak memory", int(peak[1]) / 1024, 45, "MB")
        ad = pool.run(["condor_status", "-long", "-const", f'JobId == "{steady}"']).stdout
        ours = [line for line in ad.splitlines(True) if re.search("LowCPU|Recent(CPU|IO)", line)]
        print(f"a running slot's ad: {len(ad)} bytes, of which {sum(map(len, ours))} are ours")

        hangs = pool.submit(
            "work:20:10 note:hang hang", priority=9, LowCPUTimeout=TIMEOUT, LowCPULimit=0.5
        )
        held = pool.wait_for_status(hangs, HELD, 400)["EnteredCurrentStatus"]
        delay = held - pool.path("/tmp/notes/hang").stat().st_mtime
        verdict("from hang to hold", delay, TIMEOUT + INTERVAL + 15, "s")


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        series, slots = case.split(":")
        print(f"HTCondor {series}, {slots} slots")
        measure(series, int(slots), *CASES[case])
