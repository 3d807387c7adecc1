"""The site's LOWCPU_* knobs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import quantities, text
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
    outage_closes: bool = False
    enforce_if: str = "true"
    max_timeout: float = 0  # 0 in this or the next sets no bound.
    min_limit: float = 0
    # A default that depends on the job. `for_job` turns it into the figure above.
    timeout_expression: str = ""
    limit_expression: str = ""
    default_gpu_timeout: float = 0
    default_gpu_limit: float = 1
    gpu_timeout_expression: str = ""
    gpu_limit_expression: str = ""
    is_gpu_job: str = ""  # The part of `exempt` that does not exempt from the GPU rule.

    @property
    def timing(self) -> Timing:
        return Timing(self.sample_interval, self.recent_window)

    def for_job(self, job: ads.Ad) -> Settings:
        """A default that comes to no usable value for this job is 0, which means none."""
        figures: dict[str, Any] = {}
        for field, (holder, parse) in _PER_JOB.items():
            if expression := getattr(self, holder):
                figures[field] = 0
                with contextlib.suppress(ValueError):
                    figures[field] = parse(ads.evaluate(expression, job))
        return self._replace(**figures)

    def for_gpus(self) -> Settings:
        """With the GPU rule's defaults and exemptions in place of the CPU rule's."""
        return self._replace(
            default_timeout=self.default_gpu_timeout,
            default_limit=self.default_gpu_limit,
            min_limit=0,
            exempt=self.exempt.replace(self.is_gpu_job or "false", "false"),
        )

    def misspelt(self) -> list[str]:
        """A sentence for each expression that is one bare word, which is rarely an attribute."""
        words = {field: getattr(self, holder) for field, (holder, _) in _PER_JOB.items()}
        return [
            f"LOWCPU_{field.upper()} = {text.inert(word, 60)} is taken for the name of a job "
            "attribute, and no default holds a job that lacks it. If so, put MY. before the name"
            for field, word in {**words, "enforce_if": self.enforce_if}.items()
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


_PER_JOB: dict[str, tuple[str, Callable[[object], float]]] = {
    "default_timeout": ("timeout_expression", quantities.seconds),
    "default_limit": ("limit_expression", quantities.percent),
    "default_gpu_timeout": ("gpu_timeout_expression", quantities.seconds),
    "default_gpu_limit": ("gpu_limit_expression", quantities.gpu_percent),
}
_PARSERS: dict[str, Callable[[str], Any]] = {
    "enforce": _mode,
    "default_timeout": _quantity(quantities.seconds),
    "default_limit": _quantity(quantities.percent),
    "default_io_limit": _quantity(quantities.io_limit),
    "default_gpu_timeout": _quantity(quantities.seconds),
    "default_gpu_limit": _quantity(quantities.gpu_percent),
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
    "outage_closes": _flag,
    "log": str,
    "history": str,
}
KNOBS = tuple(f"LOWCPU_{field.upper()}" for field in _PARSERS)


def load(lookup: Callable[[str], str | None]) -> Settings:
    """Read the knobs through `lookup`. A bad one keeps its default and turns enforcement off."""
    values: dict[str, Any] = {}
    problems = []
    for knob, (field, parse) in zip(KNOBS, _PARSERS.items()):
        given = (lookup(knob) or "").strip()
        if field in _PER_JOB and given and _depends_on_job(given):
            values[_PER_JOB[field][0]] = given
        elif given:
            try:
                values[field] = parse(given)
            except ValueError as problem:
                problems.append(f"{knob} = {text.inert(given, 60)} {problem}")
    values["is_gpu_job"] = (lookup("LOWCPU_IS_GPU_JOB") or "").strip()
    if problems:
        values["enforce"] = "none"
    return Settings(**values, problems=tuple(problems))
