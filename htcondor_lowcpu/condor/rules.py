"""The one place that turns a job's ad and the site's settings into the job's rule."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from .. import quantities, text
from ..core import allowance
from ..core.job_attributes import (
    ALLOWED,
    GPU_LIMIT,
    GPU_TIMEOUT,
    IO_LIMIT,
    LIMIT,
    OUTPUT_TIMEOUT,
    TIMEOUT,
)
from ..core.rule import (
    ACCESS_POINT,
    BOUND,
    EXEMPT,
    JOB,
    MIN_SAMPLES,
    NO_DEFAULT,
    OPTED_OUT,
    SITE,
    UNUSABLE,
    Rule,
    output_rule,
)
from . import ads
from .settings import Settings

DEFAULTED = "LowCPUDefaulted"
_CPU_NAMES, _GPU_NAMES = (TIMEOUT, LIMIT), (GPU_TIMEOUT, GPU_LIMIT)
HAVE_DEFAULTS = (*_CPU_NAMES, *_GPU_NAMES)

_PARSERS: dict[str, Callable[[object], float]] = {
    TIMEOUT: quantities.seconds,
    LIMIT: quantities.percent,
    IO_LIMIT: quantities.io_limit,
    OUTPUT_TIMEOUT: quantities.seconds,
    GPU_TIMEOUT: quantities.seconds,
    GPU_LIMIT: quantities.gpu_percent,
    ALLOWED: quantities.seconds,
}
ATTRIBUTES = (*_PARSERS, DEFAULTED, "RequestGPUs")


def rule_for(job: ads.Ad, settings: Settings) -> Rule:
    given, problem = _given(job, (*_CPU_NAMES, IO_LIMIT, OUTPUT_TIMEOUT))
    site = settings.for_job(job)
    # Neither of these two turns the CPU rule on. The output timeout is a separate rule.
    site = site._replace(default_io_limit=given.pop(IO_LIMIT, site.default_io_limit))
    silence = given.pop(OUTPUT_TIMEOUT, 0)
    rule = _settled(job, site, _CPU_NAMES, given, problem)
    measured = fallback(site, rule.timeout, rule.limit)
    rule = rule._replace(
        timeout=measured.timeout,
        limit=measured.limit,
        io_limit=measured.io_limit,
        problem=rule.problem if rule.waiver == UNUSABLE or silence else "",
        output=output_rule(
            silence and max(silence, MIN_SAMPLES * site.sample_interval),
            enforced=site.enforce != "none" and not rule.problem,
            problem=rule.problem,
        ),
        gpu=_gpu_rule(job, site.for_gpus()),
    )
    return allowance.extended(rule, _given(job, [ALLOWED])[0].get(ALLOWED, 0))


def _gpu_rule(job: ads.Ad, site: Settings) -> Rule | None:
    """None for a job that has asked for neither a GPU nor the rule."""
    given, problem = _given(job, _GPU_NAMES)
    if not _requests_a_gpu(job):
        if not (given or problem):
            return None
        site = site._replace(default_timeout=0)
    # A bound narrows a timeout that somebody has asked for. It turns no rule on.
    if not site.default_timeout and (problem or 0 in given.values() or GPU_TIMEOUT not in given):
        site = site._replace(max_timeout=0)
    rule = _settled(job, site, _GPU_NAMES, given, problem)
    timeout = 0 if rule.waiver else max(rule.timeout, MIN_SAMPLES * site.sample_interval)
    return rule._replace(timeout=timeout, limit=rule.limit or Settings().default_gpu_limit)


def _requests_a_gpu(job: ads.Ad) -> bool:
    return (ads.number(job, "RequestGPUs") or 0) > 0


def _given(job: ads.Ad, names: Sequence[str]) -> tuple[dict[str, float], str]:
    """The usable values of these attributes, and what is wrong with any others."""
    given, problems = {}, []
    for name in names:
        value = ads.value(job, name)
        try:
            if value is not None:
                given[name] = _PARSERS[name](value)
        except ValueError as problem:
            problems.append(f"{name} = {text.inert(ads.source(job, name), 40)} {problem}")
    return given, "; ".join(problems)


def _settled(
    job: ads.Ad, site: Settings, names: tuple[str, str], given: dict[str, float], problem: str
) -> Rule:
    """What wins among the job's timeout and limit, which have these names, and the site's."""
    (timeout_name, limit_name), added = names, injected(job)
    asked = bool(given.keys() - added)
    origin = JOB if asked else ACCESS_POINT if given else SITE
    limit_origin = SITE if limit_name not in given else ACCESS_POINT if limit_name in added else JOB
    has_bounds = site.enforce == "all" and bool(site.max_timeout or site.min_limit)
    exempt, chosen = (has_bounds or not asked) and is_exempt(job, site), is_chosen(job, site)

    narrowed, longest = "", 0.0
    if has_bounds and chosen and not exempt:
        own_limit, longest = given.get(limit_name), site.max_timeout or quantities.MAX_SECONDS
        given, narrowed = _bounded(names, given, problem, added, site)
        problem = ""
        if given.get(limit_name) != own_limit:
            limit_origin = BOUND if limit_name in given else SITE
    timeout = given.get(timeout_name, site.default_timeout)
    limit = given.get(limit_name, site.default_limit)

    if 0 in given.values():
        waiver = OPTED_OUT
    elif problem:
        waiver = UNUSABLE
    elif exempt and not asked:
        waiver = EXEMPT
    else:
        waiver = "" if timeout and limit else NO_DEFAULT
    wanted = site.enforce == "all" or (site.enforce == "requested" and bool(given))
    return Rule(
        timeout,
        limit,
        origin,
        enforced=wanted and (asked or chosen) and not waiver,
        waiver=waiver,
        problem=problem,
        limit_origin="" if limit_origin == origin else limit_origin,
        longest=longest,
        narrowed=narrowed,
    )


def _bounded(
    names: tuple[str, str], given: dict[str, float], problem: str, added: set[str], site: Settings
) -> tuple[dict[str, float], str]:
    """A job's timeout and limit within the site's bounds, and a sentence on what has changed."""
    timeout = names[0]
    bounds = dict(zip(names, (site.max_timeout, site.min_limit)))
    defaults = dict(zip(names, (site.default_timeout, site.default_limit)))
    if problem or 0 in given.values():
        # Where the site sets no bound, the default applies, unless the job's own value is milder.
        mildest = {
            name: value
            for name, value in given.items()
            if value and (value > defaults[name] if name == timeout else value < defaults[name])
        }
        mildest.update({name: bound for name, bound in bounds.items() if bound})
        why = problem or "Jobs cannot opt out here"
        return mildest, f"{why}, so the site narrowed it to its mildest rule"
    within, changes = dict(given), []
    for name, value in given.items():
        outside = value > bounds[name] if name == timeout else value < bounds[name]
        is_default = name in added and value == defaults[name]  # As an access point copied it in.
        if bounds[name] and outside and not is_default:
            show = text.duration if name == timeout else "{:g}%".format
            within[name] = bounds[name]
            changes.append(f"{name} from {show(value)} to {show(bounds[name])}")
    return within, f"The site narrowed {' and '.join(changes)}" if changes else ""


def fallback(settings: Settings, timeout: float = 0, limit: float = 0) -> Rule:
    """A rule to measure by that holds nothing. The defaults stand in for any 0."""
    timeout = timeout or settings.default_timeout or Settings().default_timeout
    limit = limit or settings.default_limit or Settings().default_limit
    io_limit = settings.default_io_limit if limit <= 100 else 0  # A download needs no second core.
    return Rule(max(timeout, MIN_SAMPLES * settings.sample_interval), limit, io_limit=io_limit)


def injected(job: ads.Ad) -> set[str]:
    """The attributes that an access point added as defaults."""
    named = re.findall(r"\w+", ads.string(job, DEFAULTED)[:200].lower())
    return {name for name in HAVE_DEFAULTS if name.lower() in named}


def is_exempt(job: ads.Ad, settings: Settings) -> bool:
    """An error counts as a match: a job that cannot be shown to be bound is not."""
    return ads.evaluate(settings.exempt, job) not in (None, False)


def is_chosen(job: ads.Ad, settings: Settings) -> bool:
    """Whether the site enforces its defaults and bounds on this job yet."""
    return ads.evaluate(settings.enforce_if, job) is True


def missing_defaults(job: ads.Ad, settings: Settings) -> dict[str, float]:
    """The attributes that a hook should add to this job."""
    site = settings.for_job(job)
    missing = _missing(job, site, _CPU_NAMES)
    if _requests_a_gpu(job):
        missing.update(_missing(job, site.for_gpus(), _GPU_NAMES))
    return missing


def _missing(job: ads.Ad, site: Settings, names: tuple[str, str]) -> dict[str, float]:
    defaults = dict(zip(names, (site.default_timeout, site.default_limit)))
    if site.problems or 0 in defaults.values() or is_exempt(job, site) or not is_chosen(job, site):
        return {}
    return {
        name: default for name, default in defaults.items() if ads.source(job, name) == "undefined"
    }
