"""condor_lowcpu check: is this node, or every node of a pool, set up right?"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator

from ... import text
from ...condor import ads, settings
from ...condor.config import Config, ToolError
from ...condor.figures import OUTAGE
from .. import daemons, terminal
from ..errors import FOUND, OK, CommandError
from . import access_point, helper, hooks, knobs, monitor, node, policy, pool
from .finding import ERROR, FINE, WARNING, Finding

_COLOURS = {FINE: terminal.GREEN, WARNING: terminal.YELLOW, ERROR: terminal.RED}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-local-name", "--local-name", default="", metavar="NAME", help="the startd's local name"
    )
    daemons.add_pool_argument(parser)


def run(options: argparse.Namespace) -> int:
    if options.pool is None:
        findings, more = _of_this_machine(Config(local_name=options.local_name)), {}
    elif options.local_name:
        raise CommandError("-local-name names a startd of this machine, so give no -pool")
    else:
        nodes = pool.nodes(options.pool)
        findings, more = list(pool.findings(nodes)), {"nodes": [each._asdict() for each in nodes]}
    errors = sum(finding.level == ERROR for finding in findings)
    if options.json:
        print(json.dumps({"ok": not errors, "findings": [f._asdict() for f in findings], **more}))
        return FOUND if errors else OK
    for level, subject, message, fix in findings:
        line = terminal.paragraph(f"{level:<8} {subject:<9} {message} {fix}".rstrip(), " " * 19)
        print(terminal.paint(level, _COLOURS[level]) + line[len(level) :])
    counted = text.count(errors, "error")
    verdict = f"This node will not work: {counted}" if errors else "This node will work"
    print(f"\n{verdict}." if options.pool is None else f"\nThe collector's ads show {counted}.")
    return FOUND if errors else OK


def _of_this_machine(config: Config) -> list[Finding]:
    findings: list[Finding] = []
    try:
        findings.extend(_findings(config))
    except ToolError as problem:
        fix = "HTCondor's tools must be on the PATH, and its configuration must parse."
        findings.append(Finding(ERROR, "config", f"{problem}.", fix))
    return sorted(findings, key=lambda finding: finding.subject != OUTAGE)


def _findings(config: Config) -> Iterator[Finding]:
    version = ads.version(config.run("condor_version"))
    yield from node.release(version)
    if not config.get("LOWCPU_MONITOR"):
        fix = "Include /usr/share/htcondor-lowcpu/wiring.conf, or condor_lowcpu config's output."
        yield Finding(ERROR, "config", "HTCondor does not read this package's wiring.", fix)
        return
    site = settings.load(config.get)
    yield from knobs.values(site)
    yield from knobs.spelling(config)
    yield from hooks.router(config)
    daemons = policy.words(config._replace(subsystem="MASTER", local_name="").get("DAEMON_LIST"))
    if not config.local_name and "schedd" in daemons:
        yield from access_point.findings(config._replace(subsystem="SCHEDD"), site, daemons)
    if not config.local_name and "startd" not in daemons:
        yield Finding(FINE, "monitor", "This machine runs no startd, and so no monitor.")
        return
    yield from policy.wiring(config, site)
    yield from hooks.starter(config, site, version)
    yield from node.visibility()
    yield from node.traffic()
    yield from monitor.findings(config, site)
    yield from helper.findings(config, site)
    yield from node.gpu_figures(config)
    yield from node.outage(config, site)
