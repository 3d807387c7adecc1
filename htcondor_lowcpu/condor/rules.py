"""The one place that turns a job's ad and the site's settings into the job's rules."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from .. import quantities, text
from ..core import allowance
from ..core.allowance import ALLOWED
from ..core.kinds import KINDS
from ..core.kinds.cpu import CPU, IO_LIMIT
from ..core.kinds.kind import Kind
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
    Rules,
)
from . import ads
from .settings import Settings

Values = dict[str, float]  # By job attribute.

DEFAULTED = "LowCPUDefaulted"
_JUDGED = "LowCPUJudgedRule"  # While LOWCPU_EXEMPT is evaluated: the name of the rule in question.
_SETTINGS = [setting for kind in KINDS for setting in kind.settings]
HAVE_DEFAULTS = [setting.attribute for setting in _SETTINGS if setting.default]
_PARSERS: dict[str, Callable[[object], float]] = {
    **{setting.attribute: setting.parse for setting in _SETTINGS},
    IO_LIMIT: quantities.io_limit,
    ALLOWED: quantities.seconds,
}
_RULE_VALUES = [name for name in _PARSERS if name != ALLOWED]
ATTRIBUTES = (*_PARSERS, DEFAULTED, "RequestGPUs")


def rules_for(job: ads.Ad, site: Settings) -> Rules:
    """The CPU rule, and each other rule that the job has asked for or may get by default."""
    rules = {}
    for kind in KINDS:
        names = [setting.attribute for setting in kind.settings]
        if gets_default(kind, job) or any(ads.value(job, name) is not None for name in names):
            # An unusable value waives each rule whose attributes begin alike, as with LowCPU.
            family = kind.timeout.attribute[: len("LowCPU")]
            given, problem = _given(job, [name for name in _RULE_VALUES if name.startswith(family)])
            own = {name: given[name] for name in names if name in given}
            rule = _settled(kind, job, site, own, problem)
            rules[kind.name] = _measurable(kind, rule, job, site, given)
    return allowance.extended(rules, _given(job, [ALLOWED])[0].get(ALLOWED, 0))


def gets_default(kind: Kind, job: ads.Ad) -> bool:
    return ads.evaluate(kind.default_for, job) is True


def _measurable(kind: Kind, rule: Rule, job: ads.Ad, site: Settings, given: Values) -> Rule:
    """A job is measured by a CPU rule even if that is waived. Any other waived rule is off."""
    if kind is not CPU:
        timeout = 0 if rule.waiver else max(rule.timeout, MIN_SAMPLES * site.sample_interval)
        limit = rule.limit or Settings().figure(kind.limit.default if kind.limit else "")
        return rule._replace(timeout=timeout, limit=limit)
    timeout, limit = (site.default(setting, job) for setting in CPU.settings)
    io_limit = given.get(IO_LIMIT, site.default_io_limit)
    site = site._replace(default_timeout=timeout, default_limit=limit, default_io_limit=io_limit)
    measured = fallback(site, rule.timeout, rule.limit)
    return rule._replace(timeout=measured.timeout, limit=measured.limit, io_limit=measured.io_limit)


def _given(job: ads.Ad, names: Iterable[str]) -> tuple[Values, str]:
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


def _defaults(kind: Kind, job: ads.Ad, site: Settings) -> Values:
    defaults = {setting.attribute: site.default(setting, job) for setting in kind.settings}
    return defaults if gets_default(kind, job) else {**defaults, kind.timeout.attribute: 0}


def _settled(kind: Kind, job: ads.Ad, site: Settings, given: Values, problem: str) -> Rule:
    """What wins among the values that the job has `given` for one rule, and the site's."""
    timeout_name, limit_name = kind.timeout.attribute, kind.limit.attribute if kind.limit else ""
    defaults, added = _defaults(kind, job, site), injected(job)
    asked = bool(given.keys() - added)
    origin = JOB if asked else ACCESS_POINT if given else SITE
    limit_origin = SITE if limit_name not in given else ACCESS_POINT if limit_name in added else JOB

    bounds = {setting.attribute: site.figure(setting.bound) for setting in kind.settings}
    # A bound narrows a further rule that somebody has asked for. It turns no such rule on.
    wants_rule = timeout_name in given and not problem and 0 not in given.values()
    is_on = kind is CPU or defaults[timeout_name] or wants_rule
    has_bounds = site.enforce == "all" and is_on and any(bounds.values())
    exempt = (has_bounds or not asked) and is_exempt(kind, job, site)
    chosen, narrowed, longest = is_chosen(job, site), "", 0.0
    if has_bounds and chosen and not exempt:
        own_limit, longest = given.get(limit_name), bounds[timeout_name] or quantities.MAX_SECONDS
        given, narrowed = _bounded(timeout_name, given, problem, added, bounds, defaults)
        problem = ""
        if given.get(limit_name) != own_limit:
            limit_origin = BOUND if limit_name in given else SITE
    values = {**defaults, **given}

    if 0 in given.values():
        waiver = OPTED_OUT
    elif problem:
        waiver = UNUSABLE
    elif exempt and not asked:
        waiver = EXEMPT
    else:
        waiver = "" if all(values.values()) else NO_DEFAULT
    wanted = site.enforce == "all" or (site.enforce == "requested" and bool(given))
    return Rule(
        values[timeout_name],
        values.get(limit_name, 0),
        origin,
        enforced=wanted and (asked or chosen) and not waiver,
        waiver=waiver,
        problem=problem if waiver == UNUSABLE else "",
        limit_origin="" if limit_origin == origin or not kind.limit else limit_origin,
        longest=longest,
        narrowed=narrowed,
    )


def _bounded(
    timeout: str, given: Values, problem: str, added: set[str], bounds: Values, defaults: Values
) -> tuple[Values, str]:
    """A job's values within the site's bounds, and a sentence on what has changed.

    `timeout` names the value that has an upper bound. A limit has a lower one.
    """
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


def is_exempt(kind: Kind, job: ads.Ad, settings: Settings) -> bool:
    """An error counts as a match: a job that cannot be shown to be bound is not."""
    job[_JUDGED] = kind.name
    return ads.evaluate(settings.exempt, job) not in (None, False)


def is_chosen(job: ads.Ad, settings: Settings) -> bool:
    """Whether the site enforces its defaults and bounds on this job yet."""
    return ads.evaluate(settings.enforce_if, job) is True


def missing_defaults(job: ads.Ad, site: Settings) -> Values:
    """The attributes that a hook should add to this job."""
    missing = {}
    for kind in KINDS if not site.problems and is_chosen(job, site) else ():
        defaults = _defaults(kind, job, site)
        if all(defaults.values()) and not is_exempt(kind, job, site):
            missing.update({n: v for n, v in defaults.items() if ads.source(job, n) == "undefined"})
    return missing
