"""The knobs, and whether the wiring survives the rest of the configuration."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator

from ...condor import ads, policy, rules, site_rule
from ...condor.config import Config, ToolError
from ...condor.hold import HOLD_SUBCODE
from ...condor.settings import Settings
from ...condor.startd import Startd
from ...core.kinds.gpu import GPU
from .finding import ERROR, FINE, WARNING, Finding

_TRIGGER, _REASON = policy.TRIGGER, policy.REASON
# What each must come to for a stalled job.
_POLICY: dict[str, object] = {
    "PREEMPT": True,
    "PREEMPT_VANILLA": True,
    "WANT_SUSPEND": False,
    "WANT_SUSPEND_VANILLA": False,
    "MAXJOBRETIREMENTTIME": -1,
    "WANT_HOLD": True,
    "WANT_HOLD_SUBCODE": HOLD_SUBCODE,
    "WANT_HOLD_REASON": _REASON,
}
_LISTS = {"STARTD_CRON_JOBLIST": ["LOWCPU"], "STARTD_ATTRS": ["LowCPUMode", _TRIGGER]}
_MOVE = "Set it, without a prefix, in a file that is read before zz-lowcpu.conf."


def words(value: str | None) -> list[str]:
    return re.findall(r"[^\s,]+", (value or "").lower())


def knobs(site: Settings) -> Iterator[Finding]:
    for problem in site.problems:
        yield Finding(ERROR, "knobs", f"{problem}, so no job will be held.", "Correct it.")
    if not site.problems:
        default = site_rule.default(site)
        yield Finding(FINE, "knobs", f"LOWCPU_ENFORCE is {site.enforce}; the default is {default}.")
        if site.enforce_if.lower() != "true":
            message = f"LOWCPU_ENFORCE_IF keeps the default to jobs with {site.enforce_if}."
            yield Finding(FINE, "knobs", message)
    for sentence in site.misspelt():
        yield Finding(WARNING, "knobs", f"{sentence}.")
    if site.outage_closes and not site.outage_grace:
        message = "LOWCPU_OUTAGE_CLOSES does nothing, as LOWCPU_OUTAGE_GRACE = 0 turns outages off."
        yield Finding(WARNING, "knobs", message)
    if (site.max_timeout or site.min_limit) and site.enforce == "requested":
        message = "LOWCPU_MAX_TIMEOUT and LOWCPU_MIN_LIMIT apply only under LOWCPU_ENFORCE = all."
        yield Finding(WARNING, "knobs", message)
    if _exempts_all_gpu_jobs(site):
        message = "LOWCPU_DEFAULT_GPU_TIMEOUT holds no job, as LOWCPU_EXEMPT covers all GPU jobs."
        fix = "Use $(LOWCPU_IS_GPU_JOB) there, which exempts them from the CPU rule alone."
        yield Finding(WARNING, "knobs", message, fix)
    for knob, path in (("LOWCPU_LOG", site.log), ("LOWCPU_HISTORY", site.history)):
        if path and not os.path.isdir(os.path.dirname(path)):
            message = f"{knob} is {path}, whose directory does not exist."
            level = ERROR if knob == "LOWCPU_HISTORY" else WARNING
            yield Finding(level, "knobs", message, "Create it, for user condor to write in.")


def _exempts_all_gpu_jobs(site: Settings) -> bool:
    """From a GPU default that the site has set, and only for having asked for a GPU."""
    if not (site.default_gpu_timeout or GPU.timeout.default in site.expressions):
        return False
    without_gpu, *with_gpus = (
        rules.is_exempt(GPU, ads.bindings().ClassAd({"RequestGPUs": gpus}), site)
        for gpus in (0, 1, 8)
    )
    return all(with_gpus) and not without_gpu


def wiring(config: Config, site: Settings | None = None) -> Iterator[Finding]:
    problems = []
    for knob, needed in _LISTS.items():
        missing = [word for word in needed if word.lower() not in words(config.get(knob))]
        if missing:
            message = f"{knob} lacks {' and '.join(missing)}: {_where(config, knob)} overwrites it."
            problems.append(Finding(ERROR, "policy", message, _MOVE))

    if site and site.outage_closes:
        problems += _closing(config)

    expressions = {knob: config.get(knob) or "undefined" for knob in _POLICY}
    for knob, wanted in _POLICY.items():
        if not _holds(knob, wanted, expressions):
            message = f"{knob} ignores a stalled job: {_where(config, knob)} overwrites it."
            problems.append(Finding(ERROR, "policy", message, _MOVE))
    for knob, jobs in (("KILL_VANILLA", "job"), ("KILL", "job of another universe than vanilla")):
        if "LowCPUHeld" not in (config.get(knob) or ""):
            message = (
                f"A held {jobs} can outlive its hold: {_where(config, knob)} overwrites {knob}."
            )
            problems.append(Finding(WARNING, "policy", message, _MOVE))
    problems += _family_session(config)
    yield from problems or [Finding(FINE, "policy", "The hold policy is in place.")]
    yield from _slot_types(config, expressions)


def _family_session(config: Config) -> Iterator[Finding]:
    """The startd is asked, as the answer depends on the user that it runs as."""
    with contextlib.suppress(ToolError, ValueError):  # Other findings report these.
        if ads.evaluate(config.get("LOWCPU_FAMILY") or "true", ads.bindings().ClassAd()):
            return
        slots = Startd(config).public_ads([policy.OBEYS])
        if any(ads.number(slot, policy.OBEYS) == 0 for slot in slots):
            message = (
                f"{policy.FAMILY_SESSION} is off, so a starter may refuse a hold, and its job "
                "would be evicted instead. No job will be held."
            )
            yield Finding(ERROR, "policy", message, "Set it to true, and restart HTCondor.")


def _closing(config: Config) -> Iterator[Finding]:
    types = [name for name, knob in _slot_type_knobs(config) if knob == "START"]
    for name in ("START", *types):
        if (value := config.get(name)) and "LowCPUOutage" not in value:
            message = f"{name} ignores an outage: {_where(config, name)} has the last word."
            yield Finding(WARNING, "policy", message, "Write it as (...) && $(LOWCPU_OPEN).")


def _slot_type_knobs(config: Config) -> list[tuple[str, str]]:
    """Each SLOT_TYPE_<n>_* that has a value, and the knob that it replaces."""
    dump = config.run("condor_config_val", "-subsystem", "STARTD", "-dump", "SLOT_TYPE_")
    found = re.findall(r"(?im)^(?:\w+\.)?(SLOT_TYPE_\d+_(\w+)) = *\S", dump)
    return [(name, knob.upper()) for name, knob in dict(found).items()]


def _slot_types(config: Config, expressions: dict[str, str]) -> Iterator[Finding]:
    """The _VANILLA forms stand in for a slot type's PREEMPT and WANT_SUSPEND in most jobs."""
    for name, knob in _slot_type_knobs(config):
        value = config.get(name) if knob in _POLICY else None
        if value and not _holds(knob, _POLICY[knob], {**expressions, knob: value}):
            level = WARNING if knob in ("PREEMPT", "WANT_SUSPEND") else ERROR
            wanted = "MY.LowCPUReason" if knob == "WANT_HOLD_REASON" else str(_POLICY[knob]).lower()
            fix = f"Write it as ifThenElse(MY.{_TRIGGER} =?= true, {wanted}, ...)."
            yield Finding(level, "policy", f"{name} replaces the policy on those slots.", fix)


def _holds(knob: str, wanted: object, expressions: dict[str, str]) -> bool:
    """A later file may extend the policy; what counts is the value."""
    # Our own expressions stand down when these two are overwritten, which is reported of those.
    sound = {"WANT_HOLD": "true", "MAXJOBRETIREMENTTIME": "-1"}
    value = ads.value(policy.when_stalled({**expressions, **sound, knob: expressions[knob]}), knob)
    # An extension that refers to the job is undefined here, where there is none.
    return value == wanted or (value is None and _TRIGGER in expressions[knob])


def _where(config: Config, knob: str) -> str:
    place = re.search(r"# at: (.+)", config.get(knob, "-verbose") or "")
    return place[1].strip() if place else "a later file"
