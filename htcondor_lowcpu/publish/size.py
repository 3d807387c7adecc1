"""What a large node is. docs/performance.md says how the monitor treats one, and why."""

from __future__ import annotations

LARGEST_SMALL_NODE = 100


class NodeSize:
    """The most slots that a node has had. A startd keeps the ads of those that have gone."""

    def __init__(self) -> None:
        self.slots = 1

    def note(self, slots: int) -> None:
        self.slots = max(self.slots, slots)

    @property
    def is_large(self) -> bool:
        return self.slots > LARGEST_SMALL_NODE
