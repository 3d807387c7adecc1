"""Short ways to make a job's rules, and to see a run as its slot would show it."""

from htcondor_lowcpu.condor.attributes import ATTRIBUTES, View
from htcondor_lowcpu.core.kinds.cpu import CpuTracker
from htcondor_lowcpu.core.rule import JOB, Rule
from htcondor_lowcpu.core.sample import Job, Sample


def with_rules(cpu, **further):
    """`cpu` is a CPU rule, or all of a job's rules."""
    return {**(cpu if isinstance(cpu, dict) else {"cpu": cpu}), **further}


def job_with(rules, *fields, **named):
    return Job(with_rules(rules), *fields, **named)


def output_rule(timeout, enforced=False):
    return Rule(timeout, 0, JOB, enforced)


def shown(ledger, clock_offset=0):
    view = View(ledger, clock_offset)
    return {attribute.name: attribute.value(view) for attribute in ATTRIBUTES}


class CpuUse(CpuTracker):
    """The CPU rule alone, for a job that runs all the time."""

    def __init__(self, timeout, limit, recent_seconds):
        super().__init__()
        self.configure(Rule(timeout, limit), recent_seconds)

    def record(self, seconds, cpu, waited=0.0):
        """Gives the credit."""
        self.add(Sample(0, cpu=cpu, waited=waited), seconds, seconds)
        return self.entry.credit
