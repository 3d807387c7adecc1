"""What became of each job, in words. Pure."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ... import text
from ...condor.figures import Figures
from ...core.allowance import ALLOWED
from ...core.kinds.cpu import CPU

QUEUED, RELEASED, RUNNING, LEFT, FAILED = "queued", "released", "running", "left", "failed"
_MOST_NAMES = 8


class Result(NamedTuple):
    """These names are also fields of the JSON output."""

    outcome: str
    message: str
    narrowed_to: float | None = None  # The site's bound, if that is under what was asked for.


STILL_ALIVE = Result(
    FAILED,
    "not released, as the run that was held has not ended yet, and two runs would write the same "
    "files. Run this command again later.",
)


def edited(names: tuple[str, ...], seconds: float) -> str:
    if not names:
        return "no timeout in the queue needed raising"
    if ALLOWED in names:
        return f"any timeout raised to at least {text.duration(seconds)}"
    return f"{' and '.join(names)} set to {text.duration(seconds)}"


def not_running(outcome: str, names: tuple[str, ...], seconds: float, longest: float) -> Result:
    """`longest` is the site's bound as far as it is known here, or 0."""
    message = f"{edited(names, seconds)}{', and released' if outcome == RELEASED else ''}."
    if 0 < longest < seconds:
        bound = f" The site narrows the timeout to {text.duration(longest)}."
        return Result(outcome, message + bound, longest)
    return Result(outcome, message)


def confirmed(slot: Figures, names: tuple[str, ...], seconds: float) -> Result:
    timeout = min(slot.enforced_timeouts, default=slot.rule(CPU).timeout or seconds)
    now = f"running, and the node confirms a timeout of {text.duration(timeout)}."
    bound = f" The site narrowed it from {text.duration(seconds)}." if timeout < seconds else ""
    later = f" For later runs: {edited(names, seconds)}." if names else ""
    return Result(RUNNING, now + bound + later, timeout if bound else None)


def safe(names: tuple[str, ...], seconds: float) -> Result:
    later = f" For later runs: {edited(names, seconds)}." if names else ""
    return Result(RUNNING, f"running, and no rule can hold this run.{later}")


def unreached(why: str, names: tuple[str, ...], seconds: float) -> Result:
    later = f" For later runs: {edited(names, seconds)}." if names else ""
    return Result(FAILED, f"this run keeps its old timeout, because {why}.{later}")


def lines(results: dict[str, Result]) -> list[str]:
    """One for all the jobs that fared alike."""
    alike = defaultdict(list)
    for job, result in results.items():
        alike[result.message].append(job)
    return [
        f"{'Job' if len(jobs) == 1 else 'Jobs'} {text.some(jobs, _MOST_NAMES)}: {message}"
        for message, jobs in alike.items()
    ]
