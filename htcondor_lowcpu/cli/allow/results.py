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


def running(answer: Figures | str | None, names: tuple[str, ...], seconds: float) -> Result:
    """`answer` is the slot that confirms, or what went wrong. None if the run is not at risk."""
    later = f" For later runs: {edited(names, seconds)}." if names else ""
    if answer is None:
        return Result(RUNNING, f"running, and no rule can hold this run.{later}")
    if isinstance(answer, str):
        return Result(FAILED, f"this run keeps its old timeout, because {answer}.{later}")
    timeout = min(answer.enforced_timeouts, default=answer.rule(CPU).timeout or seconds)
    now = f"running, and the node confirms a timeout of {text.duration(timeout)}."
    bound = f" The site narrowed it from {text.duration(seconds)}." if timeout < seconds else ""
    return Result(RUNNING, now + bound + later, timeout if bound else None)


def lines(results: dict[str, Result]) -> list[str]:
    """One for all the jobs that fared alike."""
    alike = defaultdict(list)
    for job, result in results.items():
        alike[result.message].append(job)
    return [
        f"{'Job' if len(jobs) == 1 else 'Jobs'} {text.some(jobs, _MOST_NAMES)}: {message}"
        for message, jobs in alike.items()
    ]
