"""What a snapshot of the startd says of each slot and its job."""

from __future__ import annotations

import contextlib
import functools
import re
import time
from collections import defaultdict
from typing import NamedTuple

from ..core.kinds.cpu import CPU
from ..core.kinds.output import OUTPUT
from ..core.rule import PARALLEL, UNUSABLE, can_hold, disarmed
from ..core.sample import Job, Output, Slot
from . import ads, isolation, policy, rules
from .gpus import NodeGpus
from .output import REPORTED, output_of
from .settings import Settings

_PARALLEL_UNIVERSE, _VM_UNIVERSE = 11, 13
_LONGEST_GROUP = 64
_JOB_ID = re.compile(r"\d+\.\d+")
# What is read of a job's ad, and that its owner can make endless without HTCondor noticing.
_OWNERS_OWN = (*rules.ATTRIBUTES, "JobPid", "AccountingGroup", "AcctGroupUser", *REPORTED)


class Hopeless(NamedTuple):
    """What could not be evaluated in one run, and is not tried again."""

    run: str
    attributes: tuple[str, ...] = ()  # These have the value `error`, as an oversized one has.
    problem: str = ""  # Set if that is not enough to tell the job's rule.


class _Group(NamedTuple):
    """The ads that bear on one slot."""

    public: ads.Ad
    job: ads.Ad
    config: ads.Ad | None
    gpus: NodeGpus


def parse_snapshot(
    output: str, settings: Settings, hopeless: dict[str, Hopeless] | None = None
) -> dict[str, Slot]:
    """In a child: a user's expression may never end, or crash it, and the bindings leak memory.

    A slot whose job does that is put into `hopeless`.
    """
    deadline = time.monotonic() + isolation.EVALUATION_SECONDS
    known = {} if hopeless is None else hopeless

    def slot_of(name: str, group: _Group) -> Slot:
        slot = _slot(group, Job({}))
        if name in known and known[name].run == slot.run:
            if problem := known[name].problem:
                waived = rules.fallback(settings)._replace(waiver=UNUSABLE, problem=problem)
                return slot._replace(job=Job({CPU.name: waived}))
            for attribute in known[name].attributes:
                group.job[attribute] = ads.bindings().ExprTree("error")
        return slot._replace(job=_job(group, settings))

    def alone(name: str, group: _Group) -> Slot:
        try:
            evaluate = functools.partial(slot_of, name, group)
            return isolation.call(evaluate, deadline - time.monotonic(), isolation.CPU_SECONDS / 2)
        except isolation.Unfinished:
            raise
        except isolation.Failed as failure:
            run = _slot(group, Job({})).run
            tried = name in known and known[name].run == run
            if not tried and (endless := _endless(group.job, deadline)):
                known[name] = Hopeless(run, endless)
                return alone(name, group)
            # An expression of the site's may be at fault, and it may be the one that exempts.
            known[name] = Hopeless(run, (), f"its attributes could not be evaluated ({failure})")
            return slot_of(name, group)

    with contextlib.suppress(isolation.Failed):
        return isolation.evaluate(
            lambda: {name: slot_of(name, group) for name, group in _group(output).items()},
        )
    # Find the job at fault. Those that there is no time for are asked about again next round.
    slots = {}
    with contextlib.suppress(isolation.Unfinished):
        for name, group in _group(output).items() if time.monotonic() < deadline else ():
            slots[name] = alone(name, group)
    return slots


def _endless(job: ads.Ad, deadline: float) -> tuple[str, ...]:
    """The attributes whose evaluation does not end, or crashes."""

    def fails(name: str) -> bool:
        try:
            left = deadline - time.monotonic()
            isolation.call(lambda: ads.number(job, name), left, isolation.CPU_SECONDS / 4)
        except isolation.Unfinished:
            raise
        except isolation.Failed:
            return True
        return False

    return tuple(name for name in _OWNERS_OWN if name in job and fails(name))


def parse_ads(output: str) -> list[ads.Ad]:
    """In the new syntax each ad is one line, whatever its strings hold."""
    parsed = []
    for line in output.split("\n"):
        with contextlib.suppress(Exception):  # Its slot goes unanswered, and the others do not.
            if line.startswith("["):
                is_users = '"Slot.Claim"' in line
                parsed.append(ads.bindings().ClassAd(ads.within_limits(line) if is_users else line))
    return parsed


def _group(output: str) -> dict[str, _Group]:
    """The ads of each slot that has a job."""
    snapshot = parse_ads(output)
    by_type = _by("MyType", snapshot)
    # A job can give itself any Name, but its GlobalJobId is the schedd's to set.
    claims, configs = _by("GlobalJobId", by_type["Slot.Claim"]), _by("Name", by_type["Slot.Config"])

    groups, gpus = {}, NodeGpus(snapshot)
    for public in by_type["Machine"]:
        name, jobs = ads.string(public, "Name"), claims[ads.string(public, "GlobalJobId")]
        if len(jobs) > 1:
            jobs = [job for job in jobs if _runs_on(job, public)]
        running = ads.number(public, "JobStart") and _JOB_ID.fullmatch(ads.string(public, "JobId"))
        if running and len(jobs) == 1:
            config = configs[name][0] if configs[name] else None
            groups[name.partition("@")[0]] = _Group(public, jobs[0], config, gpus)
    return groups


def _by(attribute: str, snapshot: list[ads.Ad]) -> dict[str, list[ads.Ad]]:
    found = defaultdict(list)
    for ad in snapshot:
        found[ads.string(ad, attribute)].append(ad)
    return found


def _runs_on(job: ads.Ad, public: ads.Ad) -> bool:
    """For a job id that is on several slots, as that of a job with a data slot is.

    The nodes of a parallel job share their claim id too, but have a number each.
    """
    if ads.literal(job, "JobUniverse") != _PARALLEL_UNIVERSE:
        return str(ads.literal(job, "PublicClaimId")) == ads.string(public, "PublicClaimId")
    slots = dict(enumerate(str(ads.literal(job, "AllRemoteHosts")).split(",")))
    return slots.get(ads.literal(job, "Node")) == ads.string(public, "Name")


def _job(group: _Group, settings: Settings) -> Job:
    ad = group.job
    its_rules, pid = rules.rules_for(ad, settings), ads.number(ad, "JobPid")
    universe, config = ads.number(ad, "JobUniverse"), group.config
    if can_hold(its_rules) and universe == _PARALLEL_UNIVERSE:
        its_rules = disarmed(its_rules, PARALLEL)
    if can_hold(its_rules) and config is not None and (knob := policy.obstacle(config, ad)):
        its_rules = disarmed(its_rules, f"this node's configuration overrides {knob}")
    return Job(
        its_rules,
        ads.string(ad, "Owner")[:100],
        ads.string(ad, "Cmd").rpartition("/")[2][:100],
        int(pid) if pid else None,
        universe == _VM_UNIVERSE,
        output_of(ad, group.public) if OUTPUT.name in its_rules else Output(),
        _accounting_group(ad)[:_LONGEST_GROUP],
        bool(ads.literal(ad, "TransferOutput")),
    )


def _accounting_group(job: ads.Ad) -> str:
    """AccountingGroup is GROUP.USER, or only one of the two. Either can have dots in it."""
    name = ads.string(job, "AccountingGroup")
    user = ads.string(job, "AcctGroupUser") or ads.string(job, "Owner")
    if name == user or name.endswith(f".{user}"):
        return name.removesuffix(user).removesuffix(".")
    return name.rpartition(".")[0] or name


def _slot(group: _Group, job: Job) -> Slot:
    public = group.public
    return Slot(
        machine=ads.string(public, "Machine"),
        job_id=ads.string(public, "JobId"),
        global_job_id=ads.string(public, "GlobalJobId")[:300],
        job_start=int(ads.number(public, "JobStart") or 0),
        cores=ads.number(public, "Cpus") or 1,
        job=job,
        suspended=ads.string(public, "Activity") == "Suspended",
        suspended_seconds=ads.number(public, "TotalJobSuspendTime") or 0,
        htcondor_percent=100 * (ads.number(public, "CpusUsage") or 0),
        gpus=group.gpus.of_slot(public),
        vacating=ads.string(public, "State") == "Preempting",
        is_data=ads.value(public, "IsDataSlot") is True,
    )
