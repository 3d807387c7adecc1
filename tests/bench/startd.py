"""What the monitor costs a startd of 256 slots, and its collector."""

import re
import time

from htcondor_lowcpu.monitor import slot_ad

from ..pool.pool import HOME, Pool
from ..pool.watch import HELD
from .node import CHANGING, INTERVAL, LARGE, STEADY, cpu_seconds, wait_for_processes
from .target import verdict

SLOTS, PHASE, TIMEOUT = 256, 120, 30
CHOICE = "/etc/condor/config.d/zzz-bench.conf"
TAPPED = f'#!/bin/bash\nexec {HOME}/cron/monitor "$@" > >(tee -a /tmp/published)\n'
NAIVE = f"#!/bin/sh\nwhile :; do cat /tmp/every-slot & sleep {INTERVAL}; wait; done\n"


def choose(pool, program):
    """Dropping the cron job first makes the startd forget its ads."""
    pool.write(CHOICE, "STARTD_CRON_JOBLIST =")
    pool.run("condor_reconfig -startd")
    time.sleep(5)
    pool.write(CHOICE, f"LOWCPU_MONITOR = {program}")
    pool.run("condor_reconfig -startd")


def cost_with_turnover(pool, seconds=PHASE):
    """The startd's CPU seconds per sample interval, while a job starts every 5 s."""
    startd = pool.run("pgrep -xo condor_startd").stdout.strip()
    time.sleep(INTERVAL)
    before = cpu_seconds(pool, startd, children=False)
    time.sleep(seconds)
    return (cpu_seconds(pool, startd, children=False) - before) * INTERVAL / seconds


def published(pool):
    return re.findall(r"(?ms)^.*?^- slot_\S+ update:\w+\n", pool.read("/tmp/published"))


def main():
    with Pool("25", True, LARGE + f"NUM_CPUS = {SLOTS}", start=False) as pool:
        pool.write("/opt/tapped", TAPPED, 0o755)
        pool.write("/opt/naive", NAIVE, 0o755)
        pool.write(CHOICE, "STARTD_CRON_JOBLIST =")
        pool.start()
        steady = pool.submit(STEADY, count=SLOTS // 2 - 8)
        pool.submit(CHANGING, count=SLOTS // 2)
        wait_for_processes(pool, 4 * (SLOTS - 8))
        pool.submit("work:0.2:40", count=400)  # Through the last eight slots.

        without = cost_with_turnover(pool, PHASE / 2)
        choose(pool, "/opt/tapped")
        time.sleep(5 * INTERVAL)  # For it to publish every slot once.

        before = len(published(pool))
        ours = cost_with_turnover(pool)
        ads = published(pool)[before:]
        minutes = (PHASE + INTERVAL) / 60
        forced = sum("update:true" in ad for ad in ads)
        print(f"a minute: {len(ads) / minutes:.1f} ads, {forced / minutes:.1f} forced updates")

        status = pool.read(f"/proc/{pool.monitor_pid()}/status")
        verdict(
            "monitor's peak memory", int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024, 40, "MB"
        )
        ad = pool.run(["condor_status", "-long", "-const", f'JobId == "{steady}"']).stdout
        added = sum(
            len(line) + 1 for line in ad.splitlines() if re.search("LowCPU|RecentCPU", line)
        )
        print(f"a running slot's ad: {len(ad)} bytes, of which {added} are ours")

        sample = next(ad for ad in ads if "Working" in ad)
        sample = sample[sample.index("SlotName") :].splitlines()[1:-1]
        assert len(sample) == len(slot_ad.BLANK)
        every = (
            "\n".join([f'SlotName = "slot1_{n}@"', *sample, f"- s{n}\n"])
            for n in range(1, SLOTS + 1)
        )
        pool.write("/tmp/every-slot", "".join(every))

        pool.run(["condor_rm", steady])
        hangs = pool.submit(
            "work:20:10 note:hang hang", priority=9, LowCPUTimeout=TIMEOUT, LowCPULimit=0.5
        )
        held = pool.wait_for_status(hangs, HELD, 400)["EnteredCurrentStatus"]
        delay = held - pool.path("/tmp/notes/hang").stat().st_mtime
        verdict("from hang to hold", delay, TIMEOUT + INTERVAL + 15, "s")

        choose(pool, "/opt/naive")
        naive = cost_with_turnover(pool, PHASE / 3)
        print(
            f"startd CPU a round: {without:.2f} s alone, {ours:.2f} s with us, {naive:.2f} s naive"
        )
        verdict("added to the startd, against naive", (ours - without) / (naive - without), 1 / 20)


if __name__ == "__main__":
    main()
