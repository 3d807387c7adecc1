"""ClassAds, through whichever of HTCondor's own bindings is installed."""

from __future__ import annotations

import math
from typing import Any

try:
    import classad2 as classad
except ImportError:
    import classad

__all__ = ["ERROR", "Ad", "classad", "evaluate", "number", "parse_expression", "string", "value"]

Ad = Any
ERROR = object()


def value(ad: Ad, name: str) -> object:
    """An attribute's value: None if it is absent or undefined, ERROR if it has no value."""
    if name not in ad:
        return None
    try:
        if "MY" not in ad:  # The daemons know this scope, but the bindings do not.
            ad["MY"] = classad.ExprTree("self")
        result = ad.eval(name)
    except Exception:  # The bindings raise many types, for strings that are not UTF-8 among them.
        return ERROR
    if isinstance(result, classad.Value):
        return None if result.name == "Undefined" else ERROR  # The old bindings overload ==.
    return result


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
