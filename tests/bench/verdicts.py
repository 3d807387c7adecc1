"""The same jobs under this package and under two rules that HTCondor can apply by itself."""

import time

from ..pool.pool import Pool
from ..pool.watch import HELD, Watch

TIMEOUT, LIMIT, DURATION = 30, 5, 280
# No cgroups, as HTCondor's own figures work there in any test pool. Its intervals are shortened
# to the monitor's. Its two counters drop their fractions, a second between them, which is put back.
SITE = f"""
STARTER_UPDATE_INTERVAL = 2
STARTER_INITIAL_UPDATE_INTERVAL = 2
UPDATE_INTERVAL = 2
PID_SNAPSHOT_INTERVAL = 2
AGE = (time() - MY.JobStart)
MEAN = 100 * (TARGET.RemoteUserCpu + TARGET.RemoteSysCpu + 1) / $(AGE)
RATE = ifThenElse(TARGET.Judge == "mean", $(MEAN), 100 * MY.CpusUsage)
STOCK = (TARGET.Judge != "ours" && TARGET.JobState == "Running" && $(AGE) > {TIMEOUT} && \\
    $(RATE) < {LIMIT}) =?= true
PREEMPT = $(STOCK)
WANT_HOLD = $(STOCK)
"""
JUDGES = {"ours": "this package", "mean": "mean since start", "usage": "CpusUsage"}
HUNG = {"asleep": "NOTE hang", "hangs_later": f"work:20:{2 * TIMEOUT} NOTE hang"}
HEALTHY = {
    "steady": {"steps": "work:10:9999"},
    "bursts": {"steps": f"bursts:10:9999:{TIMEOUT - 5}"},
    "short_children": {"steps": "children:10:9999"},
    "late_start": {"steps": "work:10:9999", "deferral_time": f"QDate + {2 * TIMEOUT}"},
}


def main():
    with Pool("25", cgroups=False, config=SITE) as pool:
        watch = Watch(pool)
        for judge in JUDGES:
            rule = {"LowCPUTimeout": TIMEOUT * (judge == "ours"), "LowCPULimit": LIMIT}
            for name, job in {**{n: {"steps": s} for n, s in HUNG.items()}, **HEALTHY}.items():
                watch.submit(f"{judge}_{name}", rule=rule, Judge=f'"{judge}"', **job)
        time.sleep(DURATION)
        watch.look()

    for judge, title in JUDGES.items():
        outcomes = []
        for name in HUNG:
            case = f"{judge}_{name}"
            delay = watch.ads[case]["EnteredCurrentStatus"] - watch.notes.get(case, 0)
            held = f"held after {delay:.0f} s" if case in watch.notes else "held while working"
            outcomes.append(f"{name} {held if watch.status(case) == HELD else 'not held'}")
        wrong = [name for name in HEALTHY if watch.status(f"{judge}_{name}") == HELD]
        print(f"{title}: {'; '.join(outcomes)}; wrong holds: {', '.join(wrong) or 'none'}")


if __name__ == "__main__":
    main()
