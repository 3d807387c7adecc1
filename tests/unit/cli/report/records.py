"""Records like the monitor's for the report's tests and benchmark, and proof that they are."""

import json

from htcondor_lowcpu.core.states import STALLED
from htcondor_lowcpu.history.ladder import Ladder
from htcondor_lowcpu.history.timeline import Timeline

from ...runs import CpuUse

HOUR = 3600
WORK, IDLE = (HOUR, 100), (HOUR, 0)  # Phases for `record_of`.
START = 1_740_787_200  # 2025-03-01, UTC
GPU_RULE = {
    "timeout": None,
    "limit": 1,
    "origin": "site",
    "enforced": False,
    "waiver": "no default",
}
SITE_RULE = {"timeout": 1800, "limit": 1, "origin": "site", "enforced": False, "waiver": None}
BLOCKED = {"name": "python", "state": "blocked on I/O", "cpu_seconds": 3.5, "memory_mb": 210.4}


def record_of(phases, job="1.0", before=None, **fields):
    """`phases` are (seconds, percent of a core). `before` is the same run's previous record."""
    ladder, judge = Ladder(), CpuUse(1800, 1, 60)
    cpu_timeline, io_timeline, worked = Timeline(), Timeline(), None
    states, state, stalled = {}, None, 0
    wall, cpu = (before["wall_seconds"], before["cpu_seconds"] or 0) if before else (0, 0)
    for seconds, percent in phases:
        for _ in range(round(seconds / 60)):
            ladder.add(60, 0.6 * percent, judge.record(60, 0.6 * percent))
            was, state = state, judge.state()
            states[state] = states.get(state, 0) + 60
            if state == STALLED:
                stalled += 60 if was == STALLED else 1800
            wall, cpu = wall + 60, cpu + 0.6 * percent
            cpu_timeline.add(60, percent)
            io_timeline.add(60, None if percent >= 1 else 0)
            worked = START + wall if percent >= 1 else worked
    return {
        "version": 1,
        "job": job,
        "global_job_id": f"ap.example.org#{job}#{START}",
        "owner": "alice",
        "accounting_group": "",
        "command": "simulate",
        "machine": "node1.example.org",
        "slot": "slot1_1",
        "cores": 1.0,
        "start": START,
        "end": START + wall,
        "wall_seconds": wall,
        "cpu_seconds": round(cpu, 2),
        "source": "cgroup2",
        "state_seconds": states,
        "stalled_seconds": stalled,
        "rule": SITE_RULE,
        "held": fields.get("cut_short") == "hold",
        "would_hold": bool(stalled),
        "cut_short": None,
        "ending": None if fields.get("cut_short") else "killed",
        "joined_late": bool(before),
        "windows": ladder.windows(),
        "timeline": {
            "step": cpu_timeline.step,
            "cpu": cpu_timeline.recorded(1),
            "io": io_timeline.recorded(1000),
        },
        "last_worked": worked,
        "processes": [{"pid": 812, "parent": 811, **BLOCKED}] if stalled else [],
        **fields,
    }


def write(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def gpu_run(job, owner, *phases, devices=2, **rule):
    """Its CPU is busy throughout, and its GPUs go through `phases`."""
    like = record_of(phases)
    gpu = {
        "devices": devices,
        "measured_seconds": like["wall_seconds"],
        "busy_seconds": like["cpu_seconds"],
        "idle_seconds": sum(seconds for seconds, percent in phases if not percent),
        "rule": {**GPU_RULE, **rule},
        "windows": like["windows"],
    }
    return record_of([(like["wall_seconds"] or HOUR, 100)], job, owner=owner, gpu=gpu)
