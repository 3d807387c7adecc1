"""Whether this node's GPUs have figures."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator

from ... import text
from ...condor import gpus
from ...condor.config import Config, ToolError
from ...condor.startd import Startd
from .finding import FINE, WARNING, Finding

_FIXES = {
    gpus.UNMONITORED: "Add `use feature : GPUs`, and restart the startd. It measures NVIDIA only.",
    gpus.STALE: "Check the driver with nvidia-smi, and restart the startd.",
}
_NO_FIX = "Jobs on them are never held for an idle GPU, or for low CPU use."


def findings(config: Config) -> Iterator[Finding]:
    by_problem = defaultdict(list)
    with contextlib.suppress(ToolError):  # The monitor's own check reports that.
        node = Startd(config).gpus()
        for device in sorted(node.devices):
            by_problem[node.of_devices([device]).problem].append(text.inert(device))
    for problem, devices in by_problem.items():
        named = text.some(devices, 8)
        if problem:
            message = f"A job on {named} cannot be judged: {problem}."
            yield Finding(WARNING, "gpus", message, _FIXES.get(problem, _NO_FIX))
        else:
            yield Finding(FINE, "gpus", f"HTCondor's GPU monitor reports on {named}.")
