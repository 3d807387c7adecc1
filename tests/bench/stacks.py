"""Whether taking stacks delays a sample or a hold: the same jobs, without and with elfutils."""

import subprocess
import tempfile

from ..hangs.command import HERE
from ..pool import stall_together
from ..pool.pool import Pool
from ..pool.watch import Watch
from .node import LARGE
from .target import verdict

JOBS, THREADS, TIMEOUT = 200, 8000, 120
PATIENCE = 900  # On so many slots, notices take turns.
RULE = {"LowCPUTimeout": TIMEOUT, "LowCPULimit": 1}
CROWD = f"/opt/lowcpu-wait --shared /tmp/lock true\nexec /opt/sim crowd {THREADS}"


def delays(program, with_stacks):
    """The longest gap between samples, and the times to the large job's hold and the last one."""
    with Pool("25", True, LARGE) as pool:
        pool.copy(program, "/opt/sim")
        if not with_stacks:
            pool.run("rm /usr/bin/eu-stack")
        stall_together.prepare(pool)
        watch = Watch(pool)
        watch.submit("crowd", rule=RULE, executable=pool.script("crowd", CROWD))
        first = pool.submit(executable=stall_together.EXECUTABLE, count=JOBS, **RULE)
        watch.ids.update({n: f"{first.partition('.')[0]}.{n}" for n in range(JOBS)})
        watch.until_running(*watch.ids)
        watch.note("stall")
        stall_together.stall(pool)
        watch.until_held(*watch.ids, seconds=PATIENCE)
        print(f"{sum(bool(watch.values(n, 'LowCPUStacks')) for n in watch.ids)} jobs had stacks")
        began, (times,) = watch.notes["stall"], map(sorted, watch.published.times.values())
        gap = max(later - moment for moment, later in zip(times, times[1:]) if later > began)
        held = [watch.holds(name)[0]["time"] - began for name in watch.ids]
        return gap, held[0], max(held)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        program = f"{scratch}/sim"
        subprocess.run(
            ["g++", "-static", "-pthread", "-o", program, HERE / "hangs.cpp"], check=True
        )
        without, with_stacks = delays(program, False), delays(program, True)
    names = "longest gap between samples", f"hold of {THREADS:,} threads", f"last of {JOBS} holds"
    for name, plain, ours in zip(names, without, with_stacks):
        verdict(f"{name}: {ours:.0f} s, against {plain:.0f} s without stacks", ours / plain, 1.1)


if __name__ == "__main__":
    main()
