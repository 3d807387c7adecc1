"""Which ads the monitor prints, and how it spreads them out for the startd."""

import re
from collections import Counter

import pytest

from htcondor_lowcpu.condor import table
from htcondor_lowcpu.condor.attributes import IN_TABLE
from htcondor_lowcpu.condor.startd import Occupancy
from htcondor_lowcpu.publish.publisher import PAUSE_SECONDS, Publisher
from htcondor_lowcpu.publish.slot_ad import BLANK

from ..runs import output_rule, with_rules


class Wire:
    def __init__(self, node):
        self.node, self.ads, self.size = node, [], node.monitor.size
        self.publisher = Publisher(self.ads.append, self.size, node.now)

    def round(self):
        """The bursts of the slots' own ads that follow one sample."""
        self.node.step()
        bursts, more, now = [], True, self.node.now
        while more:
            self.ads.clear()
            more = self.publisher.publish(self.node.monitor.views(0), now, self.node.settings)
            bursts.append([ad for ad in self.ads if ad.startswith("SlotName")])
            now += PAUSE_SECONDS / 100
        return bursts

    def sent(self):
        return [ad for burst in self.round() for ad in burst]

    def table(self):
        self.ads.clear()
        self.publisher.write_table(self.node.monitor.views(0), self.node.now, 0)
        return "".join(self.ads)


@pytest.fixture
def wire(node):
    return Wire(node)


def names(ad):
    return re.findall(r"^\w+", ad, re.M)


def slots_in(ads):
    return [re.search(r'SlotName = "(.*)@"', ad)[1] for ad in ads]


def test_a_job_whose_rate_changes_gets_no_ad_of_its_own_for_that(node, wire):
    job, sent = node.add_job(), []
    for number in range(14):
        job.use(1 + number % 5)
        sent.append(len(wire.sent()))
    assert sent == [1, 1] + [0] * 12


@pytest.mark.parametrize("slots", [1, 512])
def test_the_table_has_each_jobs_exact_rate_on_a_node_of_any_size(node, wire, slots):
    wire.size.note(slots)
    wire.publisher.inherit(
        [Occupancy("gpu2_1", 5, False, True), Occupancy("gpu2", 0, False, False)]
    )
    rates = {node.add_job(): rate for rate in (90, 96, 96.5)}
    for _ in range(2):
        for job, rate in rates.items():
            job.use(rate / 10)
        node.step()
    printed = wire.table()
    assert printed.startswith('SlotName = "gpu2@"\n')
    for job, rate in rates.items():
        assert re.search(
            rf'{table.ROW}{job.slot} = {{\d+,1020,{rate:.1f},.*,"{rate}%"}}\n', printed
        )


def test_a_node_without_jobs_prints_its_table_once_a_minute(node, wire):
    assert wire.table() == ""  # No slot is known that could take it.
    wire.publisher.inherit([Occupancy("slot1", 0, False, False)])
    assert [bool(node.step() or wire.table()) for _ in range(7)] == [True, *[False] * 5, True]


def test_only_a_verdict_to_hold_sets_an_attribute_of_the_table_and_that_is_its_time(node, wire):
    node.add_job(timeout=60)
    ads = [ad for _ in range(9) for ad in wire.sent()]
    in_table = {attribute.name for attribute in IN_TABLE}
    found = {("LowCPUHeld = true" in ad, *in_table.intersection(names(ad))) for ad in ads}
    assert found == {(False,), (True, "LowCPUSampleTime")}


def test_a_verdict_to_hold_is_renewed_until_the_startd_has_acted_on_it(node, wire):
    job = node.add_job(timeout=60)
    assert [len(wire.sent()) for _ in range(11)][-5:] == [1, 0, 1, 0, 1]
    job.vacating = True
    assert [len(wire.sent()) for _ in range(9)][-5:] == [0] * 5


def test_a_finished_jobs_ad_is_blanked_in_every_attribute_that_has_had_a_value(node, wire):
    job = node.add_job(timeout=60)
    defined = {name for _ in range(8) for ad in wire.sent() for name in names(ad)}
    node.end_job(job)
    (blank,) = wire.sent()
    assert set(names(blank)) == defined - {"LowCPUSampleTime"}
    assert blank.count("= undefined\n") == len(names(blank)) - 1
    assert blank.splitlines()[-1] == "- slot_slot1_1 update:false"
    assert wire.sent() == []


def test_a_first_ad_leaves_out_what_has_no_value_unless_that_could_act_on_the_job(node, wire):
    node.add_job()
    (ad,) = wire.sent()
    assert re.findall(r"(\w+) = undefined", ad) == ["LowCPUVerdictExpires", "LowCPUHeld"]


@pytest.mark.parametrize(("cpu", "rounds"), [(5, 6), (0, 1)], ids=["working", "quiet"])
def test_where_ads_are_dear_only_a_working_jobs_ad_outlasts_it(node, wire, cpu, rounds):
    wire.size.note(512)
    job = node.add_job(timeout=9000)
    for _ in range(3):
        job.use(cpu), wire.sent()
    node.end_job(job)
    assert [bool(wire.sent()) for _ in range(7)].index(True) + 1 == rounds


def test_where_ads_are_dear_a_slots_next_job_costs_one_ad(node, wire):
    wire.size.note(512)
    for _ in range(2):
        job, ads = node.add_job(), []
        for _ in range(5):
            job.use(5)
            ads += wire.sent()
        node.end_job(job)
        assert ['LowCPUState = "Working"' in ad for ad in ads] == [True]


def test_an_ad_that_outlasts_its_job_has_nothing_that_the_next_jobs_starter_copies(node, wire):
    wire.size.note(512)
    wire.publisher.inherit([Occupancy("slot1", 0, False, False)])
    job = node.add_job()
    ads = [ad for _ in range(5) for ad in job.use(25) or wire.sent()]
    assert ads and not [name for ad in ads for name in names(ad) if name.endswith("Usage")]
    assert ',3,"250%"}' in wire.table()


def test_an_earlier_monitors_ads_are_blanked(wire):
    wire.publisher.inherit([Occupancy("slot1_3", 0, True, True)])
    (blank,) = wire.sent()
    assert names(blank) == ["SlotName", *BLANK]


def test_where_ads_are_dear_new_jobs_share_a_query_and_get_one_ad_each(node, wire):
    wire.size.note(512)
    node.add_job(), wire.sent(), wire.sent()
    before, jobs, ads = node.queries, [], []
    for number in range(6):
        jobs += [node.add_job()] if number < 3 else []
        for job in node.jobs.values():
            job.use(5)
        ads += wire.sent()
    assert node.queries - before == 1
    assert [slots_in(ads).count(job.slot) for job in jobs] == [1, 1, 1]


def test_changes_of_state_keep_to_the_budget_and_none_is_lost(node, wire):
    wire.size.note(512)
    jobs = [node.add_job(timeout=9000) for _ in range(40)]
    for _ in range(2):
        for job in jobs:
            job.use(0.6)
        first = wire.sent()
    assert len(first) == len(jobs)  # They are cheap while the startd has few others.
    rounds = [wire.sent() for _ in range(14)]
    assert 0 < max(map(len, rounds)) <= 5  # 120,000 matches a second, at 512 squared.
    low = [ad for ads in rounds for ad in ads if 'LowCPUState = "Low"' in ad]
    assert sorted(slots_in(low)) == sorted(job.slot for job in jobs)


def test_a_full_nodes_first_ads_keep_to_the_budget_as_they_get_dearer(node, wire):
    wire.size.note(512)
    jobs = [node.add_job(timeout=9000) for _ in range(150)]
    rounds = [ads for _ in range(7) if (ads := wire.sent())]
    assert sorted(slots_in(ad for ads in rounds for ad in ads)) == sorted(j.slot for j in jobs)
    # 1,200,000 matches a round. The nth ad costs 512 n.
    assert [len(ads) for ads in rounds] == [69, 28, 22, 18, 13]


def test_notices_go_first_within_the_budget_and_each_hold_waits_for_a_whole_published_one(
    node, wire
):
    wire.size.note(512)
    for _ in range(20):
        node.add_job(timeout=9000)
    hung = {node.add_job(timeout=90).slot for _ in range(40)}
    noticed, held = {}, {}
    for _ in range(48):
        bursts = wire.round()
        assert max(map(len, bursts)) <= 1
        ads = [ad for burst in bursts for ad in burst]
        for times, mark in ((noticed, "LowCPUHoldTime = 1"), (held, "LowCPUHeld = true")):
            for slot in slots_in(ad for ad in ads if mark in ad):
                times.setdefault(slot, node.now)
        for slot in held.keys() & node.jobs.keys():
            node.end_job(node.jobs[slot])
    assert held.keys() == hung
    # A third of the budget, as each notice leads to a verdict and a blank.
    assert max(Counter(noticed.values()).values()) <= 2
    # Two thirds of the timeout, less the sample in which the notice may have fallen due. The
    # hold then waits for the next query.
    assert {held[slot] - noticed[slot] for slot in hung} <= set(range(50, 111, 10))


def length_of_notice(node, wire, job):
    """From the next ad with a hold time to the verdict. Each held job ends."""
    noticed = None
    for _ in range(200):
        for ad in wire.sent():
            (slot,) = slots_in([ad])
            if slot == job.slot and re.search(r"LowCPUHoldTime = \d", ad):
                noticed = noticed or node.now
            if "LowCPUHeld = true" in ad:
                if slot == job.slot:
                    return node.now - noticed
                node.end_job(node.jobs[slot])
    raise AssertionError("it was never held")


def test_a_second_notice_waits_to_be_published_even_if_the_first_was_never_withdrawn(node, wire):
    wire.size.note(512)
    job = node.add_job(timeout=180)
    assert "LowCPUHoldTime = 1" in "".join(ad for _ in range(7) for ad in wire.sent())
    for _ in range(400):  # Their first ads take the whole budget.
        node.add_job(timeout=9000)
    for cpu in (0, 0, 0, 0, 10, 10):
        assert job.slot not in slots_in(job.use(cpu) or wire.sent())
    assert length_of_notice(node, wire, job) >= 110


@pytest.mark.parametrize("unanswered", [0, 15])
@pytest.mark.parametrize("event", ["reconfig", "restart"])
def test_a_queued_notice_still_waits_to_be_published_after(node, wire, event, unanswered):
    wire.size.note(512)
    jobs = [node.add_job(timeout=180) for _ in range(12 if unanswered else 130)]
    noticed = slots_in(ad for _ in range(8) for ad in wire.sent() if "LowCPUHoldTime = 1" in ad)
    job = max((job for job in jobs if job.slot not in noticed), key=lambda job: job.slot)
    assert node.ledger_of(job).seconds_to_hold
    if event == "reconfig":
        node.monitor.configure(node.settings)
    else:
        node.monitor.saved.save(node.monitor.runs.values())
        node.restart_monitor()
        wire = Wire(node)
        wire.size.note(512)
    node.answers = False
    for _ in range(unanswered):
        wire.sent()
    node.answers = True
    assert length_of_notice(node, wire, job) >= 110


def test_a_stream_of_jobs_with_short_timeouts_does_not_keep_a_long_notice_waiting(node, wire):
    wire.size.note(512)
    job = node.add_job(timeout=900)
    for _ in range(150):
        while len(node.jobs) < 36:
            node.add_job(timeout=120)
        held = slots_in(ad for ad in wire.sent() if "LowCPUHeld = true" in ad)
        if job.slot in held:
            return
        for slot in held:
            node.end_job(node.jobs[slot])
    pytest.fail("it was never held")


def test_a_busy_jobs_notice_does_not_outlast_the_job(node, wire):
    wire.size.note(512)
    job = node.add_job(timeout=9000)
    job.rule = with_rules(job.rule, output=output_rule(120, enforced=True))
    *_, last = (ad for _ in range(8) for ad in job.use(5) or wire.sent())
    assert 'LowCPUState = "Working"' in last and "LowCPUHoldTime = 1" in last
    node.end_job(job)
    assert "LowCPUHoldTime = undefined" in "".join(wire.sent())


def test_a_hold_that_waits_for_the_next_query_costs_no_ad_meanwhile(node, wire):
    wire.size.note(512)
    first, second = node.add_job(timeout=180), node.add_job(timeout=190)
    assert any("LowCPUHeld = true" in "".join(wire.sent()) for _ in range(30))
    node.end_job(first)
    assert [slots_in(wire.sent()).count(second.slot) for _ in range(6)] == [0] * 5 + [1]


@pytest.mark.parametrize("successors", [0, 40])
def test_the_verdicts_of_ended_runs_are_cleared_at_once(node, wire, successors):
    """The slot's next job would show the verdict, and the time of its sample, as its own."""
    jobs = [node.add_job(timeout=60) for _ in range(40)]
    verdicts = [ad for _ in range(9) for ad in wire.sent() if "LowCPUHeld = true" in ad]
    assert set(slots_in(verdicts)) == {job.slot for job in jobs}
    wire.size.note(512)
    for job in jobs:
        node.end_job(job)
    for _ in range(successors):
        node.add_job(timeout=9000)
    assert set(slots_in(wire.sent())) == {job.slot for job in jobs}


def test_a_job_that_starts_while_the_budget_is_spent_gets_its_first_ad(node, wire):
    wire.size.note(512)
    for _ in range(40):
        node.add_job(timeout=90)
    for _ in range(2):
        wire.sent()
    job = node.add_job(timeout=9000)
    assert job.slot in slots_in(ad for _ in range(4) for ad in job.use(5) or wire.sent())


def test_a_notice_is_sent_again_only_when_its_time_has_moved_by_a_tenth(node, wire):
    job = node.add_job(timeout=600, limit=5)
    times = []
    for number in range(70):
        job.use(0.49 if number < 60 else 0.6)
        times += re.findall(r"LowCPUHoldTime = (\d+)", "".join(wire.sent()))
        if number == 50:
            assert len(times) == 1
    assert len(set(times)) > 1


def test_the_collector_is_told_of_a_change_of_state_at_most_twice_a_minute(node, wire):
    jobs, forced = [node.add_job(timeout=9000) for _ in range(10)], 0
    for number in range(60):
        for job in jobs:
            job.use(3 if number % 12 == 0 else 0)
            job.use(1 if number % 24 == 0 else 0)
        forced += sum("update:true" in ad for ad in wire.sent())
    assert 5 <= forced <= 4 + 600 / 30


def spend_the_budget(wire):
    """On so large a node, one ad costs more than the next round adds."""
    wire.size.note(4000)
    wire.node.add_job(timeout=9000)
    for _ in range(8):
        wire.sent()


def test_a_verdict_is_withdrawn_whatever_it_costs(node, wire):
    job = node.add_job(timeout=60)
    assert any("LowCPUHeld = true" in ad for _ in range(8) for ad in wire.sent())
    spend_the_budget(wire)
    job.use(9)
    (ad,) = [ad for ad in wire.sent() if slots_in([ad]) == [job.slot]]
    assert 'LowCPUState = "Working"' in ad and "LowCPUVerdictExpires = undefined" in ad


def test_a_monitor_that_stops_judging_blanks_its_verdicts_and_nothing_else(node, wire):
    stalled, _ = node.add_job(timeout=60), node.add_job(timeout=9000)
    for _ in range(8):
        wire.sent()
    wire.ads.clear()
    wire.publisher.withdraw_verdicts()
    assert slots_in(wire.ads) == [stalled.slot] and "LowCPUState = undefined" in wire.ads[0]


def test_a_job_that_keeps_putting_its_hold_off_has_its_notice_renewed(node, wire):
    job = node.add_job(timeout=600, limit=5)
    for _ in range(61):
        job.use(2), wire.sent()
    assert re.search(r"LowCPUHoldTime = \d", "".join(ad for _ in range(9) for ad in wire.sent()))
    ads = [ad for _ in range(30) for ad in job.use(0.45) or wire.sent()]
    times = [int(time) for time in re.findall(r"LowCPUHoldTime = (\d+)", "".join(ads))]
    assert 2 <= len(times) == len(ads) <= 5 and times == sorted(set(times))


def test_the_collector_is_told_of_notices_at_most_twice_a_minute(node, wire):
    told = 0
    for _ in range(60):
        node.add_job(timeout=90)
        wire.round()
        told += sum("- collector update:true" in ad for ad in wire.ads)
    assert 10 <= told <= 4 + 600 / 30


def test_the_collector_is_told_when_a_notice_begins_gets_its_stacks_and_ends(node, wire):
    def times_told(rounds, cpu=0):
        ads = (ad for _ in range(rounds) if job.use(cpu) or wire.round() for ad in wire.ads)
        return sum("- collector update:true" in ad for ad in ads)

    job = node.add_job(timeout=600)
    assert times_told(25) == 1
    node.run_of(job).stacks = ("sim (process 7), 1 thread:",)
    assert times_told(3) == 1
    assert times_told(9, cpu=9) == 1


def test_the_collector_hears_of_an_outage_before_the_next_heartbeat(node, wire):
    wire.size.note(512)
    for second, outage in enumerate([False, False, True, True, False]):
        wire.publisher.beat(node.now + second, 0, node.settings, outage)
    assert [ad.endswith("update:true\n") for ad in wire.ads] == [False, True, True]
