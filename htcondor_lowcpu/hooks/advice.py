"""What a hook should add to a job. Run this isolated: a broken configuration ends the process."""

from __future__ import annotations

from .. import text
from ..condor import ads, rules, settings
from ..condor.config import Config
from ..core.rule import JOB, UNUSABLE


def _load(job_text: bytes, subsystem: str) -> tuple[ads.Ad, settings.Settings]:
    job = ads.parse_long_form(job_text)
    return job, settings.load(Config(subsystem, in_process=True).get)


def _lines(defaults: dict[str, float]) -> list[str]:
    return [f"{name} = {value:.15g}" for name, value in defaults.items()]


def chained_hook() -> str:
    return Config("STARTER", in_process=True).get("LOWCPU_CHAIN_PREPARE_JOB") or ""


def for_starter(job_text: bytes) -> list[str]:
    job, site = _load(job_text, "STARTD")  # Its knobs are the ones that will be enforced.
    lines, found = _lines(rules.missing_defaults(job, site)), rules.rule_for(job, site)
    if found.waiver == UNUSABLE:
        message = f"{found.problem}, so this job will not be held for low CPU use."
    elif found.enforced and (found.origin != JOB or found.narrowed):
        bound = (
            f"this site allows {text.duration(found.longest)}" if found.longest else "0 opts out"
        )
        change = f"To change that, set +LowCPUTimeout in the submit file; {bound}"
        message = (
            f"This job will be held if it uses under {found.limit:g}% of a core for "
            f"{text.duration(found.timeout)} ({found.whose}). {found.narrowed or change}."
        )
    else:
        return lines
    return [*lines, f'HookStatusMessage = "{text.inert(message)}"']


def for_router(job_text: bytes) -> list[str]:
    job, site = _load(job_text, "JOB_ROUTER")
    defaults = rules.missing_defaults(job, site)
    if not defaults:
        return []
    names = [
        name for name in (rules.TIMEOUT, rules.LIMIT) if name in {*defaults, *rules.injected(job)}
    ]
    return [*_lines(defaults), f'{rules.DEFAULTED} = "{",".join(names)}"']
