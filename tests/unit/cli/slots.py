"""Slot ads for the tests of status, explain and notify, and a pool of them as metrics."""

from htcondor_lowcpu.cli.status import metrics
from htcondor_lowcpu.condor.ads import bindings
from htcondor_lowcpu.condor.figures import figures_of

SLOT = {
    "Name": "slot1@n1",
    "Machine": "n1",
    "JobId": "7.0",
    "JobStart": 100,
    "RemoteUser": "alice@site",
    "Cpus": 2,
    "MyCurrentTime": 1000,
    "LowCPUMode": "all",
    "LowCPUMonitorTime": 990,
    "LowCPUSampleInterval": 10,
    "LowCPURun": "7.0@100",
    "LowCPUState": "Low",
    "LowCPUSince": 900,
    "LowCPUSampleTime": 980,
    "LowCPUStallTime": 1600,
    "LowCPUEnforced": True,
    "RecentCPUPercentUsage": 0.25,
}

OUTAGE = {"LowCPUOutage": True, "LowCPUState": "Excused", "LowCPUCause": "outage"}
POOL = [
    {},
    {"JobId": "7.1", "LowCPURun": "7.1@100"},
    {"LowCPUState": "Working", "RecentCPUPercentUsage": 300},
    {"Machine": "n2", "RemoteUser": "bob@site", "Cpus": 600, **OUTAGE},
    {"Machine": "n3", "RemoteUser": "carol@site", "LowCPUMonitorTime": 500},
    {"Machine": "w1", "RemoteUser": "carol@site", "LowCPUMonitorTime": 500, "OpSys": "WINDOWS"},
    {"RemoteUser": 'a"} 1\n\\@site'},
    {"RemoteUser": 'a"} 1\t\\@site'},
]


def printed(pool=POOL):
    return metrics.render([figures_of(bindings().ClassAd({**SLOT, **slot})) for slot in pool], 1000)
