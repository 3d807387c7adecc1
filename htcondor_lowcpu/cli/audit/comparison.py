"""How HTCondor's figures, the audit's and the monitor's agree over many jobs."""

from __future__ import annotations

from ... import text
from .findings import Job, possible
from .listing import hours

_AGREEMENT_SHARE, _AGREEMENT_SECONDS = 0.1, 60


class Comparison:
    def __init__(self) -> None:
        self._found = self._whole = self._apart = 0
        self._reported = self._believed = self._measured = 0.0

    def add(self, job: Job) -> float:
        """How far the monitor is from the figure to believe, if that is worth a mention."""
        seen, believed, reported = job.measured, job.cpu_seconds, job.reported_cpu_seconds
        self._found += 1
        if not seen or not seen.complete or seen.cpu_seconds is None or believed is None:
            return 0.0
        sound = reported is not None and possible(reported, None)
        self._whole += 1
        self._reported += (reported or 0) if sound else believed
        self._believed += believed
        self._measured += seen.cpu_seconds
        gap = abs(seen.cpu_seconds - believed)
        apart = gap > max(_AGREEMENT_SECONDS, _AGREEMENT_SHARE * believed)
        self._apart += apart
        return gap if apart else 0.0

    def sentences(self, jobs: int) -> str:
        words = f"The monitor has records of {self._found:,} of {text.count(jobs, 'job')}."
        if self._whole:
            words += (
                f" For the {self._whole:,} that can be compared in full, HTCondor reports "
                f"{hours(self._reported)} core-hours, the audit believes {hours(self._believed)}, "
                f"and the monitor measured {hours(self._measured)}. "
                f"The last two disagree on {text.count(self._apart, 'job')}."
            )
        return words
