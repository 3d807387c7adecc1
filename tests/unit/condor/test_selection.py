"""Constraints for jobs by id."""

import random

import pytest

from htcondor_lowcpu.condor import ads
from htcondor_lowcpu.condor.selection import selecting

QUEUE = [(cluster, process) for cluster in range(1, 25) for process in range(25)]


@pytest.mark.parametrize("seed", range(12))
def test_exactly_the_named_jobs_are_chosen(seed):
    rng = random.Random(seed)
    ids = rng.sample(QUEUE, rng.choice([0, 1, 30, 300, 590]))
    ids += [(cluster, None) for cluster in rng.sample(range(1, 25), rng.choice([0, 3]))]
    job = ads.bindings().ClassAd({"Chosen": ads.bindings().ExprTree(selecting(ids))})
    for job["ClusterId"], job["ProcId"] in QUEUE:
        cluster, process = job["ClusterId"], job["ProcId"]
        assert job.eval("Chosen") == ((cluster, process) in ids or (cluster, None) in ids)


def test_a_sweep_is_one_range_and_scattered_jobs_are_a_shallow_search():
    sweep = selecting((7, process) for process in range(20_000))
    assert sweep == "ClusterId == 7 && (ProcId >= 0 && ProcId <= 19999)"
    scattered = selecting((7, process) for process in range(0, 40_000, 2))
    assert max(part.count("||") for part in scattered.replace(":", "?").split("?")) < 8
