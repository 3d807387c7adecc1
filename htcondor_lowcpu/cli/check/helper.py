"""The helper: whether it really answers, and which jobs it counts exactly."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Iterator

from ... import text
from ...condor import ads
from ...condor.config import Config, ToolError
from ...condor.processes import find_startd
from ...condor.settings import Settings
from ...condor.startd import Startd
from ...measure.helper_client import HelperClient
from ...measure.helper_socket import READER_PATH
from ...measure.procfs import UNREADABLE, Procfs
from .finding import FINE, WARNING, Finding, untried

_SUBJECT = "inspector"
_STARTING_SECONDS = 10  # This is run straight after the reconfig that starts the helper.
_RESTART = "Run condor_reconfig, and see that no later file sets DAEMON_LIST anew."


def findings(config: Config, site: Settings) -> Iterator[Finding]:
    # Without a startd there is nothing to ask about, and the monitor's own check says so.
    with contextlib.suppress(ToolError, *UNREADABLE):
        startd = find_startd(config)
        is_rootless = Procfs().real_user(startd) != 0
        if is_rootless:
            yield Finding(
                FINE, _SUBJECT, "No helper is needed, as the jobs have the monitor's user."
            )
        elif not site.inspect:
            yield Finding(FINE, _SUBJECT, "The helper is off, so file I/O spares no job.")
        elif os.geteuid() != 0:
            yield untried("Whether the helper answers")
        else:
            yield _answers(HelperClient(Procfs(), startd))
        if site.inspect or is_rootless:
            yield _stacks(config.get("LOWCPU_INSPECTOR") or "")
        yield from _counted_jobs(config)


def _answers(client: HelperClient) -> Finding:
    deadline = time.monotonic() + _STARTING_SECONDS
    while not (abilities := client.test()) and time.monotonic() < deadline:
        time.sleep(1)
    problem = "; ".join(sorted(client.problems))
    if "counts" in abilities:
        return Finding(FINE, _SUBJECT, "The helper answers, and can count traffic exactly.")
    if "reads" in abilities:
        message = f"The helper answers, but cannot count traffic ({problem}), so that is estimated."
        return Finding(WARNING, _SUBJECT, message, "That needs Linux 5.7, and bpf() for root.")
    message = f"The helper failed: {problem}. A hung job that still wakes up will not be held."
    return Finding(WARNING, _SUBJECT, message, _RESTART)


def _stacks(helper: str) -> Finding:
    """Stacks are an extra, so what is missing is no fault."""
    path, missing = f"{READER_PATH}:{os.path.dirname(helper)}", []
    if os.uname().machine != "x86_64":
        missing.append("native frames, which need x86_64")
    elif not shutil.which("eu-stack", path=path):
        missing.append("native frames, which need the package elfutils")
    if Procfs().has_yama():
        missing.append("Python's frames, which Yama keeps from py-spy")
    elif not shutil.which("py-spy", path=path):
        missing.append("Python's frames, which need py-spy in /usr/local/bin")
    has = f"lack {', and '.join(missing)}" if missing else "have native frames and Python's"
    return Finding(FINE, "stacks", f"A hung job's stacks will {has}.")


def _counted_jobs(config: Config) -> Iterator[Finding]:
    slots = Startd(config).public_ads(["JobId", "LowCPUIOSource"])
    for source, how in (("counter", "counted exactly"), ("sockets", "estimated from sockets")):
        jobs = [ads.string(s, "JobId") for s in slots if ads.string(s, "LowCPUIOSource") == source]
        if jobs:
            quiet = text.count(len(jobs), "quiet job")
            yield Finding(FINE, "traffic", f"That of {quiet} is {how}: {text.some(jobs, 20)}.")
