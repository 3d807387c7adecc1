"""Whether the keeper runs, and whether it and the mailer can do their work as their own user."""

from __future__ import annotations

import contextlib
import os
import pwd
from collections.abc import Iterator

from ... import text
from ...condor.config import Config, ToolError
from ...condor.settings import Settings
from ..notify.mailer import Mailer
from . import kept_output
from .finding import ERROR, FINE, WARNING, Finding
from .policy import words

_TEST_MAIL = "[Condor] A test by condor_lowcpu check", "Owners can be mailed about their jobs.\n"
_READ_ACCESS = "Put that user in ALLOW_READ there, and give it a token if READ needs one."


def findings(config: Config, site: Settings, daemons: list[str]) -> Iterator[Finding]:
    """`daemons` is the master's DAEMON_LIST."""
    is_needed = site.keep_output or site.notify
    if "lowcpu_keeper" not in daemons and is_needed:
        message = "No output is kept and no mail is sent, as DAEMON_LIST lacks LOWCPU_KEEPER."
        fix = "Set DAEMON_LIST in a file that is read before zz-lowcpu.conf."
        yield Finding(WARNING, "output", message, fix)
        return
    its = _as_keeper(config)
    problems = list(_collectors(its)) if its and is_needed else []
    yield from problems
    yield from (
        found for found in kept_output.findings(config, site) if found.level != FINE or not problems
    )
    if site.notify and its:
        yield _mail(its)
    if not its and is_needed:
        message = "What the keeper's user may ask and send was not tried."
        yield Finding(WARNING, "access", message, "Run this as root.")
    if "lowcpuretries" not in " ".join(words(config.get("START_VANILLA_UNIVERSE"))):
        message = (
            "A job with LowCPURetries avoids no machine: START_VANILLA_UNIVERSE is overwritten."
        )
        yield Finding(
            WARNING, "policy", message, "Set it in a file that is read before zz-lowcpu.conf."
        )


def _as_keeper(config: Config) -> Config | None:
    """One that runs tools as the owner of SPOOL. None if the caller cannot become that user."""
    with contextlib.suppress(OSError):
        spool = os.stat(config.get("SPOOL") or "")
        if os.geteuid() == spool.st_uid:
            return config
        if os.geteuid() == 0:
            groups = []
            with contextlib.suppress(KeyError):  # CONDOR_IDS need name no account.
                groups = os.getgrouplist(pwd.getpwuid(spool.st_uid).pw_name, spool.st_gid)
            return config._replace(ids=(spool.st_uid, spool.st_gid, *groups))
    return None


def _collectors(its: Config) -> Iterator[Finding]:
    for pool in ("", *words(its.get("FLOCK_COLLECTOR_HOSTS"))):
        try:
            its.run("condor_status", *("-pool", pool) * bool(pool), "-limit", "1", "-af", "Name")
        except ToolError as problem:
            message = (
                f"The keeper's user cannot ask the collector {pool}".rstrip()
                + f", so no output is kept and no owner is warned: {problem}"
            )
            yield Finding(WARNING, "output", f"{message.rstrip('.')}.", _READ_ACCESS)


def _mail(its: Config) -> Finding:
    """Only a real mail can show that a mailer works. It goes where HTCondor's own mail does."""
    mailer = Mailer(its)
    to = mailer.addresses(its.get("CONDOR_ADMIN") or "", "") or mailer.addresses("root", "")
    try:
        mailer.send(to, (), *_TEST_MAIL)
    except ToolError as problem:
        message = f"LOWCPU_NOTIFY is on, but the keeper's user cannot send mail: {problem}."
        return Finding(ERROR, "mail", message)
    return Finding(FINE, "mail", f"The mailer took a test mail to {text.some(list(to), 3)}.")
