"""The same three jobs in every form that the audit reads, its answers, and an epoch history."""

import functools
import json

from . import records
from .records import Log, autoformat, history, job_ad, json_array, json_lines, long_form

ADS = [
    job_ad(1, Owner="josé", NumShadowStarts=2, CumulativeRemoteUserCpu=4000.0),
    job_ad(2, CpusUsage=0.875),
    job_ad(3, cpu=2.0),
]
ANSWERS = [("1.0", 3000, ["double-counted"]), ("2.0", 3000, []), ("3.0", 2, ["idle"])]
LOG = "".join(
    str(log)
    for log in (
        Log(1).execute(0, "café").reconnect(9).terminate(3600, 3000, 4000),
        Log(2).execute(0).terminate(3600, 3000),
        Log(3).execute(0).terminate(3600, 2),
    )
)
FORMS = {
    "history": history,
    "long": long_form,
    "json": json_array,
    "jsonl": json_lines,
    "minified": lambda *ads: json.dumps(ads, ensure_ascii=False),
    "af": autoformat,
    "csv": records.spreadsheet,
    "semicolons": functools.partial(records.spreadsheet, delimiter=";"),
    "tabs": functools.partial(records.spreadsheet, delimiter="\t"),
    "xml": records.xml,
    "labelled": records.labelled,
    "log": lambda *_: LOG,
}


def epoch(number, start, wall, cpu, total, **changes):
    fields = {"JobStatus": 2, "NumJobStarts": number, "NumShadowStarts": number}
    fields.update(JobCurrentStartDate=start, EpochWriteDate=start + wall, EpochAdType="EPOCH")
    return job_ad(cpu=cpu, wall=0, CumulativeRemoteUserCpu=total, **{**fields, **changes})


EPOCHS = [
    {"ClusterId": 12, "ProcId": 0, "EpochAdType": "SPAWN", "EpochWriteDate": 1000},
    epoch(1, 1000, 9000, 3, 3),
    epoch(1, 2000, 500, 450, 450, cluster=13),
    epoch(2, 20_000, 600, 500, 503, EpochAdType="CHECKPOINT"),
    epoch(2, 20_000, 2000, 1900, 1903),
]
