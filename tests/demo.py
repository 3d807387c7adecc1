"""`make demo`: in a real pool, an owner is warned, saves one job, and reads why another hung."""

import sys

from .pool.machine import wait_for
from .pool.pool import TRANSFERRED, Pool
from .pool.roots import PoolUnavailable
from .pool.watch import HELD, RUNNING

SITE = "UPDATE_INTERVAL = 2\nLOWCPU_RECENT_WINDOW = 6"
RULE = {"LowCPUTimeout": 60, "LowCPULimit": 5}
# By name: what the job does, and its script.
JOBS = {
    "healthy": ("works", "exec /opt/payload work:25:900"),
    "patient": ("waits on purpose", "echo waiting for a licence; exec sleep 900"),
    "hung": (
        "works, and then hangs",
        "echo step 1 done; /opt/payload work:25:2; echo reading the results of step 1\n"
        "mkfifo results; exec cat results",
    ),
}


def say(words):
    print(f"\n*** {words}", flush=True)


def show(pool, command, user="alice"):
    print(f"\n$ {'sudo ' * (user == 'root')}{command}", flush=True)
    print(pool.run(command, user, timeout=300).stdout, end="", flush=True)


def submit(pool, name):
    what, script = JOBS[name]
    pool.write(f"/opt/{name}", f"#!/bin/sh\n{script}\n", 0o755)
    job = pool.submit(executable=f"/opt/{name}", output=f"{name}.out", **RULE, **TRANSFERRED)
    print(f"Job {job} {what}.", flush=True)
    return job


def main():
    say("Starting a throw-away HTCondor pool with the RPM installed ...")
    with Pool("25", config=SITE) as pool:
        say("Alice submits three jobs, each with +LowCPUTimeout = 60 and +LowCPULimit = 5.\n")
        healthy, patient, hung = (submit(pool, name) for name in JOBS)

        say("Halfway to their hold, she is warned of the two that are quiet ...")
        mail = "condor_lowcpu notify --dry-run"
        wait_for("the warning", lambda: "2 jobs on course" in pool.run(mail).stdout, 90, pause=1)
        show(pool, mail, "root")

        say(f"She knows that job {patient} only waits, and gives it more time.")
        show(pool, f"condor_lowcpu allow {patient} --timeout 6h")

        say(f"Job {hung} stays quiet, and is held ...")
        pool.wait_for_status(hung, HELD)
        assert [pool.job(job)["JobStatus"] for job in (healthy, patient)] == [RUNNING] * 2
        show(pool, "condor_lowcpu status")

        say("The hold deleted its directory on the node, but its output has been kept.")
        show(pool, f"condor_lowcpu explain {hung}")


if __name__ == "__main__":
    try:
        main()
    except PoolUnavailable as problem:
        sys.exit(f"No pool for the demo: {problem}")
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. The pool has been removed.")
