"""Whether a startd's policy, as its whole configuration leaves it, would hold a stalled job."""

from __future__ import annotations

from collections.abc import Mapping

from . import ads

TRIGGER, REASON = "LowCPUHold", "the reason"
DECISIVE = ("WANT_HOLD", "MAXJOBRETIREMENTTIME", "PREEMPT", "WANT_SUSPEND")
KNOBS = (*DECISIVE, "PREEMPT_VANILLA", "WANT_SUSPEND_VANILLA")
OBEYS, FAMILY_SESSION = "LowCPUStarterObeys", "SEC_USE_FAMILY_SESSION"


def when_stalled(expressions: Mapping[str, str]) -> ads.Ad:
    """A slot with a verdict, in which these knobs can be evaluated."""
    slot = ads.bindings().ClassAd({TRIGGER: True, "_condor_privLowCPUReason": REASON})
    for name, source in expressions.items():
        try:
            slot[name] = ads.parse_expression(source)
        except ValueError:
            slot[name] = ads.parse_expression("error")
    return slot


def obstacle(config: ads.Ad, job: ads.Ad) -> str:
    """The knob in a slot's configuration that keeps this job from being held, if there is one.

    The startd is spared the verdict then, because half of the policy would evict the job.
    """
    if ads.number(config, OBEYS) == 0:
        return FAMILY_SESSION
    slot = when_stalled({knob: ads.source(config, knob) for knob in KNOBS})
    vanilla = ads.number(job, "JobUniverse") == 5

    def in_force(knob: str) -> tuple[str, object]:
        special = ads.value(slot, f"{knob}_VANILLA") if vanilla else None
        if isinstance(special, bool):
            return f"{knob}_VANILLA", special
        return knob, ads.value(slot, knob)

    for knob, (name, value) in zip(DECISIVE, map(in_force, DECISIVE)):
        if knob == "MAXJOBRETIREMENTTIME":
            fine = not (isinstance(value, (int, float)) and value > 0)
        else:
            fine = (value is True) == (knob != "WANT_SUSPEND")
        if not fine:
            return name
    return ""
