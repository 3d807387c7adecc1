"""Which of a job's attributes `allow` sets in the queue. Pure."""

from __future__ import annotations

import contextlib

from ... import quantities
from ...condor import ads
from ...condor.rules import DEFAULTED, injected
from ...core.allowance import ALLOWED
from ...core.kinds import KINDS
from ...core.kinds.cpu import TIMEOUT
from ...core.kinds.gpu import GPU

_TIMEOUTS = tuple(kind.timeout.attribute for kind in KINDS)
ATTRIBUTES = (*_TIMEOUTS, ALLOWED, DEFAULTED, "RequestGPUs")


def to_set(job: ads.Ad, seconds: float) -> tuple[str, ...]:
    """A timeout is raised only where the job has set it to a plain value.

    To set any other could shorten a node's default, end an exemption, or turn a rule on.
    LowCPUAllowed raises those on the node, which knows what they are.
    """
    present = {name for name in ATTRIBUTES if name in job}
    plain = present - injected(job) if DEFAULTED in present else present
    own = {}
    for name, value in ads.literals(job, plain & {*_TIMEOUTS, ALLOWED}).items():
        with contextlib.suppress(ValueError):
            own[name] = quantities.seconds(value)
    possible = {TIMEOUT, *present.intersection(_TIMEOUTS)}
    if "RequestGPUs" in present and ads.literal(job, "RequestGPUs") != 0:
        possible.add(GPU.timeout.attribute)
    names = tuple(name for name in _TIMEOUTS if 0 < own.get(name, 0) < seconds)
    # Where a site lets no job opt out, a job with a timeout of 0 has the site's too.
    has_others = not all(own.get(name) for name in possible)
    return (*names, ALLOWED) if has_others and own.get(ALLOWED, 0) < seconds else names
