"""The kinds of rule. Each has a module here, with its names, its wording and its tracker."""

from __future__ import annotations

from .cpu import CPU
from .gpu import GpuTracker
from .kind import Kind
from .output import OutputTracker

# Every job is measured by the CPU rule. These track the rules that a job can have besides.
FURTHER_TRACKERS = (OutputTracker, GpuTracker)
KINDS = (CPU, *(tracker.kind for tracker in FURTHER_TRACKERS))
_BY_CAUSE = {kind.cause: kind for kind in KINDS}


def kind_of(cause: str | None) -> Kind:
    """The rule that a LowCPUCause is about. All causes but one for each further rule are CPU's."""
    return _BY_CAUSE.get(cause or "", CPU)
