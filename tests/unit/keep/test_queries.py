"""Which collectors the keeper asks, and what it takes from them."""

import time
from unittest import mock

import pytest

from htcondor_lowcpu.condor import ads
from htcondor_lowcpu.keep.queries import NearHold, Queries

from ..cli.slots import SLOT


class Pool:
    def __init__(self, monkeypatch, slots, running=True, flocks=None):
        self.slots, self.asked, self.said, self.now = slots, [], [], 1000
        jobs = [{"GlobalJobId": "ap#1.0#1"}] * running
        monkeypatch.setattr(
            ads.htcondor(), "Schedd", lambda: mock.Mock(query=lambda *_, limit: jobs)
        )
        monkeypatch.setattr(ads, "query_collector", self.collector)
        monkeypatch.setattr(time, "monotonic", lambda: self.now)
        self.queries = Queries({"FLOCK_COLLECTOR_HOSTS": flocks}, self.said.append, lambda: None)

    def collector(self, pool, _kind, where, _attributes):
        self.asked.append(self.now)
        if pool not in ("", "far"):
            raise OSError("no answer")
        slots = [
            ads.bindings().ClassAd({**SLOT, "GlobalJobId": "ap#7.0#1", **s}) for s in self.slots
        ]
        return [ad for ad in slots if ads.evaluate(where, ad) is True]


@pytest.mark.parametrize(
    ("flocks", "jobs", "complaints"),
    [(None, 1, 0), ("$(FLOCK_TO)", 1, 0), ("far, dead", 2, 1)],
)
def test_each_pool_is_asked_for_this_schedds_jobs(monkeypatch, flocks, jobs, complaints):
    others = [{"GlobalJobId": "another#7.0#1"}, {"LowCPUHoldTime": 0}, {"JobId": 7}]
    others.append({"LowCPURun": "6.0@900"})  # The slot's last job had the notice.
    notice = {"LowCPUHoldTime": 9, "FileSystemDomain": "site", "LowCPUOutputFiles": "."}
    pool = Pool(monkeypatch, [{**notice, **other} for other in ({}, *others)], flocks=flocks)
    assert pool.queries.near_holds() == [NearHold("7.0", "ap#7.0#1", "n1", 9, "site", ".")] * jobs
    assert len(pool.said) == complaints


@pytest.mark.parametrize(
    ("slot", "running", "each_minute"),
    [
        ({}, False, 0),
        ({"LowCPUEnforced": False}, True, 1),
        ({"LowCPURuleTimeout": 1800}, True, 1),
        ({"LowCPURuleTimeout": 180}, True, 3),
        ({"LowCPUHoldTime": 9}, True, 6),
    ],
)
def test_a_collector_is_asked_no_more_often_than_the_jobs_need(
    monkeypatch, slot, running, each_minute
):
    pool = Pool(monkeypatch, [slot], running)
    for pool.now in range(1000, 2200, 10):
        pool.queries.near_holds()
    assert sum(when >= 1600 for when in pool.asked) == 10 * each_minute
