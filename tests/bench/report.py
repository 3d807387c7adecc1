"""Time `condor_lowcpu report` on a million records: python -m tests.bench.report

The records' windows come from the monitor's own ladder, fed with a mix of workloads.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from ..unit.cli.report.records import HOUR, record_of

TARGET_SECONDS, TARGET_MB = 45, 150
COMMAND = Path(__file__).resolve().parents[2] / "bin/condor_lowcpu"
SHAPES = 2000
SUCCEEDED = {"ending": "success", "memory": {"requested_mb": 4096, "peak_mb": 1300}}
SPLIT_SHARE = 0.03
FIRST_DAY, DAYS = 1_740_787_200, 14


def _shape(rng):
    """A command and its phases, as (seconds, percent of a core)."""
    work = min(24 * HOUR, 60 + rng.lognormvariate(7.8, 1.3))
    pause = rng.lognormvariate(6.6, 0.7)
    return rng.choices(
        [
            ("simulate", [(work, 99)]),
            ("reco.sh", [(120, 4), (work, 92)]),
            ("skim.py", [(work, rng.uniform(4, 45))]),
            ("fetch_and_fit", [(work / 2, 97), (min(pause, 1.5 * HOUR), 0.2), (work / 2, 97)]),
            ("merge", [(work, 95), (rng.uniform(1, 40) * HOUR, rng.choice([0, 0, 0.3]))]),
        ],
        weights=[55, 25, 10, 7, 3],
    )[0]


def records(count, seed=1):
    rng = random.Random(seed)
    shapes = [
        record_of(phases, command=command, **({} if command == "merge" else SUCCEEDED))
        for command, phases in (_shape(rng) for _ in range(SHAPES))
    ]
    number = 0
    while number < count:
        shape, job = rng.choice(shapes), f"{100_000 + number // 50}.{number % 50}"
        end = FIRST_DAY + rng.randrange(DAYS * 24 * HOUR)
        start = end - shape["wall_seconds"]
        record = {
            **shape,
            "job": job,
            "global_job_id": f"ap1.example.org#{job}#{start}",
            "owner": f"user{int(rng.paretovariate(0.6)) % 400:03}",
            "machine": f"node{rng.randrange(500):03}.example.org",
            "slot": f"slot1_{rng.randrange(1, 65)}",
            "cores": rng.choice([1.0, 1.0, 1.0, 4.0, 8.0]),
            "start": start,
            "end": end,
        }
        record["accounting_group"] = f"group_{record['owner'][-1]}.production"
        if shape["last_worked"]:
            record["last_worked"] += start - shape["start"]
        if rng.random() < 0.05:
            record.update(rule={**record["rule"], "waiver": "exempt"}, would_hold=False)
        peer = f"10.1.4.{rng.randrange(200)}:1094"
        found = {"cause": "network", "place": peer, "text": f"merge has had nothing from {peer}"}
        record["diagnosis"] = found if record["stalled_seconds"] else None
        parts = [record]
        if rng.random() < SPLIT_SHARE and number + 1 < count:
            later = {"end": end + 200, "wall_seconds": end + 200 - start, "joined_late": True}
            later.update(state_seconds={"Low": 200}, stalled_seconds=0, windows={}, processes=[])
            parts = [{**record, "cut_short": "monitor"}, {**record, **later}]
        yield from parts
        number += len(parts)


def write_history(path, count):
    with open(path, "w") as file:
        file.writelines(json.dumps(each, separators=(",", ":")) + "\n" for each in records(count))


def parsing_seconds(history):
    """What any reader in Python must spend, and a yardstick for the machine's speed just now."""
    began = time.process_time()
    with open(history) as file:
        for line in file:
            json.loads(line)
    return time.process_time() - began


def _run(command, output):
    to_output = (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    began = time.monotonic()
    pid = os.posix_spawn(command[0], command, os.environ, file_actions=[to_output])
    _, status, usage = os.wait4(pid, 0)
    if status:
        sys.exit(f"{command[2]} failed")
    return time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime


def _measured_megabytes(history, scratch):
    """The peak of `audit --measured`, which must find a job among the records."""
    ad, output = Path(scratch, "ad"), Path(scratch, "audit.json")
    ad.write_text("ClusterId = 100000\nProcId = 0\nRemoteUserCpu = 1\n")
    command = [sys.executable, COMMAND, "audit", "--json", ad, "--measured", history]
    megabytes = _run(command, output)[1]
    if not json.loads(output.read_text())["measured_runs"]:
        sys.exit("audit did not find the job")
    return megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    count = parser.parse_args().records
    with tempfile.TemporaryDirectory() as scratch:
        history, output = Path(scratch, "history.jsonl"), Path(scratch, "report.json")
        print(f"Writing {count:,} records ...", file=sys.stderr)
        write_history(history, count)
        command = [sys.executable, COMMAND, "report", "--json", "--html", f"{scratch}/r.html"]
        seconds, megabytes, cpu = _run([*command, history], output)
        if json.loads(output.read_text())["records"] != count:
            sys.exit("report did not read every record")
        print(
            f"report: {count:,} records, {history.stat().st_size / 1e6:,.0f} MB: {seconds:.1f} s "
            f"({cpu:.1f} s of CPU), peak memory {megabytes:.0f} MB; "
            f"the target for a million is {TARGET_SECONDS} s and {TARGET_MB} MB"
        )
        parsing = parsing_seconds(history)
        ratio = cpu / parsing
        print(f"its CPU time against only parsing the JSON: {ratio:.2f} x; the target is 3 x")
        for options in ["--suggest"], ["--owner", "user001"]:
            _, peak, cpu = _run([*command[:3], *options, history], output)
            print(f"report {options[0]}: {cpu / parsing:.2f} x, peak memory {peak:.0f} MB")
            ratio, megabytes = max(ratio, cpu / parsing), max(megabytes, peak)
        measured = _measured_megabytes(history, scratch)
        print(f"audit --measured: peak memory {measured:.0f} MB; the target is {TARGET_MB} MB")
    return int(seconds > TARGET_SECONDS or ratio > 3 or max(megabytes, measured) > TARGET_MB)


if __name__ == "__main__":
    sys.exit(main())
