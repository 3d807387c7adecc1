"""Each hook from start to exit, beside starting Python and importing the bindings."""

import json

from ..pool.pool import HOME, Pool
from .target import verdict

TIMER = """
import json, statistics, subprocess, sys, time
job, commands = sys.stdin.buffer.read(), json.loads(sys.argv[1])
times = {name: [] for name in commands}
for _ in range(40):
    for name, command in commands.items():
        given = b"[]\\n------\\n" * (name == "translate-job") + job
        began = time.perf_counter()
        done = subprocess.run(command, input=given, capture_output=True, check=True)
        times[name].append(time.perf_counter() - began)
        assert name == "bindings" or b"LowCPULimit = 1" in done.stdout
print(json.dumps({name: statistics.median(each) for name, each in times.items()}))
"""
HOOKS = ("prepare-job", "translate-job")


def main():
    for series in ("23", "25"):
        with Pool(series) as pool:
            job = pool.run(["condor_q", "-long", pool.submit(hold="true")]).stdout
            commands = {hook: [f"{HOME}/hooks/{hook}"] for hook in HOOKS}
            commands["bindings"] = ["python3", "-I", "-c", "import classad2, htcondor2"]
            timed = pool.run(["python3", "-c", TIMER, json.dumps(commands)], "alice", input=job)
            times = json.loads(timed.stdout)
            print(f"HTCondor {series}: the bindings take {1e3 * times['bindings']:.0f} ms")
            for hook in HOOKS:
                verdict(f"HTCondor {series}, {hook}", times[hook] / times["bindings"], 1.5)


if __name__ == "__main__":
    main()
