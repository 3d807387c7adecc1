"""Knobs that look like ours, but that nothing reads."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator

from ... import text
from ...condor.config import Config
from ...condor.settings import KNOBS
from ...condor.wiring import wiring
from .finding import ERROR, WARNING, Finding

_PUBLIC = (*KNOBS, "LOWCPU_CHAIN_PREPARE_JOB")
_SLIP = 0.88  # Names that are this much alike differ by a slip of the fingers.


def findings(config: Config) -> Iterator[Finding]:
    """A site may have macros of its own with our prefix, but then another value uses them."""
    dump = config.run("condor_config_val", "-subsystem", config.subsystem, "-dump").upper()
    used, given = {*_PUBLIC, *re.findall(r"\w+", wiring(str).upper())}, set()
    for line in re.findall(r"(?m)^[^#\n].*", dump):
        assignment = re.match(r"(?:[\w-]+\.)*(\w+) @?=", line)
        name = assignment[1] if assignment else ""
        given.add(name)
        used |= set(re.findall(r"\w+", line)) - {name}
    for name in sorted(given - used):
        slips = difflib.get_close_matches(name, _PUBLIC, 1, _SLIP)
        if slips or name.replace("_", "").startswith("LOWCPU"):
            default = name.replace("LOWCPU_", "LOWCPU_DEFAULT_")  # The word most often left out.
            meant = default if default in _PUBLIC else name
            (nearest,) = difflib.get_close_matches(meant, _PUBLIC, 1, 0)
            message = f"{text.inert(name, 60)} is set, but there is no such knob."
            yield Finding(ERROR if slips else WARNING, "knobs", message, f"Is {nearest} meant?")
