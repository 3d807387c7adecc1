"""How a trial ended: as the fields of `try --json`, and in sentences."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from typing import Any

from ... import text
from ...condor.settings import Settings
from ...core.kinds.cpu import IO_LIMIT, LIMIT, TIMEOUT
from ...core.kinds.output import OUTPUT
from ...core.rule import MIN_SAMPLES
from ...core.states import IO, SHARED_IO, SLOW_FILES, STARVED, UNKNOWN
from ..sparkline import sparkline
from .advice import advise, io_limit, levels, output_timeout
from .command import Command
from .course import Course

Outcome = dict[str, Any]

_RATES = 60
_IO_CAUSES = (IO, SHARED_IO, SLOW_FILES)
_SPARED = {  # By the cause of an excuse, or by state.
    "waits": "it said that it waits on purpose",
    "local-service": "it waited for a busy service on this machine",
    IO: "it had lately moved data, over the network or in files",
    SHARED_IO: "this machine had network traffic that could not be traced, and may be its own",
    SLOW_FILES: "it had lately waited for a file system that is slow, but answers",
    STARVED: "it was short of CPU only because this machine is busy",
    UNKNOWN: "some of its work could not be counted",
}


def outcome(course: Course, command: Command, killed: bool) -> Outcome:
    status, hold, lowest = command.status, course.hold, course.lowest_percent
    finished = status == 0 and not (killed or command.interrupted)
    advice, excused = advise(course, finished), course.excused_seconds
    (resting, working), watched = levels(course), course.output_timeout
    return {
        "timeout": course.rule.timeout,
        "limit": course.rule.limit,
        "io_limit": course.rule.io_limit or None,
        "io_seconds": round(sum(excused.get(cause, 0) for cause in _IO_CAUSES), 2),
        "excused_seconds": {cause: round(time, 2) for cause, time in excused.items()},
        "suggested_io_limit": io_limit(course),
        "output_timeout": watched or None,
        "longest_silence_seconds": round(course.longest_silence, 2) if watched else None,
        "suggested_output_timeout": output_timeout(course),
        "resting_percent": None if resting is None else round(resting, 2),
        "working_percent": round(working, 2),
        "diagnosis": course.diagnosis and course.diagnosis.recorded(),
        "sample_interval": course.interval,
        "exit_status": None if status is None or status < 0 else status,
        "signal": -status if status and status < 0 else None,
        "killed": killed,
        "finished": finished,
        "left_running": len(command.alive()),
        "seconds": round(course.seconds, 2),
        "cpu_seconds": round(course.cpu_seconds, 2),
        "rates": [round(rate, 2) for rate in course.rates(_RATES)],
        "state_seconds": {state: round(time, 2) for state, time in course.state_seconds.items()},
        "lowest_window_percent": None if lowest is None else round(lowest, 3),
        "longest_lull_seconds": round(course.longest_lull, 2),
        "longest_quiet_seconds": round(course.longest_lull_under(course.rule.limit), 2),
        "would_hold": hold is not None,
        "held_at_seconds": round(hold.seconds, 2) if hold else None,
        "worked_again": course.worked_again,
        "processes": course.processes,
        "suggestion": advice._asdict() if advice else None,
    }


def lines(found: Outcome) -> Iterator[str]:
    """Those that begin with a space are not to be wrapped."""
    yield (
        f"The command {_ending(found)} after {text.duration(found['seconds'])}, "
        f"having used {found['cpu_seconds']:,.1f} s of CPU."
    )
    if len(found["rates"]) > 1:
        peak = text.percent(max(found["rates"]))
        yield f"  {sparkline(found['rates'], found['limit'], sys.stderr.encoding)}  peak {peak}"
    yield _verdict(found)
    spent = {**found["state_seconds"], **found["excused_seconds"]}
    for name, why in _SPARED.items():
        if spent.get(name, 0) >= 1:
            yield f"For {text.duration(spent[name])} {why}; that holds no job."
    if found["left_running"]:
        left = text.count(found["left_running"], "process", "processes")
        yield f"It left {left} running, which HTCondor would have ended."
    yield from _advice(found)
    if found["suggested_io_limit"]:
        yield "If its traffic is progress, this line lets it run, even if it polls for ever:"
        yield f"  +{IO_LIMIT} = {found['suggested_io_limit']}"
    if found["output_timeout"]:
        silence = f"Its longest silence was {text.duration(found['longest_silence_seconds'])}."
        if suggested := found["suggested_output_timeout"]:
            yield f"{silence} This line catches a hang however busy it keeps the CPU:"
            yield f"  +{OUTPUT.timeout.attribute} = {suggested}"
        else:
            yield f"{silence} If it did print in that time, make it flush its output."


def _ending(found: Outcome) -> str:
    if found["killed"]:
        return "was ended by --kill"
    if found["signal"]:
        return f"died of signal {found['signal']} ({signal.strsignal(found['signal'])})"
    return f"exited with status {found['exit_status']}"


def _verdict(found: Outcome) -> str:
    timeout, lowest = text.duration(found["timeout"]), found["lowest_window_percent"]
    if found["would_hold"]:
        sentence = f"It would have been HELD at {text.duration(found['held_at_seconds'])}."
        if found["worked_again"]:
            return f"{sentence} It worked again after that, so the hold would have been false."
        if found["finished"]:
            return f"{sentence} It then finished with success, so the hold would have been false."
        return sentence
    if lowest is None:
        return f"It would not have been held: it was never judged on a full {timeout}."
    return (
        f"It would not have been held. Its lowest mean over {timeout} was {text.percent(lowest)} "
        f"of a core, and the limit is {found['limit']:g}%."
    )


def _advice(found: Outcome) -> Iterator[str]:
    suggestion = found["suggestion"]
    if not suggestion:
        yield (
            "It failed or was stopped while under the limit, so no values can be called safe. "
            "If it waits on purpose, try it again and let it finish."
        )
        return
    lull, quiet = found["longest_lull_seconds"], found["longest_quiet_seconds"]
    ending = "For a run like this one, these lines in the submit file leave room to spare:"
    if suggestion["limit"] > found["limit"]:
        resting, working = (text.percent(found[f"{n}_percent"]) for n in ("resting", "working"))
        why = (
            f"It rests at {resting} of a core and works at {working} or more, so a limit of "
            f"{found['limit']:g}% may never catch it when it hangs."
        )
        ending = "These lines put the limit between the two, and allow a run like this one:"
    elif suggestion["limit"] != found["limit"]:
        lowest = text.percent(found["lowest_window_percent"])
        window = text.duration(found["timeout"])
        why = f"It is slow, but its mean over {window} never fell under {lowest}."
    elif quiet - lull >= 1 or lull < 1 <= quiet:
        why = (
            f"Its longest time under {found['limit']:g}% was {text.duration(quiet)}, of which "
            f"at most {text.duration(lull)} at a stretch counted towards a hold."
        )
    elif lull >= 1:
        why = f"Its longest time under {found['limit']:g}% was {text.duration(lull)}."
    else:
        why = (
            f"It was never under {found['limit']:g}% for as long as a second, so this trial cannot "
            "say what a hang of it looks like. If it polls or spins when stuck, only "
            f"{OUTPUT.timeout.attribute} will catch it"
        ) + ("." if found["output_timeout"] else "; --output-timeout tries that.")
        ending = "These lines catch a hang in which it stops altogether:"
    yield f"{why} {ending}"
    yield f"  +{TIMEOUT} = {suggestion['timeout']}"
    yield f"  +{LIMIT} = {suggestion['limit']:g}"
    tried_own = found["io_limit"] not in (None, Settings().default_io_limit)
    if tried_own and not found["suggested_io_limit"]:  # The lines above may rest on it.
        yield f"  +{IO_LIMIT} = {found['io_limit']:.0f}"
    shortest = MIN_SAMPLES * Settings().sample_interval
    if found["timeout"] < shortest:
        yield f"(A node raises a timeout under {text.duration(shortest)} to that, by default.)"
