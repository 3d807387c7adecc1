"""The one way to read a knob: HTCondor's configuration, as a given daemon sees it."""

from __future__ import annotations

import os
from typing import Any, NamedTuple


class ToolError(Exception):
    """An HTCondor tool is missing, failed or did not answer."""


class Config(NamedTuple):
    subsystem: str = "STARTD"
    local_name: str = ""
    bin_directory: str = ""  # Empty means the PATH.
    # For hooks, which run in a child and with the job's PATH. The bindings need no tool, but they
    # end their process on a syntax error, and know neither local names nor where a knob was set.
    in_process: bool = False
    patience: float = 20  # Seconds, for each knob.
    address: str = ""  # Of the daemon, for when it writes no address file.
    ids: tuple[int, ...] = ()  # The user, group and further groups to run tools as. Needs root.

    @property
    def as_user(self) -> dict[str, Any]:
        """The arguments that make subprocess.run use `ids`."""
        ids = self.ids
        return {"user": ids[0], "group": ids[1], "extra_groups": ids[1:]} if ids else {}

    def run(self, tool: str, *arguments: str, seconds: float = 20) -> str:
        import subprocess  # Hooks run no tool, and every job would wait for this import.

        try:
            done: subprocess.CompletedProcess[bytes] = subprocess.run(
                [os.path.join(self.bin_directory, tool), *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds,
                **self.as_user,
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
        if self.in_process:
            from . import ads  # A hook must outlive bindings that cannot be loaded.

            knobs = ads.htcondor().param
            value = knobs.get(f"{self.subsystem}.{knob}", knobs.get(knob))
            return None if value is None else str(value)
        local = ("-local-name", self.local_name) if self.local_name else ()
        try:
            arguments = ("-subsystem", self.subsystem, *local, *options, knob)
            return self.run("condor_config_val", *arguments, seconds=self.patience).strip() or None
        except ToolError as problem:
            if "Not defined" in str(problem):
                return None
            raise
