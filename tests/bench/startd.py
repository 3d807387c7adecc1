"""All that the package costs a large node, and its oldest rate. Give 25:512 for one case."""

import re
import sys
import time

from htcondor_lowcpu.condor.table import TIME_ROW

from ..pool.machine import wait_for
from ..pool.pool import HOME, PAYLOAD, Pool
from ..pool.records import DIRECTORY
from ..pool.watch import HELD
from .node import INTERVAL, LARGE, cpu_seconds, wait_for_processes
from .sampling import pidstat_cost
from .target import verdict

# The series of HTCondor, the slots, and "plain" for a node without cgroups.
CASES = ("25:256", "23:256", "25:512", "25:480:plain")
PHASE = 300  # One period of the startd's updates to the collector.
TURNING = 8  # So many jobs end and are replaced in each minute.
# These use next to nothing, so that all fit on two cores. The second kind goes quiet at the end.
STEADY, CHANGING = "trickle:0.03", "trickle:0.03:0.15 hang"
PROCESSES = 4  # Of each job, as in the part `sampling`.
TIMEOUT = 420
WIRING = "/etc/condor/config.d/zz-lowcpu.conf"
RATE = "RecentCPUPercentUsage"


def percents(pool, seconds, *programs):
    """The share of a core that the startd takes, and each program with all that it starts."""
    startd = pool.daemon_pid("startd")
    pids = [pool.instances(f"{HOME}/cron/{program}") for program in programs]

    def used():
        own = [sum(cpu_seconds(pool, pid) for pid in its) for its in pids]
        return [cpu_seconds(pool, startd, children=False), *own]

    before = used()
    time.sleep(seconds)
    return [100 * (new - old) / seconds for new, old in zip(used(), before)]


def ages(pool):
    """Of each running job's rate. A job that has none has waited for it since it started."""
    slots = pool.slots("JobStart", "MyCurrentTime", "LowCPUSampleTime", RATE)
    return [
        slot["MyCurrentTime"] - slot["JobStart" if slot.get(RATE) is None else "LowCPUSampleTime"]
        for slot in slots
        if "JobStart" in slot
    ]


def fill(pool, slots):
    """Gives the cluster of the jobs that will go quiet."""
    idle = f"sleepers:{PROCESSES - 1}"
    pool.submit(f"{idle} {STEADY}", count=slots // 2 - TURNING)
    changing = pool.submit(f"{idle} {CHANGING}", count=slots // 2, LowCPUTimeout=TIMEOUT)
    wait_for_processes(pool, PROCESSES * (slots - TURNING))
    pool.submit(f"{idle} work:0.2:60", count=400)
    time.sleep(3 * INTERVAL)
    return changing.partition(".")[0]


def whole_cost(pool, slots, alone):
    startd, monitor, helper = percents(pool, PHASE, "monitor", "inspector")
    whole, pidstat = startd - alone + monitor + helper, 100 * pidstat_cost(pool) / INTERVAL
    print(f"startd {startd:.2f} (alone {alone:.2f}), monitor {monitor:.2f}, helper {helper:.2f}")
    verdict("the whole cost", whole, 4 if slots > 256 else None, "% of a core")
    verdict(f"against pidstat's {pidstat:.2f}%", whole / pidstat, 4 if slots == 256 else None)


def each_minute_until(pool, what, is_done):
    """The question is asked between the minutes, as it may be a dear one for the startd."""
    minutes = []
    result = wait_for(what, lambda: minutes.append(percents(pool, 60)[0]) or is_done(), 3600, 0)
    print(f"startd in each minute until {what}:", *(f"{percent:.1f}" for percent in minutes))
    verdict("  at most", max(minutes), 10, "% of a core")
    return result


def half_go_quiet(pool, cluster):
    pool.run([PAYLOAD, "note:quiet"])
    began = time.time()

    def held():
        jobs = pool.jobs("JobStatus", "EnteredCurrentStatus").items()
        quiet = [ad for job, ad in jobs if job.startswith(f"{cluster}.")]
        return all(ad["JobStatus"] == HELD for ad in quiet) and quiet

    jobs = each_minute_until(pool, "all are held", held)
    times = [ad["EnteredCurrentStatus"] - began for ad in jobs]
    print(f"with a timeout of {TIMEOUT} s, held after {min(times):.0f} to {max(times):.0f} s")
    printed = "".join(path.read_text() for path in pool.path(DIRECTORY).glob("*"))
    tables = [int(moment) for moment in re.findall(rf"(?m)^{TIME_ROW} = (\d+)", printed)]
    gaps = [later - moment for moment, later in zip(tables, tables[1:]) if later > began]
    verdict("the longest time between two tables of rates meanwhile", max(gaps), 30, "s")


def measure(series, slots, cgroups):
    config = f"{LARGE}NUM_CPUS = {slots}\nMEMORY = {slots}000\nLOWCPU_DEFAULT_LIMIT = 0.01\n"
    with Pool(series, cgroups, config, start=False) as pool:
        wiring = pool.read(WIRING)
        pool.write(WIRING, "")
        pool.start()
        cluster = fill(pool, slots)
        (alone,) = percents(pool, PHASE)

        pool.write(WIRING, wiring)
        pool.reread_config()

        def all_are_working():
            states = [slot.get("LowCPUState") for slot in pool.slots("LowCPUState")]
            return states.count("Working") >= slots - TURNING

        each_minute_until(pool, "a new monitor has published every job", all_are_working)
        whole_cost(pool, slots, alone)

        # Apart, as each question costs the startd more than a round of ads.
        end, oldest = time.monotonic() + 60, 0
        while time.monotonic() < end:
            oldest = max(oldest, *ages(pool))
            time.sleep(3)
        verdict("oldest rate", oldest, 30, "s")
        ad = pool.run(["condor_status", "-long", "-const", 'JobId == "1.0"']).stdout
        ours = [line for line in ad.splitlines(True) if re.search("Low[CG]PU|Recent[CGI]", line)]
        print(f"a running slot's ad: {len(ad)} bytes, of which {sum(map(len, ours))} are ours")

        half_go_quiet(pool, cluster)
        peak = re.search(r"VmHWM:\s*(\d+)", pool.read(f"/proc/{pool.monitor_pid()}/status"))
        print(f"the monitor's peak memory: {int(peak[1]) / 1024:.0f} MB")


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        series, slots, *plain = case.split(":")
        print(f"HTCondor {series}, {slots} slots{', without cgroups' * len(plain)}")
        measure(series, int(slots), not plain)
