"""Whether the wiring survives the rest of the configuration."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from ...condor import ads, policy
from ...condor.config import Config, ToolError
from ...condor.hold import HOLD_SUBCODE
from ...condor.settings import Settings
from ...condor.startd import Startd
from .finding import ERROR, FINE, WARNING, Finding

# What each must come to for a stalled job.
_POLICY: dict[str, object] = {
    "PREEMPT": True,
    "PREEMPT_VANILLA": True,
    "WANT_SUSPEND": False,
    "WANT_SUSPEND_VANILLA": False,
    "MAXJOBRETIREMENTTIME": -1,
    "WANT_HOLD": True,
    "WANT_HOLD_SUBCODE": HOLD_SUBCODE,
    "WANT_HOLD_REASON": policy.REASON,
}
_LISTS = {"STARTD_CRON_JOBLIST": ["LOWCPU"], "STARTD_ATTRS": ["LowCPUMode", policy.TRIGGER]}
_MOVE = "Set it, without a prefix, in a file that is read before zz-lowcpu.conf."


def words(value: str | None) -> list[str]:
    return re.findall(r"[^\s,]+", (value or "").lower())


def wiring(config: Config, site: Settings) -> Iterator[Finding]:
    problems = []
    for knob, needed in _LISTS.items():
        missing = [word for word in needed if word.lower() not in words(config.get(knob))]
        if missing:
            message = f"{knob} lacks {' and '.join(missing)}: {_where(config, knob)} overwrites it."
            problems.append(Finding(ERROR, "policy", message, _MOVE))

    if site.outage_closes:
        problems += _closing(config)

    expressions = {knob: config.get(knob) or "undefined" for knob in _POLICY}
    for knob in _POLICY:
        if not _holds(knob, expressions):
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
        if value and not _holds(knob, {**expressions, knob: value}):
            level = WARNING if knob in ("PREEMPT", "WANT_SUSPEND") else ERROR
            wanted = "MY.LowCPUReason" if knob == "WANT_HOLD_REASON" else str(_POLICY[knob]).lower()
            fix = f"Write it as ifThenElse(MY.{policy.TRIGGER} =?= true, {wanted}, ...)."
            yield Finding(level, "policy", f"{name} replaces the policy on those slots.", fix)


def _holds(knob: str, expressions: dict[str, str]) -> bool:
    """A later file may extend the policy; what counts is the value."""
    # Our own expressions stand down when these two are overwritten, which is reported of those.
    sound = {"WANT_HOLD": "true", "MAXJOBRETIREMENTTIME": "-1"}
    value = ads.value(policy.when_stalled({**expressions, **sound, knob: expressions[knob]}), knob)
    # An extension that refers to the job is undefined here, where there is none.
    return value == _POLICY[knob] or (value is None and policy.TRIGGER in expressions[knob])


def _where(config: Config, knob: str) -> str:
    place = re.search(r"# at: (.+)", config.get(knob, "-verbose") or "")
    return place[1].strip() if place else "a later file"
