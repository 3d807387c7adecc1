"""Which of a job's timeouts `allow` sets in the queue."""

from __future__ import annotations

import contextlib
import functools

from ... import quantities
from ...condor import ads, isolation
from ...condor.figures import ABSENT, Figures
from ...condor.hold import Tag
from ...core.job_attributes import GPU_TIMEOUT, LIMIT, OUTPUT_TIMEOUT, TIMEOUT, timeout_behind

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
    in_force = slot.timeouts if slot else {}
    if tag:
        in_force = {timeout_behind(tag.cause): tag.timeout}
    names = [name for name, timeout in {**in_force, **own}.items() if 0 < timeout < seconds]
    # Setting it turns the CPU rule on, which a job with only another rule did not ask for.
    may_have_a_default = TIMEOUT not in own and (LIMIT in job or not any(own.values()))
    is_known = tag or (slot and (slot.timeout or slot.monitor == ABSENT))
    return [*names, TIMEOUT] if may_have_a_default and not is_known else names
