"""The same inputs for every release, and what the imported copy makes of them."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

from htcondor_lowcpu.cli.explain.story import tell
from htcondor_lowcpu.cli.main import main
from htcondor_lowcpu.cli.status import main as status
from htcondor_lowcpu.condor.ads import bindings
from htcondor_lowcpu.condor.figures import figures_of

from ..unit.cli.audit import records
from ..unit.fake_node import FakeNode
from ..unit.runs import shown

HISTORY = Path(__file__).with_name("history-1.jsonl")
CLOCK = 1_750_000_000
# For each job: its kind, its owner, and minutes at each percentage.
LIVES = [
    ("cgroup2", "alice", [(40, 90)]),
    ("cgroup2", "bob", [(10, 100), (30, 0)]),
    ("processes", "alice", [(5, 50), (12, 0), (23, 50)]),
    ("cgroup1", "alice", [(38, 20), (2, 0)]),
]


def live():
    """The slot ads and the history records of LIVES, after their 40 minutes."""
    with tempfile.TemporaryDirectory() as root, contextlib.closing(FakeNode(root)) as node:
        jobs = [node.add_job(kind, 600, 1, owner) for kind, owner, _ in LIVES]
        rates = [[p for minutes, p in life for _ in range(6 * minutes)] for *_, life in LIVES]
        for percents in zip(*rates):
            for job, percent in zip(jobs, percents):
                job.use(percent / 10)
            node.step()
        runs = [node.run_of(job) for job in jobs]
        for run in runs:
            run.ledger.answer.slot = run.ledger.slot._replace(
                job_start=run.ledger.slot.job_start + CLOCK
            )
        ads = [shown(run.ledger, CLOCK) for run in runs]
        return ads, [node.record_of(job, CLOCK) for job in jobs]


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main(list(map(str, arguments)))
    return printed.getvalue()


def _on_slot(number, ad):
    job, _, start = ad["LowCPURun"].partition("@")
    slot = {"Name": f"slot{number}@n1", "Machine": "n1", "JobId": job, "JobStart": int(start)}
    slot.update(RemoteUser="alice@site", Cpus=2, LowCPUMode="all", LowCPUSampleInterval=10)
    slot.update(MyCurrentTime=CLOCK + 3400, LowCPUMonitorTime=CLOCK + 3400)
    return figures_of(
        bindings().ClassAd({**slot, **{k: v for k, v in ad.items() if v is not None}})
    )


def seen_from_afar(ads):
    """What status and explain make of these ads, from whichever release they are."""
    slots = [_on_slot(number, ad) for number, ad in enumerate(ads, 1)]
    job = bindings().ClassAd({"JobStatus": 2, "LowCPUTimeout": 600, "LowCPULimit": 1})
    return {
        "status": status.render(slots, CLOCK + 3400).splitlines(),
        "status_json": {**status._as_json(slots), "time": 0},
        "explain": [tell(job, "7.0", "7.0", slot, CLOCK + 3400)._asdict() for slot in slots],
    }


def of_files():
    jobs = [records.job_ad(), records.job_ad(13, cpu=2.0), records.job_ad(14, NumJobStarts=2)]
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        file = Path(directory, "history")
        file.write_text(records.history(*jobs))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        audit = command("audit", "--json", file).replace(directory, "")
        report = "report", "--all-runs", "--timeout", "10m", HISTORY
        return {
            "report": command(*report).splitlines(),
            "report_json": json.loads(command(*report, "--json")),
            "audit_json": [json.loads(line) for line in audit.splitlines()],
            "audit_columns": command("audit", "--csv", file).splitlines()[0].split(","),
        }
