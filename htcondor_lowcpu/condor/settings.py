"""The site's LOWCPU_* knobs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .. import quantities, text
from ..core.kinds import KINDS
from ..core.kinds.kind import Setting
from ..core.rule import Timing
from . import ads

ENFORCE_MODES = ("none", "requested", "all")
_KNOWN_WORDS = ("true", "false", "requestcpus")


class Settings(NamedTuple):
    enforce: str = "requested"
    default_timeout: float = 1800
    default_limit: float = 1
    exempt: str = "false"  # The shipped config has the real default, for the schedd to share.
    sample_interval: float = 10
    recent_window: float = 60
    outage_grace: float = 14400
    submit_defaults: bool = False
    prepare_hook: bool = True
    log: str = ""
    history: str = ""
    # One sentence for each knob that could not be used. While there is one, nothing is held.
    problems: tuple[str, ...] = ()
    default_io_limit: float = 1000
    notify: bool = False
    notify_help: str = ""
    notify_copy: str = ""
    keep_output: bool = True
    inspect: bool = True
    details: bool = True
    outage_closes: bool = False
    enforce_if: str = "true"
    max_timeout: float = 0  # 0 in this or the next sets no bound.
    min_limit: float = 0
    default_gpu_timeout: float = 0
    default_gpu_limit: float = 1
    # The defaults that depend on the job, by the field whose figure each replaces.
    expressions: Mapping[str, str] = {}

    @property
    def timing(self) -> Timing:
        return Timing(self.sample_interval, self.recent_window)

    def default(self, setting: Setting, job: ads.Ad) -> float:
        """A default that comes to no usable value for this job is 0, which means none."""
        if setting.default not in self.expressions:
            return self.figure(setting.default)
        try:
            return setting.parse(ads.evaluate(self.expressions[setting.default], job))
        except ValueError:
            return 0

    def figure(self, field: str) -> float:
        """0 for a knob that does not exist, whose name is empty."""
        return getattr(self, field) if field else 0

    def misspelt(self) -> list[str]:
        """A sentence for each expression that is one bare word, which is rarely an attribute."""
        return [
            f"LOWCPU_{field.upper()} = {text.inert(word, 60)} is taken for the name of a job "
            "attribute, and no default holds a job that lacks it. If so, put MY. before the name"
            for field, word in {**self.expressions, "enforce_if": self.enforce_if}.items()
            if word.isidentifier() and word.lower() not in _KNOWN_WORDS
        ]


def _mode(given: str) -> str:
    if given.lower() not in ENFORCE_MODES:
        raise ValueError("is not none, requested or all")
    return given.lower()


def _flag(given: str) -> bool:
    if given.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("is not true or false")
    return given.lower() in ("true", "yes", "on", "1")


def _expression(given: str) -> str:
    ads.parse_expression(given)
    return given


def _quantity(parse: Callable[[object], float]) -> Callable[[str], float]:
    """Also accept arithmetic and quoted text, as HTCondor's own numeric knobs do."""

    def parse_knob(given: str) -> float:
        try:
            return parse(given)
        except ValueError as problem:
            try:
                return parse(ads.evaluate(given, ads.bindings().ClassAd()))
            except ValueError:
                raise problem from None

    return parse_knob


def _period(most: float) -> Callable[[str], float]:
    def parse(given: object) -> float:
        period = quantities.seconds(given, most)
        if period < 1:
            raise ValueError("is under the minimum of 1 second")
        return period

    return _quantity(parse)


def _depends_on_job(given: str) -> bool:
    try:
        return any(ads.bindings().ClassAd().externalRefs(ads.parse_expression(given)))
    except ValueError:
        return False


_DEFAULTS = {each.default: each.parse for kind in KINDS for each in kind.settings if each.default}
_PARSERS: dict[str, Callable[[str], Any]] = {
    "enforce": _mode,
    **{field: _quantity(parse) for field, parse in _DEFAULTS.items()},
    "default_io_limit": _quantity(quantities.io_limit),
    "exempt": _expression,
    "enforce_if": _expression,
    "max_timeout": _quantity(quantities.seconds),
    "min_limit": _quantity(quantities.percent),
    "sample_interval": _period(3600),
    "recent_window": _period(86400),
    "outage_grace": _quantity(quantities.seconds),
    "submit_defaults": _flag,
    "prepare_hook": _flag,
    "notify": _flag,
    "notify_help": str,
    "notify_copy": str,
    "keep_output": _flag,
    "inspect": _flag,
    "details": _flag,
    "outage_closes": _flag,
    "log": str,
    "history": str,
}
KNOBS = tuple(f"LOWCPU_{field.upper()}" for field in _PARSERS)


def load(lookup: Callable[[str], str | None]) -> Settings:
    """Read the knobs through `lookup`. A bad one keeps its default and turns enforcement off."""
    values: dict[str, Any] = {}
    problems, expressions = [], {}
    for knob, (field, parse) in zip(KNOBS, _PARSERS.items()):
        given = (lookup(knob) or "").strip()
        if field in _DEFAULTS and given and _depends_on_job(given):
            expressions[field] = given
        elif given:
            try:
                values[field] = parse(given)
            except ValueError as problem:
                problems.append(f"{knob} = {text.inert(given, 60)} {problem}")
    if problems:
        values["enforce"] = "none"
    return Settings(**values, problems=tuple(problems), expressions=expressions)
