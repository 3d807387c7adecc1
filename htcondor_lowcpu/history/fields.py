"""The fields that a history record must have to be usable, as a table, and their check."""

from __future__ import annotations

import functools
import json
from collections import deque
from collections.abc import Callable
from typing import Any

from .record import FORMAT_VERSION
from .timeline import MARKS

_HUGE = 1e11  # Over any real figure, and under the last time that has a date.
_HUGE_RATE = 1e15
_UNUSABLE = "one of its fields has an impossible value"
_AS_JSON = json.JSONEncoder(allow_nan=False).encode
_WRONG_SHAPE = (TypeError, ValueError, AttributeError, OverflowError, RecursionError)

# The types that a field may have. A field that earlier releases did not write may be absent.
_TEXT, _FLAG, _FIGURE, _OBJECT, _LIST = (str,), (bool,), (int, float), (dict,), (list,)
_ABSENT = type(...)
_OR_NULL, _OR_ABSENT = (type(None),), (type(None), _ABSENT)

# The names of the figures to check, and of the fields that have checks of their own.
_Plan = tuple[list[str], list[tuple[str, Callable[[Any], bool]]]]


class _Shape:
    """The fields of one kind of object. A figure is a number from 0 to under _HUGE."""

    def __init__(self, types: dict[str, tuple[type, ...]], **checks: Callable[[Any], bool]) -> None:
        """`checks` are for what a field's type does not settle. They are not given a null."""
        self._types, self._checks = types, checks
        self._names, self._absent = tuple(types), (...,) * len(types)
        # A million records have only a few patterns of types between them.
        self._plan = functools.lru_cache(256)(self._make_plan)

    def _make_plan(self, *types: type) -> _Plan | None:
        """What is left to check in an object with such fields. None if a type is wrong."""
        found = dict(zip(self._names, types))
        for name, allowed in self._types.items():
            if found[name] not in allowed:
                if found[name] is _ABSENT:
                    raise KeyError(name)
                return None
        given = [name for name in self._types if found[name] not in _OR_ABSENT]
        figures = [name for name in given if found[name] in _FIGURE and name not in self._checks]
        return figures, [(name, self._checks[name]) for name in given if name in self._checks]

    def check(self, fields: dict[str, Any]) -> bool:
        plan = self._plan(*map(type, map(fields.get, self._names, self._absent)))
        if plan is None:
            return False
        for name in plan[0]:
            if not 0 <= fields[name] < _HUGE:
                return False
        for name, check in plan[1]:  # noqa: SIM110 (A generator would take a third longer.)
            if not check(fields[name]):
                return False
        return True


def _remembering(check: Callable[[Any], bool]) -> Callable[[Any], bool]:
    """For a field that is the same in most records. Comparing is far quicker than checking."""
    sound: deque[Any] = deque(maxlen=4)

    def remembered(value: Any) -> bool:
        if value in sound:
            return True
        if is_sound := check(value):
            sound.appendleft(value.copy())
        return is_sound

    return remembered


def _is_positive(figure: float) -> bool:
    return 0 < figure < _HUGE


def _is_rate(rate: float) -> bool:
    return 0 <= rate < _HUGE_RATE


def _are_times(by_state: dict[str, float]) -> bool:
    for seconds in by_state.values():  # noqa: SIM110
        if not 0 <= seconds < _HUGE:
            return False
    return True


def _are_windows(windows: dict[str, Any]) -> bool:
    for window in windows.values():
        if not (0 <= window["lowest"] < _HUGE and 0 <= window["cpu_after"] < _HUGE):
            return False
        if type(window["dips"]) is not list:
            return False
        for mean, seconds, cpu_after, peak in window["dips"]:
            if not (0 <= mean < _HUGE and 0 <= seconds < _HUGE):
                return False
            if not (0 <= cpu_after < _HUGE and 0 <= peak < _HUGE):
                return False
    return True


def _is_timeline(timeline: dict[str, Any]) -> bool:
    for series in timeline["cpu"], timeline["io"]:
        if series is not None:
            peak, marks = series
            if not 0 <= peak < _HUGE_RATE or marks.strip(MARKS):
                return False
    return bool(0 <= timeline["step"] < _HUGE)


def _are_processes(processes: list[Any]) -> bool:
    """They are printed whole, with any fields that a later release has added."""
    return not processes or (all(map(_PROCESS.check, processes)) and bool(_AS_JSON(processes)))


_PROCESS = _Shape(
    {
        **dict.fromkeys(("name", "state"), _TEXT),
        **dict.fromkeys(("pid", "parent", "cpu_seconds", "memory_mb"), (*_FIGURE, _ABSENT)),
    }
)
_ANY_RULE = {"limit": _FIGURE, "origin": _TEXT, "enforced": _FLAG, "waiver": _TEXT + _OR_NULL}
_RULE = _Shape(
    {
        **_ANY_RULE,
        "timeout": _FIGURE,
        **dict.fromkeys(("output_timeout", "io_limit"), _FIGURE + _OR_ABSENT),
    },
    timeout=_is_positive,
    limit=_is_positive,
    io_limit=_is_rate,
)
_GPU = _Shape(
    {
        **dict.fromkeys(("devices", "measured_seconds", "busy_seconds", "idle_seconds"), _FIGURE),
        "unused_devices": _FIGURE + _OR_ABSENT,
        **dict.fromkeys(("rule", "windows"), _OBJECT),
    },
    rule=_Shape({**_ANY_RULE, "timeout": _FIGURE + _OR_NULL}).check,
    windows=_are_windows,
)
_DIAGNOSIS = _Shape(
    {"cause": _TEXT, "text": _TEXT, "place": _TEXT + _OR_NULL, "stack": _LIST + _OR_ABSENT},
    stack=lambda frames: all(type(frame) is str for frame in frames),
)
_RECORD = _Shape(
    {
        **dict.fromkeys(("job", "global_job_id", "owner", "command", "machine", "slot"), _TEXT),
        **dict.fromkeys(("source", "cut_short"), _TEXT + _OR_NULL),
        **dict.fromkeys(("ending", "accounting_group"), _TEXT + _OR_ABSENT),
        **dict.fromkeys(("cores", "start", "end", "wall_seconds", "stalled_seconds"), _FIGURE),
        "cpu_seconds": _FIGURE + _OR_NULL,
        "last_worked": _FIGURE + _OR_ABSENT,
        **dict.fromkeys(("held", "would_hold", "joined_late"), _FLAG),
        **dict.fromkeys(("rule", "state_seconds", "windows"), _OBJECT),
        **dict.fromkeys(("gpu", "diagnosis", "timeline", "memory"), _OBJECT + _OR_ABSENT),
        "processes": _LIST,
    },
    rule=_remembering(_RULE.check),
    state_seconds=_are_times,
    windows=_are_windows,
    processes=_are_processes,
    gpu=_GPU.check,
    diagnosis=_DIAGNOSIS.check,
    timeline=_is_timeline,
    memory=lambda memory: 0 <= memory["peak_mb"] <= memory["requested_mb"] < _HUGE,
)


def problem(record: Any) -> str:
    """Why this cannot be used as a record. Empty if it can."""
    try:
        version = record["version"]
        if version != FORMAT_VERSION or version is True:
            newer = type(version) is int and version > FORMAT_VERSION
            return f"its format version, {version}, needs a newer release" if newer else _UNUSABLE
        return "" if _RECORD.check(record) else _UNUSABLE
    except KeyError as missing:
        return f"it has no field {missing}"
    except _WRONG_SHAPE:
        return _UNUSABLE
