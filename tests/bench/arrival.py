"""How long the startd goes without answering when 256 jobs reach the monitor at once.

The jobs start first and the monitor afterwards, so that the silence is ours and not theirs.
"""

import time

from ..pool.pool import HOME, Pool
from .node import LARGE, wait_for_processes
from .target import verdict

GATED = f'#!/bin/sh\nuntil [ -e /tmp/go ]; do sleep 1; done\nexec {HOME}/cron/monitor "$@"\n'
PING = """
import subprocess, sys, time
address = open("/var/log/condor/.startd_address").readline().strip()
end, longest = time.monotonic() + float(sys.argv[1]), 0
while (began := time.monotonic()) < end:
    subprocess.check_output(["condor_config_val", "-address", address, "LOG"])
    longest = max(longest, time.monotonic() - began)
    time.sleep(0.1)
print(longest)
"""


def longest_silence(pool, seconds):
    return float(pool.run(["python3", "-c", PING, str(seconds)]).stdout)


def main():
    with Pool("25", True, LARGE, start=False) as pool:
        pool.write("/opt/gated", GATED, 0o755)
        pool.write("/etc/condor/config.d/zzz-bench.conf", "LOWCPU_MONITOR = /opt/gated")
        pool.start()
        pool.submit("9999", executable="/bin/sleep", count=256)
        wait_for_processes(pool, 256)
        time.sleep(10)
        print(f"longest silence without the monitor: {longest_silence(pool, 15):.2f} s")
        pool.write("/tmp/go", "")
        verdict("longest silence with it", longest_silence(pool, 55), 1, "s")
        shown = sum(slot.get("LowCPUState") == "Low" for slot in pool.slots("LowCPUState"))
        print(f"{shown} slots had figures by then")


if __name__ == "__main__":
    main()
