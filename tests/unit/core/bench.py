"""A ledger that is fed made-up samples and answers."""

from htcondor_lowcpu.core.ledger import Ledger
from htcondor_lowcpu.core.rule import JOB, Rule, Timing
from htcondor_lowcpu.core.sample import Gpus, Sample, Slot

from ..runs import job_with

RULE = Rule(300, 5, JOB, True)
UNKNOWN_RULE = Rule(1800, 1, io_limit=1000)
WINDOW = 30  # Samples.
IDLE = {"running": True, "quiet": True, "processes": (), "source": "cgroup2"}


def each_gpu(*shares):
    """Like `gpus`, with a share for each device."""
    return {
        "gpus": lambda now: Gpus(
            len(shares), sum(shares) * now, now + 1, each=[s * now for s in shares]
        )
    }


def gpus(share=0.0, devices=1):
    """A slot's GPUs that are each busy for this share of the time, as a value for `slot`."""
    return {"gpus": lambda now: Gpus(devices, share * devices * now, now + 1)}


class Bench:
    """A job that has just been found. Unless told otherwise it is idle, and the startd answers."""

    def __init__(self, rule=RULE):
        self.ledger, self.now, self.asked = Ledger(UNKNOWN_RULE, Timing(), 0), -10, 0
        self.slot = Slot("host", "1.0", "ap#1.0", 1, 1, job_with(rule))

    def step(self, count=1, seconds=10, slot=None, silent=False, outage=False, **sample):
        """The state after each sample. A value in `slot` may be a function of the time."""
        states = []
        for _ in range(count):
            self.now += seconds
            self.ledger.add(Sample(self.now, **{**IDLE, **sample}))
            if self.ledger.wants_answer(self.now) and not silent:
                self.asked += 1
                given = {k: v(self.now) if callable(v) else v for k, v in (slot or {}).items()}
                self.ledger.learn(self.now, self.slot._replace(**given))
            self.ledger.decide(
                self.now, outage, "stuck" * (outage and self.ledger.cpu.spell.since is not None)
            )
            states.append(self.ledger.verdict.state)
        return states

    def samples_until_stalled(self, **conditions):
        return self.step(4 * WINDOW, **conditions).index("Stalled") + 1
