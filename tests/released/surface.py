"""What programs, config and submit files can rely on, read from whichever copy is imported."""

import argparse
import ast
import importlib
import inspect
import pkgutil
import re
import textwrap

import htcondor_lowcpu
from htcondor_lowcpu import settings, wiring
from htcondor_lowcpu.cli.main import SUBCOMMANDS
from htcondor_lowcpu.monitor import slot_ad


def _parameters(function):
    """Such as `name`, `name=` for one with a default, and `*name`."""
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return [
        stars.get(each.kind, "") + each.name + "=" * (each.default is not each.empty)
        for each in inspect.signature(function).parameters.values()
    ]


def _defined_in(module):
    for statement in ast.parse(inspect.getsource(module)).body:
        if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
            yield statement.name
        elif isinstance(statement, (ast.Assign, ast.AnnAssign)):
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    yield node.id


def attributes(kind):
    """Those of the class, and those that its own code sets on an instance."""
    found = set()
    for base in kind.__mro__:
        if base.__module__.startswith(htcondor_lowcpu.__name__):
            found.update(vars(base))
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base)))):
                if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self":
                    found.add(node.attr)
    return sorted(name for name in found if not name.startswith("_"))


def signature(thing):
    """None for what cannot be called with arguments of our choosing."""
    ours = getattr(thing, "__module__", "").startswith(htcondor_lowcpu.__name__)
    if not ours or not (inspect.isfunction(thing) or inspect.isclass(thing)):
        return None
    if inspect.isclass(thing) and not issubclass(thing, tuple):
        return _parameters(thing.__init__) if inspect.isfunction(thing.__init__) else None
    return _parameters(thing)


def names():
    """`module:name` or `module:Class.name`, with its parameters."""
    found = {}
    for info in pkgutil.walk_packages(htcondor_lowcpu.__path__, "htcondor_lowcpu."):
        module = importlib.import_module(info.name)
        for name in _defined_in(module):
            if name.startswith("_") or not hasattr(module, name):
                continue
            thing = getattr(module, name)
            found[f"{info.name}:{name}"] = signature(thing)
            if inspect.isclass(thing) and thing.__module__ == info.name:
                for member in attributes(thing):
                    found[f"{info.name}:{name}.{member}"] = signature(getattr(thing, member, None))
    return found


def flags():
    found = {}
    for name in SUBCOMMANDS:
        parser = argparse.ArgumentParser()
        module = {"try": "trial"}.get(name, name)
        importlib.import_module(f"htcondor_lowcpu.cli.{module}").add_arguments(parser)
        found[name] = sorted(parser._option_string_actions)
    return found


def configuration():
    text = wiring.wiring(lambda executable: executable.path)
    return {
        "knobs": sorted([*settings.KNOBS, "LOWCPU_CHAIN_PREPARE_JOB", "LOWCPU_STANDARD_EXEMPT"]),
        "defaults": sorted(re.findall(r"(?m)^(\w+ = \$\(LOWCPU_\w+:.*\))$", text)),
        "attributes": sorted(
            {*slot_ad.BLANK, *re.findall(r"(?m)^LowCPU\w+", slot_ad.heartbeat(0, 1) + text)}
        ),
        "executables": sorted(" ".join(executable) for executable in wiring.EXECUTABLES),
    }
