"""Which of a job's timeouts `allow` sets in the queue."""

from __future__ import annotations

import contextlib
import functools

from ... import quantities
from ...condor import ads, isolation
from ...condor.figures import ABSENT, Figures
from ...condor.hold import Tag
from ...condor.rules import GPU_TIMEOUT, LIMIT, OUTPUT_TIMEOUT, TIMEOUT, timeout_behind
from ...core.states import IDLE_GPU

TIMEOUTS = (TIMEOUT, OUTPUT_TIMEOUT, GPU_TIMEOUT)


def own_timeouts(job: ads.Ad) -> dict[str, float]:
    """Those that the job sets to a usable value."""
    values, found = ads.literals(job, TIMEOUTS), {}
    for name in TIMEOUTS:
        with contextlib.suppress(ValueError, isolation.Failed):
            if name in job and name not in values:  # An expression may never end.
                values[name] = isolation.evaluate(functools.partial(ads.value, job, name))
            found[name] = quantities.seconds(values.get(name))
    return found


def to_set(job: ads.Ad, seconds: float, tag: Tag | None, slot: Figures | None) -> list[str]:
    """No timeout gets shorter, and an opt-out stays. `tag` is that of its hold, if it is held."""
    own = own_timeouts(job)
    names = [name for name, timeout in own.items() if 0 < timeout < seconds]
    if slot and slot.gpu_enforced and GPU_TIMEOUT not in own and (slot.gpu_timeout or 0) < seconds:
        names.append(GPU_TIMEOUT)
    if tag:
        unset, needed = timeout_behind(tag.cause), tag.timeout < seconds
    elif slot and (slot.timeout or slot.monitor == ABSENT):
        unset, needed = TIMEOUT, slot.enforced and (slot.timeout or 0) < seconds
        needed = needed and slot.cause != IDLE_GPU  # Then `enforced` is about the GPU rule.
    else:  # Setting it turns the CPU rule on, which a job with only another rule did not ask for.
        unset, needed = TIMEOUT, LIMIT in job or not any(own.values())
    return [*names, unset] if needed and unset not in own else names
