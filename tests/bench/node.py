"""A large node under the shipped defaults, and the means to measure it."""

import os

from ..pool.machine import wait_for

INTERVAL = 10
LARGE = f"""
NUM_CPUS = 260
MEMORY = 260000
LOWCPU_SAMPLE_INTERVAL = {INTERVAL}
LOWCPU_RECENT_WINDOW = 60
LOWCPU_DEFAULT_TIMEOUT = 86400
LOWCPU_DEFAULT_LIMIT = 0.05
LOWCPU_PREPARE_HOOK = false
NEGOTIATOR_INTERVAL = 20
"""


def cpu_seconds(pool, pid, children=True):
    own = int(pool.read(f"/proc/{pid}/schedstat").split()[0]) / 1e9
    reaped = pool.read(f"/proc/{pid}/stat").rpartition(")")[2].split()[13:15]
    return own + children * sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")


def job_pids(pool):
    return pool.run("pgrep -u alice '^(payload|sleep)$'", check=False).stdout.split()


def wait_for_processes(pool, count):
    wait_for(f"{count} job processes", lambda: len(job_pids(pool)) >= count, 600, pause=3)
