"""condor_lowcpu try: run a local command under the rule, without HTCondor."""

from __future__ import annotations

import argparse
import contextlib
import errno
import functools
import json
import os
import shutil
import signal
import sys
from collections.abc import Callable

from ... import quantities
from ...condor.settings import Settings
from ...measure.procfs import Procfs
from ..errors import CommandError
from ..terminal import say
from . import outcome
from .command import Command, adopt_orphans
from .course import Course
from .display import LiveLine, wrapped
from .loop import follow
from .output import OutputWatch

KILLED, CANNOT_RUN, NOT_FOUND = 124, 126, 127  # As timeout(1) has them.
_MEANINGS = {
    "timeout": "as LowCPUTimeout: seconds, or a time such as 2h (default: 30m)",
    "limit": "as LowCPULimit: percent of one core (default: 1)",
    "io-limit": "as LowCPUIOLimit: bytes a second, a rate such as 1MB/s, or false (default: 1000)",
    "output-timeout": "as LowCPUOutputTimeout; also shows the command's longest silence",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, site = parser.add_argument, Settings()
    parser.usage = "%(prog)s [OPTION ...] -- COMMAND [ARGUMENT ...]"
    for name, parse, default, metavar in (
        ("timeout", quantities.seconds, site.default_timeout, "T"),
        ("limit", quantities.percent, site.default_limit, "L"),
        ("io-limit", quantities.io_limit, site.default_io_limit, "RATE"),
        ("output-timeout", quantities.seconds, 0, "T"),
    ):
        read, meaning = functools.partial(_positive, parse), _MEANINGS[name]
        add(f"--{name}", f"-{name}", type=read, default=default, metavar=metavar, help=meaning)
    add(
        *("--kill", "-kill"),
        action="store_true",
        help=f"end the command when it would be held, and exit with status {KILLED}",
    )
    add("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="what to run")


def run(options: argparse.Namespace) -> int:
    words = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not words or not words[0]:
        raise CommandError("name a command to try, as in: condor_lowcpu try -- ./simulate input")
    silence, output = options.output_timeout, 2 if options.json else 1
    proc, course = Procfs(), Course(options.timeout, options.limit, options.io_limit, silence)
    watch = OutputWatch(output) if silence else None
    command = _start(words, proc, *(watch.descriptors if watch else (output, 2)))
    if watch:
        watch.start()
    with contextlib.closing(LiveLine()) as live:
        follow(command, course, live, options.kill, watch)
    terminated = command.signal == signal.SIGTERM
    killed = command.status is None and not terminated
    if killed or terminated:
        command.end()
    if watch and not terminated:
        watch.finish()

    found = outcome.outcome(course, command, killed)
    if options.json:
        print(json.dumps({"command": words, **found}, indent=2))
    else:
        say("\n" + "".join(map(wrapped, outcome.lines(found))))
    if terminated or (command.signal and found["signal"] == command.signal):
        sys.stdout.flush()  # A shell stops its loop only for a child that died of the signal.
        signal.signal(command.signal, signal.SIG_DFL)
        os.kill(os.getpid(), command.signal)
    if options.kill and course.hold:
        return KILLED
    return 128 + found["signal"] if found["signal"] else int(found["exit_status"])


def _start(words: list[str], proc: Procfs, output: int, error: int) -> Command:
    if not os.path.exists(f"{proc.root}/self/task/{os.getpid()}/children"):
        raise CommandError("try needs Linux, with a /proc that lists a process's children")
    adopt_orphans()
    try:
        return Command(words, proc, output, error)
    except OSError as problem:
        name, cause, status = words[0], problem.strerror, CANNOT_RUN
        if problem.errno == errno.ENOEXEC:
            cause = "it is no program for this machine, or a script without a #! line"
        elif problem.errno == errno.ENOENT and shutil.which(name):
            cause = "its interpreter is missing; check its #! line, also for Windows line ends"
        elif problem.errno == errno.ENOENT:
            cause, status = "no such command", NOT_FOUND
            if os.path.isfile(name):
                cause += f"; for the file here, write ./{name}"
            elif " " in name:
                cause += "; for a line of shell, write sh -c 'LINE'"
        raise CommandError(f"cannot run {name}: {cause}", status) from None


def _positive(parse: Callable[[str], float], given: str) -> float:
    try:
        amount = parse(given)
    except ValueError as problem:
        raise argparse.ArgumentTypeError(f"{given!r} {problem}") from None
    if not amount and parse is not quantities.io_limit:
        raise argparse.ArgumentTypeError("0 opts a job out, which leaves nothing to try")
    return amount
