"""Which collectors the keeper asks, and what it takes from them."""

from unittest import mock

import pytest

from htcondor_lowcpu.condor import ads
from htcondor_lowcpu.keep.queries import NearHold, Queries


@pytest.mark.parametrize(
    ("flocks", "jobs", "complaints"),
    [(None, 1, 0), ("$(FLOCK_TO)", 1, 0), ("far, dead", 2, 2)],
)
def test_each_pool_is_asked_for_this_schedds_jobs(monkeypatch, flocks, jobs, complaints):
    def collector(pool, _kind, where, _attributes):
        if pool not in ("", "far"):
            raise OSError("no answer")
        slot = {"JobId": "7.0", "GlobalJobId": "ap#7.0#1", "Machine": "n1", "LowCPUHoldTime": 9}
        others = [{"GlobalJobId": "another#7.0#1"}, {"LowCPUHoldTime": 0}, {"JobId": 7}]
        slots = [ads.bindings().ClassAd({**slot, **other}) for other in ({}, *others)]
        return [ad for ad in slots if ads.evaluate(where, ad) is True]

    schedd, said = mock.Mock(query=lambda *_, limit: [{"GlobalJobId": "ap#1.0#1"}]), []
    monkeypatch.setattr(ads.htcondor(), "Schedd", lambda: schedd)
    monkeypatch.setattr(ads, "query_collector", collector)
    found = Queries({"FLOCK_COLLECTOR_HOSTS": flocks}, said.append).near_holds()
    assert (found, len(said)) == ([NearHold("7.0", "ap#7.0#1", "n1", 9)] * jobs, complaints)
