"""The hooks: which run, and whether HTCondor would accept them."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator

from ...condor.config import Config
from ...condor.settings import Settings
from .finding import ERROR, FINE, WARNING, Finding

_SAFE_FROM = (24, 8)


def starter(config: Config, site: Settings, version: tuple[int, ...]) -> Iterator[Finding]:
    own, plain = config._replace(subsystem="STARTER"), config._replace(subsystem="TOOL")
    forced = own.get("STARTER_JOB_HOOK_KEYWORD")
    default = own.get("STARTER_DEFAULT_JOB_HOOK_KEYWORD")
    knob = f"{forced or default}_HOOK_PREPARE_JOB"
    hook = own.get(knob) if forced or default else None
    chained = plain.get("LOWCPU_CHAIN_PREPARE_JOB")
    ours = hook in {own.get("LOWCPU_PREPARE_JOB"), own.get("LOWCPU_CHAINING_PREPARE_JOB")}

    for name, path in ((knob, hook), ("LOWCPU_CHAIN_PREPARE_JOB", chained)):
        if path:
            yield from _acceptable(name, path, "every job will fail to start")
    if hook and version < _SAFE_FROM:
        yield Finding(
            WARNING,
            "hooks",
            "Before HTCondor 24.8 a prepare hook costs each job its cgroup and its memory limit.",
            "Upgrade HTCondor, or do without the hook.",
        )
    displaced = plain.get(knob) if ours and chained else None
    if displaced and displaced not in (chained, hook):
        message = f"The site's {knob}, {displaced}, is displaced by ours and does not run."
        yield Finding(WARNING, "hooks", message, "Name it in LOWCPU_CHAIN_PREPARE_JOB.")
    if (forced or "").upper() == "LOWCPU" and default and default.upper() != "LOWCPU":
        message = f"STARTER_JOB_HOOK_KEYWORD = LOWCPU displaces the site's {default} hooks."
        yield Finding(WARNING, "hooks", message, "Remove it, and set LOWCPU_CHAIN_PREPARE_JOB.")

    if ours:
        yield Finding(FINE, "hooks", "The prepare hook tells owners of the defaults.")
    elif site.prepare_hook and (chained or ((forced or default) and version >= _SAFE_FROM)):
        yield Finding(
            WARNING,
            "hooks",
            f"The hook keyword {forced or default} displaces our prepare hook. Holds still work, "
            "but owners are not told of the defaults beforehand.",
            "Set that keyword and LOWCPU_CHAIN_PREPARE_JOB before zz-lowcpu.conf is read, "
            "or set LOWCPU_PREPARE_HOOK = false.",
        )


def router(config: Config) -> Iterator[Finding]:
    own = config._replace(subsystem="JOB_ROUTER")
    if (own.get("JOB_ROUTER_HOOK_KEYWORD") or "").upper() == "LOWCPU":
        knob = "LOWCPU_HOOK_TRANSLATE_JOB"
        problems = list(_acceptable(knob, own.get(knob) or "", "routed jobs will get no defaults"))
        yield from problems or [Finding(FINE, "hooks", "The job router adds the defaults.")]


def objection(path: str) -> tuple[str, str] | None:
    """Why HTCondor would refuse this hook, and the fix."""
    directory = os.path.dirname(path)
    try:
        mode, directory_mode = os.stat(path).st_mode, os.stat(directory).st_mode
    except OSError as problem:
        return f"cannot be used ({problem.strerror})", "Correct the path."
    if not mode & stat.S_IXUSR or not stat.S_ISREG(mode):
        return "is not executable", f"chmod +x {path}"
    if mode & stat.S_IWOTH:
        return "is world-writable", f"chmod o-w {path}"
    if directory_mode & stat.S_IWOTH:
        return "is in a world-writable directory", f"Move it elsewhere, or chmod o-w {directory}"
    return None


def _acceptable(knob: str, path: str, consequence: str) -> Iterator[Finding]:
    if found := objection(path):
        fault, fix = found
        yield Finding(ERROR, "hooks", f"{knob}, {path}, {fault}, so {consequence}.", fix)
