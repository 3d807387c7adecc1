"""What `condor_lowcpu status` adds to the collector query, for 100,000 running slots."""

import time

from htcondor_lowcpu.cli.status.main import read_slots, render
from htcondor_lowcpu.condor.ads import bindings

from .target import verdict

AD = """[
Name = "slot1_{slot}@node{node}.example.org"; Machine = "node{node}.example.org"; Cpus = 1;
JobId = "{job}.0"; GlobalJobId = "ap#{job}.0#1"; RemoteUser = "user{slot}@example.org";
JobStart = 1000; MyCurrentTime = 9000; LowCPUMonitorTime = 8990; LowCPUSampleInterval = 10.0;
LowCPUMode = "all"; LowCPURun = "{job}.0@1000"; LowCPUState = "Working"; LowCPUSource = "cgroup2";
LowCPUReason = "Job is using {slot}% of a core."; LowCPURuleOrigin = "site"; LowCPUEnforced = true;
RecentCPUPercentUsage = {slot}.5; LowCPUWindowPercent = 90.1; LowCPUSince = {node};
LowCPUSampleTime = 8980; LowCPURuleTimeout = 1800; LowCPURuleLimit = 1.0 ]"""


def main():
    found = [
        bindings().ClassAd(AD.format(job=n, slot=n % 100, node=n // 100)) for n in range(100_000)
    ]
    began = time.perf_counter()
    lines = render(read_slots(found), 9000).count("\n")
    verdict(f"{lines:,} lines", time.perf_counter() - began, 5, "s")


if __name__ == "__main__":
    main()
