"""Job ads and event logs, written as HTCondor writes them."""

import csv
import io
import json
from datetime import datetime, timedelta
from xml.sax.saxutils import escape

HOUR = 3600
EPOCH = datetime(2025, 6, 2, 8)


def job_ad(cluster=12, cpu=3000.0, wall=3600.0, **changes):
    """A job that ran once. None as a change removes the attribute."""
    ad = {
        "Cmd": "/usr/bin/simulate",
        "ClusterId": cluster,
        "ProcId": 0,
        "Owner": "alice",
        "GlobalJobId": f"ap.example.org#{cluster}.0#1700000000",
        "JobStatus": 4,
        "JobUniverse": 5,
        "LastRemoteHost": "slot1_3@node1.example.org",
        "NumJobStarts": 1,
        "NumShadowStarts": 1,
        "RemoteUserCpu": cpu,
        "RemoteSysCpu": 0.0,
        "CumulativeRemoteUserCpu": cpu,
        "CumulativeRemoteSysCpu": 0.0,
        "RemoteWallClockTime": wall,
        "LastRemoteWallClockTime": wall,
        "RequestCpus": 1,
        **changes,
    }
    return {name: value for name, value in ad.items() if value is not None}


def _lines(ad):
    return "".join(f"{name} = {json.dumps(v, ensure_ascii=False)}\n" for name, v in ad.items())


def history(*ads):
    banner = '*** Offset = 0 ClusterId = {} ProcId = 0 Owner = "alice" CompletionDate = 0\n'
    return "".join(_lines(ad) + banner.format(ad.get("ClusterId", 0)) for ad in ads)


def long_form(*ads):
    return "".join(_lines(dict(sorted(ad.items()))) + "\n" for ad in ads)


def json_array(*ads):
    objects = (json.dumps(ad, indent=2, ensure_ascii=False) for ad in ads)
    return "[\n" + "\n,\n".join(objects) + "\n]\n"


def json_lines(*ads):
    return "".join(json.dumps(ad, ensure_ascii=False) + "\n" for ad in ads)


def xml(*ads):
    def element(value):
        if isinstance(value, bool):
            return f'<b v="{"ft"[value]}"/>'
        tag = {int: "i", float: "r", str: "s"}[type(value)]
        return f"<{tag}>{escape(str(value))}</{tag}>"

    bodies = ("".join(f'    <a n="{n}">{element(v)}</a>\n' for n, v in ad.items()) for ad in ads)
    return "".join(f"<c>\n{body}</c>\n" for body in bodies)


def labelled(*ads):
    return "".join(" ".join(f"{n} = {v}" for n, v in ad.items()) + "\n" for ad in ads)


def grepped(*ads):
    return long_form(*ads).replace("\n\n", "\n")


def _rows(ads, missing):
    names = list({name: None for ad in ads for name in ad})
    return [names, *([str(ad.get(name, missing)) for name in names] for ad in ads)]


def autoformat(*ads):
    rows = _rows(ads, "undefined")
    return "".join(" ".join(map(str.ljust, row, map(len, rows[0]))) + "\n" for row in rows)


def spreadsheet(*ads, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows(_rows(ads, ""))
    return out.getvalue()


def _usage(seconds, label):
    days, rest = divmod(seconds, 86400)
    clock = f"{rest // HOUR:02}:{rest // 60 % 60:02}:{rest % 60:02}"
    return f"\t\tUsr {days} {clock}, Sys 0 00:00:00  -  {label} Usage\n"


def _resources(usage, cores=1, gpu=None):
    return (
        "\tPartitionable Resources :    Usage  Request Allocated\n"
        f"\t   Cpus                 : {usage:>8} {cores:>8} {cores:>9}\n"
    ) + (
        f'\t   GPUs                 : {gpu:>8}        1         1 "GPU-5e"\n'
        if gpu is not None
        else ""
    )


class Log:
    """One job's events. Each method takes the seconds since `start`, and returns the log."""

    def __init__(self, cluster=7, dates="%Y-%m-%d %H:%M:%S", start=EPOCH, submitted=True):
        self._cluster, self._dates, self._start = cluster, dates, start
        self.events = []
        if submitted:
            self.event(0, 0, "Job submitted from host: <192.0.2.1:9618>\n")

    def __str__(self):
        return "".join(self.events)

    def event(self, at, kind, body):
        stamp = (self._start + timedelta(seconds=at)).strftime(self._dates)
        self.events.append(f"{kind:03} ({self._cluster:03}.000.000) {stamp} {body}...\n")
        return self

    def execute(self, at, host="node1.example.org"):
        body = f"Job executing on host: <192.0.2.9:9618>\n\tSlotName: slot1_1@{host}\n"
        return self.event(at, 1, body)

    def upload(self, at):
        self.event(at, 40, "Started transferring output files\n")
        return self.event(at, 40, "Finished transferring output files\n")

    def reconnect(self, at):
        address = "<192.0.2.9:9618>"
        self.event(at, 22, "Job disconnected, attempting to reconnect\n    The shadow died\n")
        return self.event(
            at, 23, f"Job reconnected to slot1_1@node1\n    startd address: {address}\n"
        )

    def evict(self, at, cpu, usage=""):
        usages = _usage(cpu, "Run Remote") + _usage(0, "Run Local")
        sent = "\t0  -  Run Bytes Sent By Job\n\t0  -  Run Bytes Received By Job\n"
        return self.event(
            at, 4, f"Job was evicted.\n\t(0) CPU times\n{usages}{sent}{_resources(usage)}"
        )

    def terminate(self, at, cpu, total=None, usage="", **slot):
        body = "Job terminated.\n\t(1) Normal termination (return value 0)\n"
        body += _usage(cpu, "Run Remote") + _usage(0, "Run Local")
        body += _usage(cpu if total is None else total, "Total Remote") + _usage(0, "Total Local")
        for scope in "Run", "Total":
            body += f"\t0  -  {scope} Bytes Sent By Job\n\t0  -  {scope} Bytes Received By Job\n"
        return self.event(at, 5, body + _resources(usage, **slot))
