"""The commands that ask a collector or a schedd, on a small pool and on a large one."""

import sys

from ..pool.machine import wait_for
from ..pool.pool import Pool
from .sweep import AS_HELD, SITE, cost

# Nodes, owners and held jobs. Each node runs ten jobs.
SIZES = {"small": (1, 1, 10), "large": (10_000, 1000, 100_000)}
CONFIG = f"""{SITE}
MAX_JOBS_PER_SUBMISSION = 100000
ALLOW_ADVERTISE_STARTD = *
CLASSAD_LIFETIME = 86400
COLLECTOR_DEBUG = D_ALWAYS
"""
AD = """[
Name = "slot1_{slot}@node{node}.example.org"; Machine = "node{node}.example.org"; Cpus = 1;
JobId = "{job}.0"; GlobalJobId = "ap#{job}.0#1"; RemoteUser = "user{slot}@example.org";
JobStart = 1000; MyCurrentTime = 9000; LowCPUMonitorTime = 8990; LowCPUSampleInterval = 10.0;
LowCPUMode = "all"; LowCPURun = "{job}.0@1000"; LowCPUState = "Working"; LowCPUSource = "cgroup2";
LowCPUReason = "Job is using {slot}% of a core."; LowCPURuleOrigin = "site"; LowCPUEnforced = true;
RecentCPUPercentUsage = {slot}.5; LowCPUWindowPercent = 90.1; LowCPUSince = {node};
LowCPUSampleTime = 8980; LowCPURuleTimeout = 1800; LowCPURuleLimit = 1.0 ]"""
POOL = "-pool 127.0.0.1"
# Each command, and one of HTCondor's that fetches the same jobs or nodes.
COMMANDS = {
    "status": "condor_status; condor_q -hold",
    "status --json": "condor_status; condor_q -hold",
    "status --prometheus": "condor_status",
    "status user7": """condor_status -const 'RemoteUser == "user7@example.org"'""",
    f"check {POOL}": "condor_status -const 'DynamicSlot =!= true'",
    "notify --dry-run": "condor_q -hold",
    "explain 1.0": "condor_q -long 1.0",
    "explain 1": "condor_q -hold 1",
    "allow 1.0 --timeout 6h": "condor_qedit 1.1 LowCPUTimeout 21600; condor_release 1.1",
    "check": "condor_config_val -dump",
    "config": "condor_config_val -dump",
}


def advertise(pool, nodes):
    def ad(number):
        slot, node = number % 10, number // 10
        lines = AD.format(job=number, slot=slot, node=node).strip("[] \n").split(";")
        lines += [f"DynamicSlot = {slot > 0}", f'MyAddress = "<127.0.0.1:1?sock={node}>"']
        return "\n".join([*map(str.strip, lines), 'MyType = "Machine"', "", ""])

    pool.write("/tmp/ads", "".join(map(ad, range(10 * nodes))))
    pool.run("condor_advertise -multiple -tcp UPDATE_STARTD_AD /tmp/ads")
    listed = "condor_status -af Name | wc -l"
    wait_for("the ads", lambda: int(pool.run(listed).stdout) >= 10 * nodes, pause=5)


def measure(nodes, owners, jobs):
    with Pool("25", False, CONFIG) as pool:
        advertise(pool, nodes)
        address = f"user$RANDOM_INTEGER(1, {owners})"  # A mail goes to each address.
        pool.submit(count=jobs, hold="true", notify_user=address, LowCPUTimeout=1800)
        pool.run(["condor_qedit", "1", *AS_HELD])
        for command, theirs in COMMANDS.items():
            ours, memory = cost(pool, f"condor_lowcpu {command} || [ $? = 1 ]")
            plain, _ = cost(pool, theirs)
            print(f"{command}: {ours:.2f} s and {memory:.0f} MB, {ours / plain:.1f} x {theirs}")


if __name__ == "__main__":
    for size in sys.argv[1:] or SIZES:
        print("{}: {:,} nodes, {:,} owners and {:,} held jobs".format(size, *SIZES[size]))
        measure(*SIZES[size])
