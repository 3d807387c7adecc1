"""The CPU use of a service on the node, while a run waits for an answer from it."""

from __future__ import annotations

from .sample import Service
from .window import Window


class ServiceUse:
    def __init__(self) -> None:
        self._recent = Window(1)
        self._name, self._limit = "", 0.0

    def configure(self, limit: float, recent_seconds: float) -> None:
        self._limit, self._recent.span = limit, recent_seconds

    def add(self, seconds: float, service: Service | None) -> float:
        """Gives the CPU seconds that count as the job's work."""
        if service is None:
            self._name = ""
            return 0.0
        if not self._name:  # It has only just been found, so this sample does not cover it.
            self._recent.clear()
            seconds = 0.0
        if service.cpu or not self._name:
            self._name = service.name
        self._recent.add(seconds, service.cpu, service.cpu)
        return service.cpu

    def take_back(self, seconds: float) -> None:
        self._recent.take_back(seconds)

    @property
    def _is_busy(self) -> bool | None:
        """None until a new service has been measured."""
        rates = self._recent.rates()
        return rates and 100 * rates.used >= self._limit

    @property
    def is_known(self) -> bool:
        return not self._name or self._is_busy is not None

    @property
    def busy_name(self) -> str:
        return self._name if self._name and self._is_busy else ""

    @property
    def idle_name(self) -> str:
        return self._name if self._is_busy is False else ""
