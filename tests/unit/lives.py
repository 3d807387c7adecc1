"""Generated lives of jobs, replayed through the real sampler, ledger and guards.

A life keeps its own exact record of when the job ran and worked, which the verdicts must match.
"""

import json
import random
from bisect import bisect_right
from collections import Counter
from types import SimpleNamespace

from htcondor_lowcpu.condor import rules
from htcondor_lowcpu.condor.settings import Settings
from htcondor_lowcpu.core.ledger import Ledger
from htcondor_lowcpu.core.rule import JOB, Rule
from htcondor_lowcpu.core.sample import Look, Service, Slot, Traffic
from htcondor_lowcpu.core.window import RESOLUTION
from htcondor_lowcpu.measure import sampler
from htcondor_lowcpu.measure.counter import Counter as TrafficCounter
from htcondor_lowcpu.measure.io import IoMeter
from htcondor_lowcpu.measure.job import Reading

from .runs import job_with

ROUNDS = 500
IO_LIMIT = 1000
# How a job moves data: the last is through a file that it has handed to a daemon.
WAYS = ("network", "network", "calls", "mapping", "handed")


class LifeCounter(TrafficCounter):
    def __init__(self, life):
        self.life, self.counted = life, life.moved["network"]

    def take(self, _now, _ran):
        before, self.counted = self.counted, self.life.moved["network"]
        return Traffic(self.counted - before, exact=True)

    def close(self):
        pass


class LifeService:
    """The service that a job waits for. It is found when the monitor's own plan says to look."""

    is_in_doubt = False

    def __init__(self, life):
        self.life, self.counted = life, None

    def search(self, plan):
        if not self.life.waits_for_service:
            self.stop()
        elif self.counted is None and (plan.is_near_stall or plan.thorough):
            self.counted = self.life.served[-1]
            # A new service must be measured before a verdict.
            self.life.idle = min(self.life.idle - self.life.interval, self.life.rule.timeout)

    def read(self):
        if self.counted is None:
            return None
        before, self.counted = self.counted, self.life.served[-1]
        return Service("database", self.counted - before)

    def stop(self):
        self.counted = None


class Life:
    """It is also what the sampler reads."""

    meter, has_login, has_doubtful_child = None, False, False

    def __init__(self, seed, intervals):
        self.seed, self.rng = seed, random.Random(seed)
        self.interval = self.rng.choice(intervals)
        self.settings = Settings(sample_interval=self.interval, recent_window=6 * self.interval)
        self.rule, self.trouble = self.new_rule(), self.rng.choice([0, 0.003, 0.03, 0.1])
        self.times, self.cpus, self.ios = [0.0], [0.0], [0.0]  # The truth, by running time.
        self.served, self.waits_for_service = [0.0], False
        self.runs, self.ran = 1, True
        self.moved = dict.fromkeys(WAYS, 0)
        self.new_meter()
        self.now = self.suspended_seconds = self.unread = self.phase_left = 0.0
        self.suspended = self.staging = self.unreadable = self.reset = self.silent = False
        self.age = self.saving = self.was_unanswered = None
        self.idle = 0.0  # For how long it has been hung in plain sight.
        self.unheard = 0.0  # Suspended between samples. The startd says how long, but not when.
        self.ledger, self.seen = self.new_ledger(), Counter()

    def new_ledger(self):
        return Ledger(rules.fallback(self.settings), self.settings.timing, self.now)

    def new_meter(self):
        self.service = LifeService(self)
        self.io = IoMeter(SimpleNamespace(proc=self), lambda _: LifeCounter(self))

    def new_rule(self):
        timeout = self.interval * self.rng.choice([3, 4.5, 12, 40, 100])
        limit = self.rng.choice([0.1, 1, 5, 400])
        return Rule(timeout, limit, JOB, True, io_limit=IO_LIMIT if limit <= 100 else 0)

    def happens(self, weight=1):
        return self.rng.random() < weight * self.trouble

    def work(self, seconds):
        """Bursts, rates on both sides of the limit, pauses of about the timeout, and hangs."""
        while seconds > 0:
            if self.phase_left <= 0:
                share, length = self.rng.choice(
                    [(30, 0.1), (50, 0.4), (1.02, 2), (0.9, 1), (0, 0.97), (0, 0.97), (0, 3)]
                )
                self.rate = share * self.rule.limit / 100
                self.io_rate = IO_LIMIT * self.rng.choice([0, 0, 0, 0, 0.3, 0.9, 1.05, 1000])
                self.way = self.rng.choice(WAYS)
                self.rate = self.rate or 1e-7 * bool(self.io_rate and self.way != "handed")
                self.waits_for_service = not self.rate and self.rng.random() < 0.3
                self.phase_began = self.times[-1]
                self.service_rate = self.waits_for_service * self.rng.choice([0, 1.05, 50])
                self.service_rate *= self.rule.limit / 100
                self.phase_left = length * self.rule.timeout * self.rng.uniform(0.97, 1.03)
            step = min(seconds, self.phase_left)
            seconds, self.phase_left = seconds - step, self.phase_left - step
            self.times.append(self.times[-1] + step)
            self.cpus.append(self.cpus[-1] + step * self.rate)
            self.served.append(self.served[-1] + step * self.service_rate)
            self.unread += step * self.rate
            moved = int(step * self.io_rate)
            self.ios.append(self.ios[-1] + moved)
            self.moved[self.way] += moved
            self.seen[self.way] += bool(moved)
            if self.rate:
                self.runs, self.ran = self.runs + 1, True
            if self.rate or moved or self.service_rate:
                # File I/O is booked when it is read, which can be a sixth of a window later.
                self.idle = -self.interval - self.rule.timeout / 6 * (
                    moved and self.way != "network"
                )

    def pass_time(self, seconds):
        self.now += seconds
        part, was_still = self.rng.uniform(0, seconds), self.suspended or self.staging
        self.age, running = None, 0.0 if was_still else seconds
        # If the only sample in a suspension has failed, all of it falls between two samples.
        is_unseen = self.suspended and bool(self.ledger.last.problem)
        if was_still and self.rng.random() < 0.3:
            running, self.age = part, part if self.staging else None
            self.suspended_seconds += (seconds - part) * self.suspended
            self.unheard += (seconds - part) * is_unseen
            self.suspended = self.staging = False
        elif self.suspended:
            self.suspended_seconds += seconds
        elif not was_still and self.happens(2):
            running, kind = part, self.rng.randrange(4)
            self.suspended, self.staging = kind == 0, kind == 1
            self.age = part / 2 if kind == 2 else None  # A checkpoint and a restart.
            self.suspended_seconds += (seconds - part) * (kind in (0, 3))
            self.unheard += (seconds - part) * (kind in (0, 3))
        plain = running == seconds <= 3 * self.interval
        self.idle += seconds if plain else -3 * self.interval
        self.work(running)

    def read(self, _now):
        if self.happens():
            self.idle -= 6 * self.interval
            raise OSError("unreadable")
        cpu, self.unread, reset = self.unread, 0.0, not self.staging and self.happens(0.2)
        if reset:
            self.idle = -self.settings.recent_window
        return Reading(not self.staging, cpu * (not reset), blind=reset, age=self.age)

    def has_ended(self):
        return False

    def look(self, *_):
        return Look(stopped=self.suspended)

    def read_io(self, plan, _cpu):
        return self.io.read(plan, self.ran, self, listed=True)

    def countable(self):
        return 1

    def pids(self):
        return [1]

    def cpu_clock(self, _pid):
        return self.runs

    def file_figures(self):
        written, mapped, handed = (self.moved[way] for way in ("calls", "mapping", "handed"))
        totals, positions = [0, written, 0, written + mapped, 0], {"own": written, "other": handed}
        return {"totals": totals, "positions": positions, "has_socket": True, "waits": {}}

    def sample(self, ledger):
        plan = ledger.plan(self.now)
        self.service.search(plan)
        sample = sampler.sample(self, plan)
        if (pids := sampler.files_to_read(self, sample)) is not None:
            answers = {1: [self.file_figures()]}
            # A job that never runs is held if the helper has never answered about it.
            if self.happens(0.3) and not self.was_unanswered:
                answers, self.idle = {}, -10 * plan.look_gap
            self.was_unanswered = not answers
            sample = sampler.with_files(self, plan, sample, pids, answers, True)
        self.ran = self.ran and not sample.io
        return sample

    def outside_cpu(self):
        return 0.0

    def processes(self):
        return []

    def round(self):
        self.is_new_hold = False
        odd = self.rng.choice([0.01, 0.4, 2.5, 20]) if self.happens() else 1
        self.pass_time(self.interval * odd)
        if self.silent and self.ledger.slot and self.ledger.slot.suspended:
            self.idle = 0.0  # The startd's last word stood during that time, so it cannot count.
        self.silent ^= self.happens() or (self.silent and self.rng.random() < 0.3)
        if self.happens(0.3):
            self.rule, self.idle = self.new_rule(), 0.0
            self.ledger.configure(self.settings.timing)
        crashed = self.happens(0.5)
        if crashed:
            self.ledger, self.idle = self.new_ledger(), -self.interval
            self.new_meter()
        ledger = self.ledger
        sample = self.sample(ledger)
        ledger.add(sample)
        if crashed and self.saving and sample.running:
            ledger.resume(json.loads(self.saving[0]), self.cpus[-1] - self.saving[1])
            self.seen["resumed"] += 1
        if ledger.wants_answer(self.now) and not self.silent:
            slot = Slot(
                "", "", "", 0, 1, job_with(self.rule), self.suspended, self.suspended_seconds
            )
            if self.rule.io_limit and not ledger.cpu.rule.io_limit:
                self.idle = min(self.idle, 0.0)  # Nobody knew that its I/O was to be watched.
            ledger.learn(self.now, slot)
            self.idle, self.unheard = self.idle - self.unheard, 0.0
        was_held, had_notice = ledger.verdict.holds, bool(ledger.notice.seconds_left)
        ledger.decide(self.now)
        self.is_new_hold = ledger.verdict.holds and not was_held
        assert had_notice or not self.is_new_hold, f"seed {self.seed}: held without notice"
        if sample.running and self.happens(3):
            io_is_read = bool(self.io.files) and not self.io.files.may_have_news
            self.saving = json.dumps(ledger.saved(io_is_read)), self.cpus[-1]
        self.check(ledger, sample)

    def check(self, ledger, sample):
        timeout, limit = self.rule[:2]
        self.seen[ledger.verdict.state] += 1
        self.seen[ledger.verdict.cause] += 1
        # A verdict that stands is confirmed less often, and may outlast a suspension by that long.
        if self.is_new_hold:
            self.seen["holds"] += 1
            start = self.times[-1] - timeout + 1e-6
            assert start >= 0, f"seed {self.seed}: held on less than a window"
            at = bisect_right(self.times, start) - 1
            part = (start - self.times[at]) / (self.times[at + 1] - self.times[at])
            used, moved = (
                totals[-1] - totals[at] - part * (totals[at + 1] - totals[at])
                for totals in (self.cpus, self.ios)
            )
            assert 100 * used / timeout < limit, f"seed {self.seed}: held while over its limit"
            # A service that has only just been asked may not have shown its work yet.
            recent = min(self.settings.recent_window, timeout)
            has_waited = self.times[-1] - self.phase_began > max(timeout / 2, recent)
            is_served = has_waited and 100 * self.service_rate > limit
            assert not is_served, f"seed {self.seed}: held while its service was busy"
            if self.rule.io_limit:
                assert moved / timeout < IO_LIMIT, f"seed {self.seed}: held while moving data"
        self.idle = 0.0 if self.silent else self.idle
        due = timeout * (1 + 2 / RESOLUTION) + 2 * self.interval
        if self.idle >= due and sample.running and not self.suspended:
            self.seen["hangs"] += 1
            assert ledger.verdict.holds, f"seed {self.seed}: a hang was not found on time"
            self.idle = due  # A window forgets what is older, so a suspension sets it back again.


def replay(seed, intervals=(2, 10, 60, 3600)):
    """How often each thing was seen, with the life's length as "seconds"."""
    life = Life(seed, intervals)
    for _ in range(ROUNDS):
        life.round()
    return life.seen + Counter(seconds=life.now, samples=ROUNDS)
