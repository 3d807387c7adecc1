"""ClassAds, through whichever of HTCondor's own bindings is installed. They load on first use."""

from __future__ import annotations

import functools
import importlib
import itertools
import math
import re
import warnings
from collections.abc import Iterable
from typing import Any

from . import isolation

Ad = Any
ERROR = object()

# The bindings recurse over an expression, and a few times this much overflows their stack.
# So the text is measured before they see it. _TOKEN only counts terms and skips strings.
MOST_TERMS, MOST_DEPTH = 10_000, 100
TOO_LARGE = f"is over the limit of {MOST_TERMS:,} terms or {MOST_DEPTH} levels of brackets"
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|\'[^\']*\'|/\*.*?\*/|\d[\d.]*|\w+|[^\s,]', re.S)
_NESTING = {**dict.fromkeys("([{", 1), **dict.fromkeys(")]}", -1)}


@functools.cache
def bindings() -> Any:
    try:
        return importlib.import_module("classad2")
    except ImportError:
        return importlib.import_module("classad")


def htcondor() -> Any:
    """The bindings that go with `classad`. Importing them reads HTCondor's configuration."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return importlib.import_module(bindings().__name__.replace("classad", "htcondor"))


def query_collector(pool: str | None, kind: str, where: str, projection: list[str]) -> list[Ad]:
    """`kind` is a member of the bindings' AdType, such as Startd."""
    module = htcondor()
    collector = module.Collector(pool) if pool else module.Collector()
    kinds = module.AdType if hasattr(module, "AdType") else module.AdTypes
    return list(collector.query(getattr(kinds, kind), where, projection))


def too_large(source: str) -> bool:
    """Names, literals, operators and brackets each count as a term."""
    if len(source) <= MOST_DEPTH:
        return False
    terms = [term[0] for term in itertools.islice(_TOKEN.finditer(source), MOST_TERMS + 1)]
    depths = itertools.accumulate(_NESTING.get(term, 0) for term in terms)
    return len(terms) > MOST_TERMS or max(depths, default=0) > MOST_DEPTH


def parse_long_form(lines: bytes) -> Ad:
    """An ad as daemons print it: `Name = value` lines, whose strings hold raw bytes.

    An attribute that is too large has the value `error`.
    """
    # The old bindings would take a carriage return for the end of a line.
    source = lines.replace(b"\r", b" ").decode(errors="replace")
    parts = (line.partition("=") for line in source.split("\n"))
    source = "\n".join(a + b + (" error" if _old_too_large(c) else c) for a, b, c in parts)
    ad = bindings().parseOne(source, bindings().Parser.Old)
    if not len(ad):
        raise ValueError("the input is not a ClassAd")
    return ad


def within_limits(ad: str) -> str:
    """An ad in the new syntax, with the value `error` for each attribute that is too large."""
    if not too_large(ad):
        return ad
    attributes, start, depth = [], 1, 0
    for token in _TOKEN.finditer(ad):
        depth += _NESTING.get(token[0], 0)
        if depth == 0 or (depth == 1 and token[0] == ";"):
            name, equals, value = ad[start : token.start()].partition("=")
            attributes.append(name + equals + (" error" if too_large(value) else value))
            start = token.end()
    return f"[{';'.join(attributes)}]"


def _old_too_large(source: str) -> bool:
    """In the old syntax a backslash escapes only a quote, and not one that ends the line."""
    return too_large(re.sub(r'\\(?!"\s*\S)', "", source))


@functools.lru_cache(maxsize=16)
def evaluate_long_form(source: str) -> Any:
    """The value of an expression in the old syntax: a number, a string, None, or else False."""
    if _old_too_large(source):
        raise ValueError(TOO_LARGE)
    # Within brackets the parser must consume it all. Old syntax has its own rule for a final \".
    whole, classad = source if source.endswith('\\"') else f"({source})", bindings()

    def result() -> object:
        found = _plain(classad.parseOne(f"A = {whole}\n", classad.Parser.Old).eval("A"))
        return found if found is None or isinstance(found, (int, float, str)) else False

    try:
        # An expression that refers to itself can overflow the stack at any size, so everything
        # but a lone string is evaluated in a child process.
        return result() if re.fullmatch(r'"[^"]*"', source) else isolation.call(result, 60, 2)
    except Exception:  # The bindings raise many types.
        raise ValueError("cannot be evaluated") from None


def _plain(result: Any) -> object:
    if isinstance(result, bindings().Value):
        return None if result.name == "Undefined" else ERROR  # The old bindings overload ==.
    return result


def value(ad: Ad, name: str) -> object:
    """An attribute's value: None if it is absent or undefined, ERROR if it has no value."""
    try:
        if name not in ad:
            return None
        if "MY" not in ad:  # The daemons know this scope, but the bindings do not.
            ad["MY"] = bindings().ExprTree("self")
        return _plain(ad.eval(name))
    except Exception:  # The bindings raise many types, for strings that are not UTF-8 among them.
        return ERROR


def literals(ad: Ad, names: Iterable[str]) -> dict[str, Any]:
    """Those of the named attributes that are plain values. Nothing is evaluated."""
    values = {}
    for name in names:
        try:
            found = ad[name]
        except (KeyError, UnicodeError):  # contextlib.suppress would double the time for a sweep.
            continue
        if type(found) in (str, int, float, bool):
            values[name] = found
    return values


def literal(ad: Ad, name: str) -> Any:
    """One of those, or None."""
    return literals(ad, [name]).get(name)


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


def version(words: str) -> tuple[int, ...]:
    """The three numbers of a CondorVersion, such as (25, 0, 8). Fewer if it has fewer."""
    return tuple(map(int, re.findall(r"\d+", words)[:3]))


def parse_expression(source: str) -> Any:
    if too_large(source):
        raise ValueError(TOO_LARGE)
    classad = bindings()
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
