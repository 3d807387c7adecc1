"""Commands that change a job's rule or its size. `target` selects jobs on a command line. Pure."""

from __future__ import annotations

import contextlib
import math

from ... import quantities, text
from ...condor import ads
from ...condor.figures import Figures
from ...condor.hold import Tag
from ...core.job_attributes import OUTPUT_TIMEOUT, TIMEOUT, timeout_behind
from ...core.states import IDLE_GPU, SILENT

Advice = list[tuple[str, str]]  # What for, and the command.

_LOW_USE = {SILENT: "silence", IDLE_GPU: "idle GPU time"}  # By cause. Under any other, "quiet".


def after_hold(target: str, tag: Tag) -> Advice:
    """Nothing if the job already had the longest timeout that its site allows."""
    return _allow(target, tag.timeout, tag.longest, _purpose("To run again", tag.cause))


def after_untagged_hold(target: str, job: ads.Ad) -> Advice:
    """For a hold by an older node, whose default timeout and bounds are unknown.

    Only a timeout in the job's ad is raised: any other figure might be under the node's default.
    """
    own = [0.0]
    for name in TIMEOUT, OUTPUT_TIMEOUT:
        with contextlib.suppress(ValueError):  # It is unset or unusable.
            own.append(quantities.seconds(ads.value(job, name)))
    purpose = "To ask for a timeout of {}, and run again"
    more_time = _allow(target, max(own), 0, purpose) if max(own) else []
    return [*more_time, ("To ask to opt out of the CPU rule", f"condor_qedit {target} {TIMEOUT} 0")]


def before_hold(target: str, slot: Figures) -> Advice:
    """Nothing for a job whose rule the site has narrowed, as it would narrow this too."""
    cause = IDLE_GPU if slot.hold_by_gpu else slot.cause or ""
    by_cause = {SILENT: slot.output_timeout, IDLE_GPU: slot.gpu_timeout}
    timeout = by_cause.get(cause, None if slot.narrowed else slot.timeout)
    return _allow(target, timeout, 0, _purpose("To keep running", cause)) if timeout else []


def _purpose(opening: str, cause: str) -> str:
    return f"{opening}, with {{}} of {_LOW_USE.get(cause, 'quiet')} allowed"


def _allow(target: str, timeout: float, longest: float, purpose: str) -> Advice:
    longer = min(max(4 * timeout, 7200), longest or quantities.MAX_SECONDS)
    time = text.duration(longer)
    command = f"condor_lowcpu allow {target} --timeout {time.replace(' ', '')}"
    return [(purpose.format(time), command)] if longer > timeout else []


def opt_out(target: str, cause: str | None) -> tuple[str, str]:
    return "To opt out, from its next run", f"condor_qedit {target} {timeout_behind(cause)} 0"


def fewer_cores(target: str, cores: float, percent: float | None) -> Advice:
    """As many as it used, or half if that is unknown. More time would not help a slow job."""
    fewer = max(1, int(cores // 2) if percent is None else math.ceil(percent / 100))
    edit = "To request fewer cores for its next run", f"condor_qedit {target} RequestCpus {fewer}"
    return [edit] if fewer < cores else []
