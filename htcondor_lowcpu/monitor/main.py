"""The monitor's command line."""

from __future__ import annotations

import argparse
import contextlib
import os
import resource
import sys
import traceback

from ..condor import isolation
from ..condor.config import Config, ToolError
from ..condor.startd import local_name
from ..history.log import Log
from ..lifetime import leave
from .daemon import Daemon


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="monitor", description="Publish each slot's recent CPU use. The startd runs this."
    )
    parser.add_argument("--once", action="store_true", help="sample briefly, print and exit")
    parser.add_argument("--bin", default="", help="the directory of HTCondor's tools")
    parser.add_argument("--local-name", default="", help="the startd's local name, if it has one")
    parser.add_argument("--startd", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    config = Config("STARTD", options.local_name, options.bin)
    # A few files stay open for each job.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if options.once:
        return _once(config)
    if not options.startd:
        parser.error("the startd runs this; to look by hand, use --once")
    # A daemon tells its children its pid and its address.
    address = "".join(os.environ.get("CONDOR_INHERIT", "").split()[1:2])
    name = options.local_name or local_name(os.getppid())
    leave(_serve(config._replace(local_name=name, address=address)))


def _once(config: Config) -> int:
    from . import once  # It needs psutil, which the long-running monitor can do without.

    try:
        once.show(config)
    except ToolError as problem:
        print(f"monitor: {problem}", file=sys.stderr)
        return 1
    return 0


def _serve(config: Config) -> int:
    log = Log()
    try:
        log.path = _log_path(config) or ""
        Daemon(config, os.getppid(), log).run()
    except BrokenPipeError:
        os._exit(0)  # The startd has gone, and with it the reader of what is left to flush.
    except Exception:
        for line in traceback.format_exc().splitlines():
            log.say(f"PROBLEM: {line}")
        return 1
    return 0


def _log_path(config: Config) -> str | None:
    """A pilot may lack HTCondor's tools, and the log is the only place in which to say so."""
    with contextlib.suppress(ToolError):
        return config.get("LOWCPU_LOG")
    with contextlib.suppress(isolation.Failed):
        return isolation.call(lambda: config._replace(in_process=True).get("LOWCPU_LOG"), 20)
    return None
