"""What a hook should add to a job. Run this isolated: a broken configuration ends the process."""

from __future__ import annotations

from .. import text
from ..condor import ads, rules, settings
from ..condor.config import Config
from ..core.kinds import KINDS
from ..core.kinds.kind import Kind
from ..core.rule import JOB, UNUSABLE, Rule


def _load(job_text: bytes, subsystem: str) -> tuple[ads.Ad, settings.Settings]:
    job = ads.parse_long_form(job_text)
    return job, settings.load(Config(subsystem, in_process=True).get)


def _lines(defaults: dict[str, float]) -> list[str]:
    return [f"{name} = {value:.15g}" for name, value in defaults.items()]


def chained_hook() -> str:
    return Config("STARTER", in_process=True).get("LOWCPU_CHAIN_PREPARE_JOB") or ""


def for_starter(job_text: bytes) -> list[str]:
    job, site = _load(job_text, "STARTD")  # Its knobs are the ones that will be enforced.
    lines, found = _lines(rules.missing_defaults(job, site)), rules.rules_for(job, site)
    notices = [_notice(kind, found[kind.name]) for kind in KINDS if kind.name in found]
    message = " ".join(filter(None, notices))
    return [*lines, f'HookStatusMessage = "{text.inert(message, 800)}"'] if message else lines


def _notice(kind: Kind, rule: Rule) -> str:
    """Of a rule that the job's owner may not expect."""
    if rule.waiver == UNUSABLE:
        return f"{rule.problem}, so this job will not be held for {kind.words.fault}."
    if not rule.enforced or (rule.origin == JOB and not rule.narrowed):
        return ""
    bound = f"this site allows {text.duration(rule.longest)}" if rule.longest else "0 opts out"
    change = f"To change that, set +{kind.timeout.attribute} in the submit file; {bound}"
    terms = kind.terms(rule.timeout, rule.limit)
    return f"This job will be held if {terms} ({rule.whose}). {rule.narrowed or change}."


def for_router(job_text: bytes) -> list[str]:
    job, site = _load(job_text, "JOB_ROUTER")
    defaults = rules.missing_defaults(job, site)
    if not defaults:
        return []
    names = [name for name in rules.HAVE_DEFAULTS if name in {*defaults, *rules.injected(job)}]
    return [*_lines(defaults), f'{rules.DEFAULTED} = "{",".join(names)}"']
