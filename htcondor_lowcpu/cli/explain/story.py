"""A job's situation in plain sentences, and commands for its owner. Pure."""

from __future__ import annotations

from typing import NamedTuple

from ... import text
from ...condor import ads
from ...condor.figures import ABSENT, SILENT, Figures, Status
from ...condor.hold import Tag, is_ours, split_reason
from ...condor.job_status import COMPLETED, HELD, QUEUED, REMOVED
from ...condor.output import is_in_docker
from ...condor.rules import injected, rules_for
from ...condor.settings import Settings
from ...core import states
from ...core.kinds import KINDS, kind_of
from ...core.kinds.cpu import CPU, LIMIT, TIMEOUT
from ...core.kinds.gpu import GPU
from ...core.kinds.output import OUTPUT
from ...core.remedies import BEYOND_PATIENCE
from ...core.rule import JOB, SITE, Rule
from ...core.states import LOW, STAGING, STALLED, STARVED, SUSPENDED, UNKNOWN, WORKING
from ..jobs import is_on_a_slot
from . import advice
from .advice import Advice

SITUATIONS = {**{state: state.lower() for state in states.STATES}, STALLED: "hung"}
_AT_THE_BOUND = (
    "This site allows no longer timeout. If the job waits on purpose, have it run a process named "
    "lowcpu-wait meanwhile."
)
_WORKS_PERCENT = 1  # Of a core. A job that uses this much does not look hung.
_WHY_STAGING = "HTCondor is transferring its files, running a hook or waiting for its start time"
_DOES_NOT_COUNT = "This time does not count against it"
_NEW_WINDOW = "When that ends, it starts with an empty window."
_COUNTS = "That counts as work while it lasts."
_ADMINISTRATOR = "It cannot be held meanwhile. If this lasts, tell the pool's administrator."
# By LowCPUCause.
_REMEDIES = {
    **dict.fromkeys(("waits", "gpu", "login", "outage"), _NEW_WINDOW),
    **dict.fromkeys(("io", "shared-io", "slow-files", "local-service"), _COUNTS),
    **dict.fromkeys(("unmeasurable", "no-answer", "no-gpu-figures"), _ADMINISTRATOR),
}
_KEPT_WORKING = "kept working, but with less CPU than its limit"
_IN_DOCKER = "Under Docker, that works only while it goes on using the CPU or the network."


class Story(NamedTuple):
    situation: str  # One word, for programs.
    sentences: list[str]
    advice: Advice
    cause: str | None = None  # LowCPUCause: of its slot, or of the hold.


def tell(job: ads.Ad, name: str, target: str, slot: Figures | None, now: float) -> Story:
    """`target` selects the job on a command line. `slot` is None if none was found."""
    status = ads.number(job, "JobStatus")
    if status in (REMOVED, COMPLETED):
        return _ended(job, name, status == COMPLETED)
    if status == HELD:
        return _held(job, name, target, now)
    if status == QUEUED:
        return _queued(job, name, target)
    if not is_on_a_slot(job):
        return Story(
            "unmonitored", [f"Job {name} runs on the access point, where nothing measures it."], []
        )
    if slot is None:
        where = ads.string(job, "RemoteHost") or "an execute node"
        sentence = f"Job {name} is running on {where}, but that slot reports no such job just now."
        return Story("unknown", [sentence, "It may be starting or ending; ask again shortly."], [])
    if slot.vacating:
        return Story("vacating", [f"Job {name} is being held or evicted from {slot.slot}."], [])
    return _running(job, name, target, slot, now)._replace(cause=slot.cause)


def _ended(job: ads.Ad, name: str, completed: bool) -> Story:
    sentences = [f"Job {name} has {'completed' if completed else 'been removed'}."]
    tag = None
    for prefix in ("", "Last"):
        if is_ours(job, prefix):
            reason, tag = split_reason(ads.string(job, f"{prefix}HoldReason"))
            sentences.append(f"It had been held for a stall: {reason}")
            break
    return Story("completed" if completed else "removed", sentences, [], tag.cause if tag else None)


def _held(job: ads.Ad, name: str, target: str, now: float) -> Story:
    reason, tag = split_reason(ads.string(job, "HoldReason"))
    if not (tag and is_ours(job)):
        not_ours = "" if is_ours(job) else ", but not for low CPU use"
        sentence = f"Job {name} is on hold{not_ours}: {reason}"
        return Story("held", [sentence], [("Once that is fixed", f"condor_release {target}")])
    ago = text.duration(now - (ads.number(job, "EnteredCurrentStatus") or now))
    why = _KEPT_WORKING if tag.cause == states.SLOW else kind_of(tag.cause).words.happened
    sentences = [f"Job {name} was held {ago} ago because it had {why}.", reason]
    holds = ads.evaluate("NumHoldsByReason.StartdHeldJob", job)
    retries = ads.evaluate("int(LowCPURetries)", job)
    if isinstance(retries, int) and isinstance(holds, int) and retries > 0:
        left = holds <= retries
        sentences.append("It has a retry left." if left else "Its retries are spent.")
    if 0 < tag.longest <= tag.timeout and tag.cause != states.SLOW:
        sentences.append(_AT_THE_BOUND)
    sentences += _waiting_dag(job)
    return Story("held-stalled", sentences, _held_advice(target, job, tag), tag.cause)


def _held_advice(target: str, job: ads.Ad, tag: Tag) -> Advice:
    commands = [] if tag.cause in BEYOND_PATIENCE else advice.after_hold(target, tag)
    if tag.cause == states.SLOW:
        cores, percent = (ads.number(job, a) for a in ("RequestCpus", "RecentCPUPercentUsage"))
        commands = advice.fewer_cores(target, cores or 1, percent)
    if not tag.longest:  # A site with bounds lets no job opt out of a rule that they cover.
        commands.append(advice.opt_out(target, tag.cause))
    commands.append(("To run it again", f"condor_release {target}"))
    return [*commands, ("To give it up", f"condor_rm {target}")]


def _waiting_dag(job: ads.Ad) -> list[str]:
    dag = ads.number(job, "DAGManJobId")
    if dag is None:
        return []
    node = f"node {ads.string(job, 'DAGNodeName')[:100]}".rstrip()
    return [
        f"It is {node} of the DAG in job {dag:.0f}.0, which waits for it. Release it, and the DAG "
        "goes on. Remove it, and the node fails, or is run anew if the DAG has a RETRY for it."
    ]


def _queued(job: ads.Ad, name: str, target: str) -> Story:
    sentences = [f"Job {name} is waiting in the queue, so it uses no CPU."]
    commands = [("To see why it has not started", f"condor_q -better-analyze {target}")]
    if is_ours(job, "Last"):
        sentences.append("An earlier run stalled, and was held and released.")
        if ads.number(job, "LowCPURetries"):
            sentences.append("While it has retries, it avoids the machines that it last ran on.")
            commands.append(("To let it run anywhere", f"condor_qedit {target} LowCPURetries 0"))
    rules = rules_for(job, Settings(sample_interval=0))
    rule = rules[CPU.name]
    unset = [a for a in (TIMEOUT, LIMIT) if ads.value(job, a) is None]
    if rule.origin == SITE and not rule.waiver:
        sentences.append("It sets no CPU rule, so the node that it runs on will decide that.")
    elif unset and not rule.waiver:
        sentences.append(f"It sets no {unset[0]}, so the node's default will complete its rule.")
    else:
        sentences.append(_rule(rule, job))
    for kind in KINDS[1:]:
        if own := rules.get(kind.name):
            status = Status(kind, own.timeout, own.limit, problem=own.problem)
            sentences += _further_rule(status, "It asks to be held")
    return Story("queued", sentences, commands)


def _running(job: ads.Ad, name: str, target: str, slot: Figures, now: float) -> Story:
    where = f"Job {name} is running on {slot.slot}"
    if slot.monitor in (ABSENT, SILENT):
        why = "has no monitor" if slot.monitor == ABSENT else "has a monitor that is silent"
        sentence = f"{where}, which {why}. Its CPU use is unknown, and it will not be held for it."
        return Story("unmonitored", [sentence], [_look(target)])
    rate = "an unknown share" if slot.recent_percent is None else text.percent(slot.recent_percent)
    using = f"it is using {rate} of a core"
    if slot.since is None:
        known = "it has not been measured yet" if slot.recent_percent is None else using
        return Story("unknown", [f"{where}, and has no state so far: {known}."], [])

    span = text.duration(now - slot.since)
    low, stalled = f"has been quiet for {span}: {using}. It may be hung", "it has stalled"
    if (slot.recent_percent or 0) >= _WORKS_PERCENT:
        low = f"has been under its limit for {span}: {using}"
    if slot.cause == states.SLOW:
        stalled = "it works, but with less CPU than its limit"
    if slot.cause == GPU.cause:
        stalled = "it leaves its GPU idle"
    how = {
        WORKING: f", and it is working: {using}",
        LOW: f", and {low}",
        STALLED: f", and {stalled}",
        STARVED: f", and is starved: {using}, as it has to wait for a CPU",
        STAGING: f", but has had no process for {span}. {_WHY_STAGING}. {_DOES_NOT_COUNT}",
        SUSPENDED: f", but has been suspended for {span}. {_DOES_NOT_COUNT}",
    }.get(slot.state, "")
    situation, sentences = SITUATIONS.get(slot.state, "unknown"), [f"{where}{how}."]
    if slot.state == STALLED or not how:
        sentences.append(slot.reason or "")
    cpu = slot.rule(CPU)
    if cpu.timeout is None or cpu.limit is None:
        return Story(situation, sentences, [])
    if slot.window_percent is not None and slot.state != STALLED:
        mean, window = text.percent(slot.window_percent), text.duration(cpu.timeout)
        sentences.append(f"Its mean over the last {window} is {mean}.")
    origin, waiver, problem = slot.origin or SITE, slot.waiver or "", cpu.problem or ""
    rule = Rule(cpu.timeout, cpu.limit, origin, cpu.enforced, waiver, problem)
    narrowed = [f"{slot.narrowed}."] * bool(slot.narrowed and slot.state != STALLED)
    if cpu in slot.known_rules:
        sentences += [_rule(rule, job), *narrowed, *_io(slot)]
    if slot.gpu_percent is not None:
        sentences.append(gpu_use(slot))
    sentences += _further_rules(slot, job)
    if slot.cause in _REMEDIES:
        sentences.append(_REMEDIES[slot.cause])
    if slot.next_hold and slot.hold_time:
        when = f"in {text.duration(slot.hold_time - now)}" if slot.hold_time > now else "any moment"
        sentences.append(f"If {slot.next_hold.kind.words.lasts}, it will be held {when}.")
    return Story(situation, sentences, _running_advice(target, slot))


def _running_advice(target: str, slot: Figures) -> Advice:
    if slot.state == SUSPENDED:
        return [("If you suspended it yourself", f"condor_continue {target}")]
    general = [_look(target), ("To restart it", f"condor_vacate_job {target}")]
    if not slot.next_hold:
        return general if slot.state in (LOW, STALLED, STARVED, UNKNOWN) else []
    if slot.cause == states.SLOW and not slot.narrowed:
        smaller = advice.fewer_cores(target, slot.cores, slot.window_percent)
        return [*general, *smaller, advice.opt_out(target, slot.cause)]
    return [*advice.before_hold(target, slot), *general]


def _rule(rule: Rule, job: ads.Ad) -> str:
    terms, source = CPU.terms(rule.timeout, rule.limit), f"the {rule.whose}"
    if rule.origin == JOB:
        own = [a for a in (TIMEOUT, LIMIT) if a in job and a not in injected(job)]
        source = f"its own {' and '.join(own) or 'values'}" + " and a default" * (len(own) == 1)
    if rule.enforced:
        return f"It is held if {terms}; that comes from {source}."
    if rule.waiver or rule.problem:
        return f"It will not be held for low CPU use: {rule.why_not_enforced}."
    return f"It counts as stalled if {terms} ({source}), but this node only records that."


def _io(slot: Figures) -> list[str]:
    if slot.io_rate is None or slot.io_limit is None or slot.state == WORKING:
        return []
    rate, limit = text.rate(slot.io_rate), text.rate(slot.io_limit)
    return [f"Its network and file I/O is {rate}; a mean of {limit} or more counts as work."]


def _further_rules(slot: Figures, job: ads.Ad) -> list[str]:
    sentences = []
    for status in map(slot.rule, KINDS[1:]):
        fate = "It is held" if status.enforced else "This node only records it as stalled"
        sentences += _further_rule(status, fate)
        if status.kind is OUTPUT and status.enforced and is_in_docker(job):
            sentences.append(_IN_DOCKER)
        attribute = status.kind.timeout.attribute
        if status not in slot.rules and ads.value(job, attribute):  # As after a condor_qedit.
            sentences.append(f"This node does not apply its {attribute} to this run.")
    return sentences


def _further_rule(status: Status, fate: str) -> list[str]:
    if status.problem:
        return [f"It cannot be held for {status.kind.words.fault}: {status.problem}."]
    if not status.timeout:
        return []
    return [f"{fate} if {status.kind.terms(status.timeout, status.limit)}, whatever its CPU does."]


def gpu_use(slot: Figures) -> str:
    gpus, percent, used = slot.gpus, slot.gpu_percent or 0.0, slot.gpus - (slot.unused_gpus or 0)
    if 0 < used < gpus:
        return (
            f"It has used only {used:g} of its {gpus:g} GPUs, which {'are' if used > 1 else 'is'} "
            f"{text.percent(percent * gpus / used)} busy. "
            f"If that lasts, set request_gpus = {used:g} next time."
        )
    its = f"{gpus:g} GPUs are" if gpus > 1 else "GPU is"
    return f"Its {its} {text.percent(percent)} busy."


def _look(target: str) -> tuple[str, str]:
    return "To look inside it", f"condor_ssh_to_job {target}"
