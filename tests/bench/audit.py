"""Time `condor_lowcpu audit` beside condor_history: python -m tests.bench.audit

Both run in the test pool's machine, on history files made from the ad of a real job there.
"""

import argparse
import json
import random
import re
import sys

from htcondor_lowcpu.cli.audit.attributes import NAMES

from ..pool.machine import wait_for
from ..pool.pool import Pool

TARGET_MB = 150
FILE = "/root/history"
# Runs a command, and prints its CPU time, peak memory, exit status and lines of output.
METER = """
import json, os, subprocess, sys, time
start = time.monotonic()
child = subprocess.Popen(["nice", *sys.argv[1:]], stdout=subprocess.PIPE)
lines = sum(block.count(b"\\n") for block in iter(lambda: child.stdout.read(1 << 16), b""))
_, status, used = os.wait4(child.pid, 0)
print(json.dumps({
    "cpu": used.ru_utime + used.ru_stime, "wall": time.monotonic() - start,
    "mb": used.ru_maxrss / 1024, "status": os.waitstatus_to_exitcode(status), "lines": lines,
}))
"""


def figures(number, rng):
    """What differs from job to job, so that no cache flatters either program."""
    wall, cores = int(rng.lognormvariate(8, 1.5)) + 1, rng.choice([1, 1, 1, 4, 8])
    share = 0.001 if rng.random() < 0.02 else rng.uniform(0.5, 1)
    user, system = (float(int(wall * cores * share * part)) for part in (0.97, 0.03))
    reconnected = rng.random() < 0.01
    cluster, proc = 1000 + number // 100, number % 100
    return {
        "ClusterId": cluster,
        "ProcId": proc,
        "GlobalJobId": f'"ap.example.org#{cluster}.{proc}#{1_700_000_000 + number}"',
        "Owner": f'"user{rng.randrange(300)}"',
        "LastRemoteHost": f'"slot1_{rng.randrange(64)}@node{rng.randrange(2000)}.example.org"',
        "NumShadowStarts": 1 + reconnected,
        "RemoteUserCpu": user,
        "RemoteSysCpu": system,
        "CumulativeRemoteUserCpu": user + reconnected * (user // 2),
        "CumulativeRemoteSysCpu": system,
        "RemoteWallClockTime": float(wall),
        "LastRemoteWallClockTime": float(wall),
        "ActivationDuration": wall,
        "CpusUsage": cores * share * rng.uniform(0.4, 1.1),
    }


def template_of(pool):
    pool.wait_for_status(pool.submit("spin:1"), 4)
    path = pool.run("condor_config_val HISTORY").stdout.strip()
    wait_for("the history file", lambda: pool.path(path).exists() and "***" in pool.read(path))
    ad = pool.read(path).replace("{", "{{").replace("}", "}}")
    for name in figures(0, random.Random(0)):
        ad = re.sub(rf"(?i)\b{name} = \S+", f"{name} = {{{name}}}", ad)
    pool.run("condor_off -master -fast")
    return re.sub(r"Offset = \d+", "Offset = {offset}", ad)


def write_history(path, template, size):
    rng, written, jobs = random.Random(1), 0, 0
    with open(path, "w") as file:
        while written < size:
            written += file.write(template.format(offset=written, **figures(jobs, rng)))
            jobs += 1
    return jobs


def measure(pool, *command, lines=None):
    result = json.loads(pool.run(["python3", "-c", METER, *command], timeout=3600).stdout)
    if result["status"] not in (0, 1) or lines not in (None, result["lines"]):
        sys.exit(f"{command[:2]} gave no full answer: {result}")
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=2000, help="it takes as much memory")
    size = parser.parse_args().megabytes * 10**6
    audit = ("condor_lowcpu", "audit", FILE)
    with Pool("25") as pool:
        template = template_of(pool)
        few = write_history(pool.path(FILE), template, size // 8)
        small = measure(pool, *audit)
        jobs = write_history(pool.path(FILE), template, size)
        results = {
            "audit": measure(pool, *audit),
            "audit --json": measure(pool, *audit, "--json", lines=jobs),
            "condor_history": measure(
                pool, "condor_history", "-file", FILE, "-af", *NAMES, lines=jobs
            ),
        }
    print(f"{size / 1e6:,.0f} MB, {jobs:,} jobs")
    for name, result in results.items():
        print("  {:15} {cpu:6.1f} s CPU {wall:6.1f} s wall {mb:5.0f} MB".format(name, **result))
    summary, lines, theirs = results.values()
    ratios = {
        "CPU time of audit over condor_history's (target 2)": summary["cpu"] / theirs["cpu"],
        "CPU time of audit --json over the same (target 2)": lines["cpu"] / theirs["cpu"],
        f"peak memory over {TARGET_MB} MB (target 1)": max(summary["mb"], lines["mb"]) / TARGET_MB,
        "CPU time a job over that at an eighth of the size (about 1)": (
            summary["cpu"] / jobs / (small["cpu"] / few)
        ),
    }
    print("Ratios:")
    for name, ratio in ratios.items():
        print(f"  {ratio:5.2f}  {name}")


if __name__ == "__main__":
    main()
