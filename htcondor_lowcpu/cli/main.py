"""condor_lowcpu: choose the subcommand, and turn its failures into messages."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import signal
import sys
from types import ModuleType

from .. import __version__
from . import terminal
from .errors import UNABLE, CommandError

# Each has a module with `add_arguments(parser)` and `run(options) -> int`.
SUBCOMMANDS = {
    "status": "list running jobs with their recent CPU use, worst first",
    "explain": "say what jobs are doing, and what their owner can do",
    "allow": "give jobs more time, whether they are queued, running or held for a stall",
    "notify": "mail owners about jobs that are on course for a hold, or were held",
    "check": "check that this node, or with -pool every node, is set up right",
    "report": "show unused cores, stalls, and what other rules would have held",
    "try": "run a local command under the rule, without HTCondor",
    "audit": "say which of HTCondor's CPU figures can be trusted",
    "config": "print the HTCondor configuration for this installation",
}


def module_of(subcommand: str) -> ModuleType:
    """The `main` of the folder that has its name."""
    folder = "trial" if subcommand == "try" else subcommand  # `try` is a keyword.
    return importlib.import_module(f"{__package__}.{folder}.main")


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="condor_lowcpu",
        description="See what HTCondor jobs do with their CPUs.",
        allow_abbrev=False,
    )
    if arguments[0].startswith("-") and SUBCOMMANDS.keys() & arguments:
        raise CommandError("the subcommand comes first, as in: condor_lowcpu status -pool HOST")
    parser.add_argument("-version", "--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(metavar="SUBCOMMAND", required=True)
    for name, purpose in SUBCOMMANDS.items():
        subparser = subparsers.add_parser(name, help=purpose, description=purpose)
        if arguments[:1] == [name]:  # Only the chosen one pays for its imports.
            module = module_of(name)
            subparser.add_argument("--json", "-json", action="store_true", help="print JSON")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    for each in (parser, *subparsers.choices.values()):
        each.add_argument("-help", action="help", help=argparse.SUPPRESS)
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    if sys.stderr is None:  # It is closed, which must not cost the results.
        sys.stderr = open(os.devnull, "w", errors="replace")  # noqa: SIM115
    try:
        words = (sys.argv[1:] if arguments is None else arguments) or ["help"]
        options = _parse([*words[1:2], "--help"] if words[0] == "help" else words)
        if sys.stdout is None:
            raise CommandError("standard output is closed; to discard it, add >/dev/null")
        status: int = options.run(options)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        return 141
    except KeyboardInterrupt:  # A shell stops its loop only for a command that dies of the signal.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        _drain()
        signal.raise_signal(signal.SIGINT)
        return 130
    except CommandError as problem:
        return _fail(str(problem), problem.status)
    except ModuleNotFoundError as problem:
        needed = "psutil" if problem.name == "psutil" else "HTCondor's Python bindings"
        return _fail(f"{problem}: install {needed} for {sys.executable}", UNABLE)
    except OSError as problem:
        return _fail(str(problem), UNABLE)
    finally:
        _drain()


def _drain() -> None:
    """Discard output that cannot be written. Python would retry at exit, and change the status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _fail(message: str, status: int) -> int:
    terminal.warn(message)
    return status
