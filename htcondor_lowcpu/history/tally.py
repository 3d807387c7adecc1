"""What is added up over a run for its history record."""

from __future__ import annotations

from typing import Any

from .ladder import Ladder

FORMAT_VERSION = 1


class Tally:
    def __init__(self) -> None:
        self.cpu_seconds = 0.0
        self.state_seconds: dict[str, float] = {}
        self.ladder = Ladder()
        self.stall_window_seconds = 0.0  # The idle windows that led up to each stall.
        self.would_hold = False
        self.verdict_stands = False  # Whether it was Stalled and enforced when it last ran.
        self.processes: list[dict[str, Any]] = []
