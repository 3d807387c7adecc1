"""HTCondor's configuration as a given daemon sees it, read with condor_config_val.

The bindings would be quicker, but they end their process on a syntax error in the configuration,
and they cannot take on a daemon's local name.
"""

from __future__ import annotations

import os
import subprocess
from typing import NamedTuple


class ToolError(Exception):
    """An HTCondor tool is missing, failed or did not answer."""


class Config(NamedTuple):
    subsystem: str = "STARTD"
    local_name: str = ""
    bin_directory: str = ""  # Empty means the PATH.

    def run(self, tool: str, *arguments: str, seconds: float = 20) -> str:
        try:
            done = subprocess.run(
                [os.path.join(self.bin_directory, tool), *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise ToolError(f"{tool} had no answer in {seconds:g} s") from None
        except OSError as problem:
            raise ToolError(f"cannot run {tool}: {problem.strerror}") from None
        if done.returncode:
            said = " ".join((done.stderr or done.stdout).decode(errors="replace").split())
            raise ToolError(f"{tool} failed: {said[:300]}")
        return done.stdout.decode(errors="replace")

    def get(self, knob: str, *options: str) -> str | None:
        local = ("-local-name", self.local_name) if self.local_name else ()
        try:
            arguments = ("-subsystem", self.subsystem, *local, *options, knob)
            return self.run("condor_config_val", *arguments).strip() or None
        except ToolError as problem:
            if "Not defined" in str(problem):
                return None
            raise
