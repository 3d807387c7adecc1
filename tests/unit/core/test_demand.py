"""The cores that a run needs in its busy stretches."""

import pytest

from htcondor_lowcpu.core.demand import Demand

from ..runs import shown


@pytest.mark.parametrize(
    ("phases", "cores"),
    [
        ([], None),
        ([(0, 1)], None),
        ([(100, 0)], 1),
        ([(100, 1.04)], 1),
        ([(100, 1.06)], 2),
        ([(200, 1), (100, 8)], 8),
        ([(90, 1), (10, 8)], 8),
        ([(91, 1), (9, 8)], 1),
        ([(90, 1), (5, 8), (5, 4)], 4),
    ],
)
def test_busy_cores(phases, cores):
    demand = Demand()
    for seconds, used in phases:
        demand.add(seconds, seconds * used)
    assert demand.busy_cores == cores


def test_they_are_published_only_for_a_run_that_was_watched_from_its_start(node):
    job = node.add_job()
    for _ in range(5):
        job.use(25)
        node.step()
    ledger = node.ledger_of(job)
    at_start = ledger.slot.job_start - ledger.first_seen
    published = [shown(ledger, at_start + late)["BusyCPUsUsage"] for late in (120, 121)]
    assert published == [3, None]
