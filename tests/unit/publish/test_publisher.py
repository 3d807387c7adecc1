import re

import pytest

from htcondor_lowcpu.publish.publisher import PAUSE_SECONDS, Publisher
from htcondor_lowcpu.publish.size import NodeSize


class Wire:
    def __init__(self, node):
        self.node, self.ads, self.size = node, [], NodeSize()
        self.publisher = Publisher(self.ads.append, self.size, node.now)

    def round(self):
        """The bursts that follow one sample."""
        self.node.step()
        bursts, more, now = [], True, self.node.now
        while more:
            self.ads.clear()
            more = self.publisher.publish(self.node.monitor.ledgers(), now, 0, self.node.settings)
            bursts.append(list(self.ads))
            now += PAUSE_SECONDS / 100
        return bursts

    def sent(self):
        return [ad for burst in self.round() for ad in burst]


@pytest.fixture
def wire(node):
    return Wire(node)


def names(ad):
    return re.findall(r"^\w+", ad, re.M)


def test_a_steady_job_is_republished_once_a_recent_window(node, wire):
    job, sent = node.add_job(), []
    for _ in range(14):
        job.use(5)
        sent.append(len(wire.sent()))
    assert sent == [1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1]


def test_a_finished_jobs_ad_is_blanked_attribute_by_attribute(node, wire):
    job = node.add_job()
    (first,) = wire.sent()
    node.end_job(job)
    (blank,) = wire.sent()
    assert ["SlotMergeConstraint", *names(blank)] == names(first)
    assert blank.count("= undefined\n") == len(names(blank)) - 1
    assert blank.splitlines()[-1] == first.splitlines()[-1] == "- slot_slot1_1 update:false"
    assert wire.sent() == []


def test_an_earlier_monitors_ads_are_blanked(wire):
    wire.publisher.inherit(["slot1_3"])
    (blank,) = wire.sent()
    assert blank.startswith('SlotName = "slot1_3@"\nRecentCPUPercentUsage = undefined')


def test_a_large_node_is_paced_and_verdicts_go_first(node, wire):
    wire.size.note(256)
    jobs = [node.add_job(timeout=60) for _ in range(40)]
    hung, forced = jobs.pop(), 0
    for number in range(20):
        for job in jobs:
            job.use(1 + number % 5)
        bursts = wire.round()
        sent = [ad for burst in bursts for ad in burst]
        forced += sum("update:true" in ad for ad in sent)
        assert max(map(len, bursts)) <= 8
        if number in range(6, 20, 2):
            assert f'SlotName = "{hung.slot}@"' in sent[0]
            assert 'LowCPUState = "Stalled"' in sent[0]
    assert len(sent) <= 8
    assert 1 <= forced <= 4 + 200 / 30
