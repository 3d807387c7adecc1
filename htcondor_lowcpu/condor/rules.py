"""The one place that turns a job's ad and the site's settings into the job's rule."""

from __future__ import annotations

import re
from collections.abc import Callable

from .. import quantities, text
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
)
from . import ads
from .settings import Settings

TIMEOUT, LIMIT, DEFAULTED = "LowCPUTimeout", "LowCPULimit", "LowCPUDefaulted"
IO_LIMIT, OUTPUT_TIMEOUT = "LowCPUIOLimit", "LowCPUOutputTimeout"

_PARSERS: dict[str, Callable[[object], float]] = {
    TIMEOUT: quantities.seconds,
    LIMIT: quantities.percent,
    IO_LIMIT: quantities.io_limit,
    OUTPUT_TIMEOUT: quantities.seconds,
}
ATTRIBUTES = (*_PARSERS, DEFAULTED)


def rule_for(job: ads.Ad, settings: Settings) -> Rule:
    given: dict[str, float] = {}
    problems = []
    for name, parse in _PARSERS.items():
        value = ads.value(job, name)
        try:
            if value is not None:
                given[name] = parse(value)
        except ValueError as problem:
            problems.append(f"{name} = {text.inert(ads.source(job, name), 40)} {problem}")

    site = settings.for_job(job)
    # Neither of these two turns the CPU rule on. The output timeout is a separate rule.
    site = site._replace(default_io_limit=given.pop(IO_LIMIT, site.default_io_limit))
    silence = given.pop(OUTPUT_TIMEOUT, 0)
    asked = bool(given.keys() - injected(job))
    origin = JOB if asked else ACCESS_POINT if given else SITE
    limit_origin = SITE if LIMIT not in given else ACCESS_POINT if LIMIT in injected(job) else JOB
    has_bounds = site.enforce == "all" and bool(site.max_timeout or site.min_limit)
    exempt, chosen = (has_bounds or not asked) and is_exempt(job, site), is_chosen(job, site)

    narrowed, longest = "", 0.0
    if has_bounds and chosen and not exempt:
        own_limit, longest = given.get(LIMIT), site.max_timeout or quantities.MAX_SECONDS
        given, narrowed = _bounded(given, "; ".join(problems), injected(job), site)
        problems = []
        if given.get(LIMIT) != own_limit:
            limit_origin = BOUND if LIMIT in given else SITE
    timeout = given.get(TIMEOUT, site.default_timeout)
    limit = given.get(LIMIT, site.default_limit)

    if 0 in given.values():
        waiver = OPTED_OUT
    elif problems:
        waiver = UNUSABLE
    elif exempt and not asked:
        waiver = EXEMPT
    else:
        waiver = "" if timeout and limit else NO_DEFAULT
    wanted = site.enforce == "all" or (site.enforce == "requested" and bool(given))
    return fallback(site, timeout, limit)._replace(
        origin=origin,
        limit_origin="" if limit_origin == origin else limit_origin,
        enforced=wanted and (asked or chosen) and not waiver,
        waiver=waiver,
        problem="; ".join(problems) if waiver == UNUSABLE or silence else "",
        output_timeout=silence and max(silence, MIN_SAMPLES * site.sample_interval),
        output_enforced=silence > 0 and site.enforce != "none" and not problems,
        longest=longest,
        narrowed=narrowed,
    )


def _bounded(
    given: dict[str, float], problem: str, added: set[str], site: Settings
) -> tuple[dict[str, float], str]:
    """A job's timeout and limit within the site's bounds, and a sentence on what has changed."""
    bounds = {TIMEOUT: site.max_timeout, LIMIT: site.min_limit}
    defaults = {TIMEOUT: site.default_timeout, LIMIT: site.default_limit}
    if problem or 0 in given.values():
        # Where the site sets no bound, the default applies, unless the job's own value is milder.
        mildest = {
            name: value
            for name, value in given.items()
            if value and (value > defaults[name] if name == TIMEOUT else value < defaults[name])
        }
        mildest.update({name: bound for name, bound in bounds.items() if bound})
        why = problem or "Jobs cannot opt out here"
        return mildest, f"{why}, so the site narrowed it to its mildest rule"
    within, changes = dict(given), []
    for name, value in given.items():
        outside = value > bounds[name] if name == TIMEOUT else value < bounds[name]
        is_default = name in added and value == defaults[name]  # As an access point copied it in.
        if bounds[name] and outside and not is_default:
            show = text.duration if name == TIMEOUT else "{:g}%".format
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
    return {name for name in (TIMEOUT, LIMIT) if name.lower() in named}


def is_exempt(job: ads.Ad, settings: Settings) -> bool:
    """An error counts as a match: a job that cannot be shown to be bound is not."""
    return ads.evaluate(settings.exempt, job) not in (None, False)


def is_chosen(job: ads.Ad, settings: Settings) -> bool:
    """Whether the site enforces its defaults and bounds on this job yet."""
    return ads.evaluate(settings.enforce_if, job) is True


def missing_defaults(job: ads.Ad, settings: Settings) -> dict[str, float]:
    """The attributes that a hook should add to this job."""
    site = settings.for_job(job)
    defaults = {TIMEOUT: site.default_timeout, LIMIT: site.default_limit}
    if site.problems or 0 in defaults.values() or is_exempt(job, site) or not is_chosen(job, site):
        return {}
    return {
        name: default for name, default in defaults.items() if ads.source(job, name) == "undefined"
    }
