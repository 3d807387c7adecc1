"""ClassAds, through whichever of HTCondor's own bindings is installed."""

from __future__ import annotations

import importlib
import math
import warnings
from typing import Any

classad: Any
try:
    classad = importlib.import_module("classad2")
except ImportError:
    classad = importlib.import_module("classad")

Ad = Any
ERROR = object()


def htcondor() -> Any:
    """The bindings that go with `classad`. Importing them reads HTCondor's configuration."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return importlib.import_module(classad.__name__.replace("classad", "htcondor"))


def parse_long_form(lines: bytes) -> Ad:
    """An ad as daemons print it: `Name = value` lines, whose strings hold raw bytes."""
    # The old bindings would take a carriage return for the end of a line.
    source = lines.replace(b"\r", b" ").decode(errors="replace")
    ad = classad.parseOne(source, classad.Parser.Old)
    if not len(ad):
        raise ValueError("the input is not a ClassAd")
    return ad


def value(ad: Ad, name: str) -> object:
    """An attribute's value: None if it is absent or undefined, ERROR if it has no value."""
    try:
        if name not in ad:
            return None
        if "MY" not in ad:  # The daemons know this scope, but the bindings do not.
            ad["MY"] = classad.ExprTree("self")
        result = ad.eval(name)
    except Exception:  # The bindings raise many types, for strings that are not UTF-8 among them.
        return ERROR
    if isinstance(result, classad.Value):
        return None if result.name == "Undefined" else ERROR  # The old bindings overload ==.
    return result


def source(ad: Ad, name: str) -> str:
    """An attribute as it was written; "undefined" if it is absent."""
    try:
        return str(ad.lookup(name)) if name in ad else "undefined"
    except UnicodeError:
        return "(text that is not UTF-8)"


def number(ad: Ad, name: str) -> float | None:
    result = value(ad, name)
    if isinstance(result, (int, float)) and math.isfinite(result):
        return float(result)
    return None


def string(ad: Ad, name: str) -> str:
    result = value(ad, name)
    return result if isinstance(result, str) else ""


def parse_expression(source: str) -> Any:
    try:
        # Within brackets the parser must consume it all; alone it may ignore a bad tail.
        return classad.ExprTree(f"({source})")
    except Exception:
        raise ValueError("is not a ClassAd expression") from None


def evaluate(source: str, ad: Ad) -> object:
    """The value of an expression over an ad, as `value` gives it."""
    name = "LowCPUScratchExpression"
    ad[name] = parse_expression(source)
    try:
        return value(ad, name)
    finally:
        del ad[name]
