"""condor_lowcpu config: the wiring for wherever this copy is installed."""

from __future__ import annotations

import argparse
import json
import os
import sys
from pathlib import Path

from ... import __version__
from ...condor.wiring import EXECUTABLES, wiring
from ..check.hooks import objection
from ..errors import OK, CommandError

# HTCondor would expand a dollar sign, and a quote would end the monitor's quoted arguments.
_UNSAFE = "$'\""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Save the output where HTCondor reads it after all other policy, such as zz-lowcpu.conf "
        "in LOCAL_CONFIG_DIR, and run condor_reconfig. The RPM and the deb install it themselves."
    )


def run(options: argparse.Namespace) -> int:
    installed = {macro: _usable(path) for macro, path in _executables().items()}
    config = wiring(lambda executable: installed[executable.macro])
    if options.json:
        print(json.dumps({"version": __version__, "executables": installed, "config": config}))
    else:
        sys.stdout.buffer.write(os.fsencode(config))
    return OK


def _executables() -> dict[str, Path]:
    """pip puts them beside this command; a checkout or a package has them beside the library."""
    scripts, home = Path(sys.argv[0]).resolve().parent, Path(__file__).resolve().parents[3]
    if (home / "hooks").is_dir() and not any((scripts / e.script).exists() for e in EXECUTABLES):
        return {e.macro: home / e.path for e in EXECUTABLES}
    return {e.macro: scripts / e.script for e in EXECUTABLES}


def _usable(path: Path) -> str:
    """The starter fails every job if it rejects its hook, so apply its tests now."""
    if not os.access(path, os.X_OK):
        raise CommandError(f"{path} is missing or not executable: install the package again")
    if found := objection(str(path)):
        fault, fix = found
        raise CommandError(f"HTCondor would refuse {path}, which {fault}. Fix: {fix}")
    if any(character in _UNSAFE or not character.isprintable() for character in str(path)):
        raise CommandError(
            f"HTCondor's configuration cannot name {path}: install under a path without "
            "dollar signs, quotes or unprintable characters"
        )
    return str(path)
