"""A job's exact traffic, from a counter that the helper has attached to its cgroup."""

from __future__ import annotations

import mmap
import os
import struct

from ..core.sample import Traffic
from .helper_socket import COUNTER_BYTES, LOOPED, RECEIVED, SENT

_TOTAL = struct.Struct("=Q")


class Counter:
    """Reading it needs no rights. It stays attached until this closes, or the process ends."""

    def __init__(self, descriptors: list[int]) -> None:
        """It takes over the descriptors: the counter's, and then those of its links."""
        totals, *self._links = descriptors
        self._counted = 0
        try:
            self._totals = mmap.mmap(totals, COUNTER_BYTES, prot=mmap.PROT_READ)
        except (OSError, ValueError):
            self._detach()
            raise
        finally:
            os.close(totals)

    def take(self, now: float, ran: bool) -> Traffic:
        """Since the last call."""
        # In this order, a packet that the job sends itself just now is not taken for traffic.
        sent, looped, received = [
            _TOTAL.unpack_from(self._totals, place)[0] for place in (SENT, LOOPED, RECEIVED)
        ]
        before, self._counted = self._counted, max(self._counted, max(0, sent - looped) + received)
        return Traffic(self._counted - before, exact=True)

    def close(self) -> None:
        self._totals.close()
        self._detach()

    def _detach(self) -> None:
        while self._links:
            os.close(self._links.pop())
