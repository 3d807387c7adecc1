"""What the slots of a large node show, with ads merged as a startd merges them."""

import random

import pytest

from htcondor_lowcpu.condor import ads
from htcondor_lowcpu.publish import slot_ad
from htcondor_lowcpu.publish.publisher import PAUSE_SECONDS, Publisher
from htcondor_lowcpu.publish.size import NodeSize

RATE = "RecentCPUPercentUsage"


class Startd:
    """It keeps the last ad of each tag. A real one merges them in the order of their first use."""

    def __init__(self, node, slots=256, seed=0):
        self.node, self.slots, self.random = node, slots, random.Random(seed)
        self.stored, self.written, self.clock = {}, [], 0
        self.restart_monitor()

    def restart_monitor(self):
        self.size = NodeSize()
        self.size.note(self.slots)
        self.publisher = Publisher(self.store, self.size, self.node.now)
        self.publisher.inherit([tag[5:] for tag in self.stored if "slot" in tag])

    def store(self, text):
        *lines, last = text.splitlines()
        tag = last.split()[1]
        place = self.stored[tag][0] if tag in self.stored else self.random.random()
        self.stored[tag] = place, dict(line.split(" = ", 1) for line in lines)
        self.written.append(tag)

    def round(self):
        self.node.step()
        runs, now = self.node.monitor.ledgers(), self.node.now
        while self.publisher.publish(runs, now, self.clock, self.node.settings):
            now += PAUSE_SECONDS / 100

    def shows(self, job):
        ad = ads.bindings().ClassAd({"JobId": f"{job.starter}.0", "JobStart": job.started})
        for _, stored in sorted(self.stored.values(), key=lambda entry: entry[0]):
            lines = dict(stored)
            name, constraint = lines.pop("SlotName", ""), lines.pop("SlotMergeConstraint", "")
            if constraint:  # Only HTCondor's daemons and tools have splitSlotName.
                constraint = constraint.replace("splitSlotName(TARGET.Name)[0]", f'"{job.slot}"')
                ad["Fits"] = ads.bindings().ExprTree(constraint.replace("TARGET.", ""))
            if ad.eval("Fits") is True if constraint else name == f'"{job.slot}@"':
                ad.update({key: ads.bindings().ExprTree(value) for key, value in lines.items()})
        found = {name: ads.value(ad, name) for name in slot_ad.BLANK}
        return {name: v for name, v in found.items() if type(v) in (str, int, float, bool)}


@pytest.mark.parametrize(("seed", "slots"), [(0, 1), (1, 256)])
def test_every_slot_shows_a_fresh_rate_of_its_own_job(node, seed, slots):
    node.monitor.size.note(slots)
    startd, chance, rates, paces = Startd(node, seed=seed), random.Random(seed), {}, {}
    for _ in range(30):
        node.add_job(timeout=9999)
    for number in range(30):
        node.end_job(chance.choice(list(node.jobs.values())))
        new = node.add_job(timeout=9999)
        assert RATE not in startd.shows(new)
        paused = chance.choice(list(node.jobs.values()))
        paused.suspended = not paused.suspended
        for job in node.jobs.values():
            if job not in paces or chance.random() < 0.1:
                paces[job] = chance.choice([0, 0.3, 0.49, 0.51, 5, 9.5, 9.9, 80])
            job.use(0 if job.suspended else paces[job])
        if number == 15:
            startd.restart_monitor()
        startd.round()

        for job in node.jobs.values():
            run, shown = node.run_of(job), startd.shows(job)
            rates[job, node.now] = slot_ad.recent_percent(run.ledger)
            assert (RATE in shown) == (rates[job, node.now] is not None)
            if RATE in shown:
                assert shown["LowCPUState"] == run.ledger.verdict.state
                assert node.now - shown["LowCPUSampleTime"] < 70
                true = rates[job, shown["LowCPUSampleTime"]]
                assert abs(shown[RATE] - true) <= true / 5 + 0.1 * bool(true)
                assert shown[RATE] <= 5 if true < 5 else shown[RATE] >= 5
    assert sum(tag.startswith("rate") for tag in startd.stored) <= 30


def work(startd, rounds, pace):
    startd.written.clear()
    for _ in range(rounds):
        for number, job in enumerate(startd.node.jobs.values()):
            job.use(pace(number))
        startd.round()


def test_steady_jobs_cost_one_ad_in_seven_samples_for_each_band(node):
    startd = Startd(node)
    jobs = [node.add_job(timeout=9999) for _ in range(40)]
    pace = lambda number: [9.5, 9.6, 40, 0][number % 4]  # noqa: E731
    work(startd, 6, pace)
    work(startd, 14, pace)
    assert sorted(startd.written) == sorted(["rate_0", "rate_1", "rate_2"] * 2)
    assert [startd.shows(job)[RATE] for job in jobs[:4]] == [95.5, 95.5, 400, 0]


def test_the_sentence_stays_true_while_the_rate_moves(node):
    startd = Startd(node)
    busy, quiet = node.add_job(timeout=9999), node.add_job(timeout=9999)
    work(startd, 4, lambda number: [5, 0.1][number])
    assert startd.shows(busy)["LowCPUReason"] == "Job is using at least 5% of a core."
    assert startd.shows(quiet)["LowCPUReason"].startswith("Job is using under 5% of a core, which")


def test_the_other_figures_follow_once_they_have_moved_by_a_tenth(node):
    startd, job = Startd(node), node.add_job(timeout=60)
    for pace, shown in ((5, 50), (5.2, 50), (7, pytest.approx(70, rel=0.1))):
        work(startd, 14, lambda _, pace=pace: pace)
        assert startd.shows(job)["LowCPUWindowPercent"] == shown


@pytest.mark.parametrize(("timeout", "samples"), [(1800, 18), (480, 6)], ids=["far", "near"])
def test_a_quiet_jobs_figures_wait_a_minute_near_a_hold_and_else_three(node, timeout, samples):
    startd, job = Startd(node), node.add_job(timeout=timeout)
    work(startd, 20, lambda _: 0)
    assert ("LowCPUHoldTime" in startd.shows(job)) == (timeout == 480)
    renewed = []
    for number in range(2 * samples):
        node.run_of(job).job.meter.source = f"news {number}"
        work(startd, 1, lambda _: 0)
        renewed += [number] * (startd.shows(job)["LowCPUSource"] == f"news {number}")
    first, second = renewed
    assert second - first == samples


def test_a_verdict_is_whole_and_ends_with_its_job(node):
    startd, job = Startd(node), node.add_job(timeout=60)
    work(startd, 4, lambda _: 5)
    work(startd, 8, lambda _: 0)
    whole = slot_ad.of_run(node.ledger_of(job), 0)
    assert whole["LowCPUState"] == "Stalled"
    assert startd.shows(job) == {name: v for name, v in whole.items() if v is not None}
    node.end_job(job)
    assert startd.shows(node.add_job()) == {}


def test_a_node_that_grows_large_goes_over_to_shared_ads(node):
    startd, job = Startd(node, slots=4), node.add_job(timeout=9999)
    work(startd, 3, lambda _: 5)
    assert set(startd.written) == {"slot_slot1_1"}
    startd.size.note(256)
    work(startd, 1, lambda _: 5)
    assert startd.written == ["rate_0", "slot_slot1_1"]
    work(startd, 12, lambda _: 8)
    assert startd.shows(job)[RATE] == 80


def test_ads_from_before_a_step_back_of_the_clock_give_way(node):
    startd, job = Startd(node), node.add_job(timeout=9999)
    startd.clock = 1 << 40
    work(startd, 3, lambda _: 5)
    assert RATE not in startd.shows(job)
    startd.clock = 0
    work(startd, 7, lambda _: 5)
    assert startd.shows(job)[RATE] == 50


def test_jobs_that_keep_changing_state_stay_within_the_allowance(node):
    startd = Startd(node, slots=512)
    node.settings = node.settings._replace(recent_window=10)
    node.monitor.configure(node.settings)
    for _ in range(60):
        node.add_job(timeout=9999)
    for number in range(25):
        work(startd, 1, lambda _, number=number: number % 2)
    assert len(startd.written) <= 10


def test_a_startd_that_does_not_answer_is_told_so_slowly(node):
    startd, node.answers = Startd(node), False
    jobs = [node.add_job() for _ in range(30)]
    work(startd, 6, lambda _: 5)
    assert 1 <= len(startd.written) <= 10
    assert startd.shows(jobs[0])["LowCPUCause"] == "no-answer"
