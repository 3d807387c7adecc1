"""A schedd and its nodes, for the commands that are given job ids."""

import json

from htcondor_lowcpu.cli import daemons
from htcondor_lowcpu.cli.main import main
from htcondor_lowcpu.condor import ads

from .slots import SLOT

REASON = "Job used 0% of a core over the last 30m (site default: 1%); 1 process."


def held(tag="cause=sleep timeout=1800"):
    reason = f"{REASON} [{tag}] See: condor_lowcpu explain 7.0" if tag else REASON
    return {"JobStatus": 5, "HoldReasonCode": 21, "HoldReasonSubCode": 1701, "HoldReason": reason}


def _matching(found, where):
    return [ad for ad in found if ads.evaluate(where, ad) is True]


class FakeQueue:
    """The caller is alice."""

    def __init__(self, monkeypatch, capsys):
        self.jobs, self.departed, self.slots, self._capsys = [], [], [], capsys
        monkeypatch.setattr(daemons, "schedd", lambda *_: self)
        monkeypatch.setattr(daemons, "query_collector", self.query_collector)

    def add(self, cluster=7, slot=None, **attributes):
        """With a `slot`, the job runs on it."""
        process = sum(job["ClusterId"] == cluster for job in self.jobs + self.departed)
        name, status = f"{cluster}.{process}", 1 if slot is None else 2
        job = {"ClusterId": cluster, "ProcId": process, "Owner": "alice", "JobStatus": status}
        job.update(GlobalJobId=f"ap#{name}", QDate=1, EnteredCurrentStatus=900)
        ad = ads.bindings().ClassAd({**job, **attributes})
        (self.departed if ad["JobStatus"] == 4 else self.jobs).append(ad)
        if slot is not None:
            own = {"JobId": name, "LowCPURun": f"{name}@100", "GlobalJobId": job["GlobalJobId"]}
            rule = {"LowCPURuleTimeout": 1800, "LowCPURuleLimit": 1}
            self.slots.append(ads.bindings().ClassAd({**SLOT, **own, **rule, **slot}))
        return ad

    def printed(self, *arguments, status=0):
        assert main(list(arguments)) == status
        return "".join(self._capsys.readouterr())

    def json(self, *arguments, status=0):
        return json.loads(self.printed(*arguments, "--json", status=status))

    def query_collector(self, _pool, _kind, where, _projection):
        return _matching(self.slots, where)

    def query(self, where, _projection=()):
        return [ads.bindings().ClassAd(str(job)) for job in _matching(self.jobs, where)]

    def history(self, where, _projection, match=None, since=None):
        return _matching(reversed(self.departed), where)[:match]

    def edit(self, where, attribute, value):
        jobs = _matching(self.jobs, where)
        if any(job["Owner"] != "alice" for job in jobs):
            raise RuntimeError("Unable to edit job")
        for job in jobs:
            job[attribute] = int(value)
        return len(jobs)

    def act(self, _action, where, _reason):
        for job in _matching(self.jobs, f'({where}) && Owner == "alice"'):
            job["JobStatus"] = 1
