"""The same jobs under this package and under two rules that HTCondor can apply by itself."""

import time

from ..pool import io_jobs
from ..pool.pool import Pool
from ..pool.watch import HELD, RUNNING, Watch

TIMEOUT, LIMIT, DURATION = 30, 5, 360
# No cgroups, as HTCondor's own figures work there in any test pool. Its intervals are shortened
# to the monitor's. Its two counters drop their fractions, a second between them, which is put back.
SITE = f"""
NUM_CPUS = 64
LOWCPU_OUTAGE_GRACE = 0
STARTER_UPDATE_INTERVAL = 2
STARTER_INITIAL_UPDATE_INTERVAL = 2
UPDATE_INTERVAL = 2
PID_SNAPSHOT_INTERVAL = 2
AGE = (time() - MY.JobStart)
MEAN = 100 * (TARGET.RemoteUserCpu + TARGET.RemoteSysCpu + 1) / $(AGE)
RATE = ifThenElse(TARGET.CpuUse == "mean", $(MEAN), 100 * MY.CpusUsage)
STOCK = (TARGET.CpuUse != "ours" && TARGET.JobState == "Running" && $(AGE) > {TIMEOUT} && \\
    $(RATE) < {LIMIT}) =?= true
PREEMPT = $(STOCK)
WANT_HOLD = $(STOCK)
"""
JUDGES = {"ours": "this package", "mean": "mean since start", "usage": "CpusUsage"}
HUNG = {"asleep": "NOTE hang", "hangs_later": f"work:20:{2 * TIMEOUT} NOTE hang"}
HEALTHY = {
    # It comes first, because a job that has no slot by its start time never gets one.
    "late_start": {"steps": "work:10:9999", "deferral_time": f"QDate + {2 * TIMEOUT}"},
    "steady": {"steps": "work:10:9999"},
    "bursts": {"steps": f"bursts:10:9999:{TIMEOUT - 5}"},
    "short_children": {"steps": "children:10:9999"},
}
MOVING = {f"io_{name}": f"while :; do {script}; done" for name, script in io_jobs.WORKING.items()}
# These cannot be told from another job's, so they start once the jobs that poll have been judged.
LATER = {"short_connections": f"while :; do {io_jobs.SHORT_CONNECTIONS}; done"}


def rule_for(judge):
    timeout = TIMEOUT * (judge == "ours")
    return {"LowCPUTimeout": timeout, "LowCPULimit": LIMIT, "CpuUse": f'"{judge}"'}


def submit_scripts(watch, scripts):
    for judge in JUDGES:
        for name, script in scripts.items():
            io_jobs.submit(watch, f"{judge}_{name}", script, rule=rule_for(judge))


def outcome(watch, case):
    if watch.status(case) != HELD:
        return "runs" if watch.status(case) == RUNNING else f"in status {watch.status(case)}"
    ad = watch.ads[case]
    began = watch.notes.get(case) or ad["JobCurrentStartDate"]
    return f"held, {ad['EnteredCurrentStatus'] - began:.0f} s"


def main():
    with Pool("25", cgroups=False, config=SITE) as pool:
        io_jobs.serve(pool)
        watch = Watch(pool)
        for name, job in {**HEALTHY, **{n: {"steps": s} for n, s in HUNG.items()}}.items():
            for judge in JUDGES:
                watch.submit(f"{judge}_{name}", rule=rule_for(judge), **job)
        submit_scripts(watch, {**MOVING, **io_jobs.HUNG})
        time.sleep(DURATION / 2)
        submit_scripts(watch, LATER)
        time.sleep(DURATION / 2)
        watch.look()
        print_outcomes(watch)


def print_outcomes(watch):
    print("Times are from the hang, or else from the start.")
    groups = {"Hung": [*HUNG, *io_jobs.HUNG], "Working": [*HEALTHY, *MOVING, *LATER]}
    for group, names in groups.items():
        print(f"\n{group:20}", *(f"{title:18}" for title in JUDGES.values()))
        for name in names:
            print(f"{name:20}", *(f"{outcome(watch, f'{judge}_{name}'):18}" for judge in JUDGES))


if __name__ == "__main__":
    main()
