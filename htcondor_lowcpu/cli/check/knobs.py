"""Our knobs: values that are unusable or undo each other, and names that nothing reads."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterator

from ... import text
from ...condor import ads, rules, site_rule
from ...condor.config import Config
from ...condor.settings import KNOBS, Settings
from ...condor.wiring import wiring
from ...core.kinds.gpu import GPU
from .finding import ERROR, FINE, WARNING, Finding

_PUBLIC = (*KNOBS, "LOWCPU_CHAIN_PREPARE_JOB")
_SLIP = 0.88  # Names that are this much alike differ by a slip of the fingers.


def values(site: Settings) -> Iterator[Finding]:
    for problem in site.problems:
        yield Finding(ERROR, "knobs", f"{problem}, so no job will be held.", "Correct it.")
    if not site.problems:
        default = site_rule.default(site)
        yield Finding(FINE, "knobs", f"LOWCPU_ENFORCE is {site.enforce}; the default is {default}.")
        if site.enforce_if.lower() != "true":
            message = f"LOWCPU_ENFORCE_IF keeps the default to jobs with {site.enforce_if}."
            yield Finding(FINE, "knobs", message)
    for sentence in site.misspelt():
        yield Finding(WARNING, "knobs", f"{sentence}.")
    if site.outage_closes and not site.outage_grace:
        message = "LOWCPU_OUTAGE_CLOSES does nothing, as LOWCPU_OUTAGE_GRACE = 0 turns outages off."
        yield Finding(WARNING, "knobs", message)
    if (site.max_timeout or site.min_limit) and site.enforce == "requested":
        message = "LOWCPU_MAX_TIMEOUT and LOWCPU_MIN_LIMIT apply only under LOWCPU_ENFORCE = all."
        yield Finding(WARNING, "knobs", message)
    if _exempts_all_gpu_jobs(site):
        message = "LOWCPU_DEFAULT_GPU_TIMEOUT holds no job, as LOWCPU_EXEMPT covers all GPU jobs."
        fix = "Use $(LOWCPU_IS_GPU_JOB) there, which exempts them from the CPU rule alone."
        yield Finding(WARNING, "knobs", message, fix)
    for knob, path in (("LOWCPU_LOG", site.log), ("LOWCPU_HISTORY", site.history)):
        if path and not os.path.isdir(os.path.dirname(path)):
            message = f"{knob} is {path}, whose directory does not exist."
            level = ERROR if knob == "LOWCPU_HISTORY" else WARNING
            yield Finding(level, "knobs", message, "Create it, for user condor to write in.")


def _exempts_all_gpu_jobs(site: Settings) -> bool:
    """From a GPU default that the site has set, and only for having asked for a GPU."""
    if not (site.default_gpu_timeout or GPU.timeout.default in site.expressions):
        return False
    without_gpu, *with_gpus = (
        rules.is_exempt(GPU, ads.bindings().ClassAd({"RequestGPUs": gpus}), site)
        for gpus in (0, 1, 8)
    )
    return all(with_gpus) and not without_gpu


def spelling(config: Config) -> Iterator[Finding]:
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
