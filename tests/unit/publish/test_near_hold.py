"""The notice that lets an access point copy a job's output in time."""

import pytest

from htcondor_lowcpu.core.rule import output_rule
from htcondor_lowcpu.publish.near_hold import seconds_to_hold
from htcondor_lowcpu.publish.publisher import Publisher
from htcondor_lowcpu.publish.size import NodeSize

from ..core.bench import RULE, Bench


@pytest.mark.parametrize(("timeout", "notice"), [(180, 120), (1800, 420)])
def test_notice_is_given_for_the_last_part_of_the_timeout(timeout, notice):
    bench, left = Bench(RULE._replace(timeout=timeout)), []
    while bench.step() != ["Stalled"]:
        left.append(seconds_to_hold(bench.ledger))
    assert [seconds for seconds in left if seconds] == list(range(notice, 0, -10))
    assert seconds_to_hold(bench.ledger) == 0


@pytest.mark.parametrize(
    ("rule", "sample"),
    [(RULE.disarmed(), {}), (RULE, {"cpu": 20, "quiet": False}), (RULE, {"running": False})],
)
def test_none_is_given_for_a_job_that_will_not_be_held(rule, sample):
    bench = Bench(rule)
    bench.step(25)
    bench.step(**sample)
    assert seconds_to_hold(bench.ledger) is None


def test_the_output_timeout_gives_notice_too():
    bench = Bench(RULE._replace(output=output_rule(300, enforced=True)))
    bench.step(5, cpu=5, quiet=False)
    assert seconds_to_hold(bench.ledger) is None
    bench.step(10, cpu=5, quiet=False)
    assert 0 < seconds_to_hold(bench.ledger) <= 200


@pytest.mark.parametrize("slots", [8, 256])
def test_the_collector_hears_of_a_whole_nodes_jobs_within_half_a_minute(node, slots):
    ads, size, noticed, told = [], NodeSize(), {}, {}
    size.note(slots)
    publisher = Publisher(ads.append, size, node.now)
    publisher.site_rule = "limit 1%"
    for _ in range(8):
        node.add_job(timeout=180)
    for _ in range(18):
        node.step()
        while publisher.publish(node.monitor.ledgers(), node.now, 0, node.settings):
            pass
        for ad in ads:
            if "LowCPUHoldTime = 1" in ad:
                noticed.setdefault(ad.splitlines()[-1].split()[1], node.now)
            if ad.endswith("- monitor update:true\n"):
                assert 'LowCPUSiteRule = "limit 1%"' in ad  # It replaces the last heartbeat.
                told = {**dict.fromkeys(noticed, node.now), **told}
        ads.clear()
    assert len(told) == 8 and max(told.values()) <= 1000 + 10 + 60 + 30
