"""Whether the keeper runs, and whether it and the mailer can do their work as their own user."""

from __future__ import annotations

import contextlib
import errno
import os
import pwd
import time
from collections.abc import Iterator

from ... import text
from ...condor.config import Config, ToolError
from ...condor.settings import Settings
from ...keep.plan import LEAST_BYTES
from ...keep.store import ACL_ATTRIBUTE, DIRECTORY, Store
from ..notify.mailer import Mailer
from .finding import ERROR, FINE, WARNING, Finding, untried
from .policy import words

_RECENT_SECONDS = 86400
STARTING_SECONDS = 12  # This is run straight after the reconfig that starts the keeper.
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
    yield from (found for found in kept_output(config, site) if found.level != FINE or not problems)
    if site.notify and its:
        yield _mail(its)
    if not its and is_needed:
        yield untried("What the keeper's user may ask and send")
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


def kept_output(config: Config, site: Settings) -> Iterator[Finding]:
    """None of these keeps a job from running or from being held, so none is an error."""
    if not site.keep_output:
        yield Finding(FINE, "output", "LOWCPU_KEEP_OUTPUT is off, so a hold deletes all output.")
        return
    store, deadline = Store.of(config), time.monotonic() + STARTING_SECONDS
    while not store.is_attended() and time.monotonic() < deadline:
        time.sleep(0.5)
    try:
        problems = [*_of_disk(store), *_of_config(config), *_of_recent_copies(store)]
    except OSError as problem:
        problems = [(f"{store.path} cannot be examined: {problem.strerror}.", "")]
    for message, fix in problems:
        yield Finding(WARNING, "output", message, fix)
    if not problems:
        yield Finding(FINE, "output", f"The output of held jobs is kept in {store.path}.")


def _of_disk(store: Store) -> Iterator[tuple[str, str]]:
    spool = store.path.parent.stat()
    if store.path.exists():
        status = store.path.stat()
        if status.st_uid != spool.st_uid or status.st_mode & 0o705 != 0o705:
            fix = "Give it the owner of SPOOL and mode 755."
            yield f"No output can be kept or read in {store.path}.", fix
            return
    if not store.is_attended():
        fix = "Run condor_reconfig. If that does not help, see LOWCPU_LOG and the MasterLog."
        yield f"No output is kept, as the keeper does not run or cannot write {store.path}.", fix
        return
    if store.free_bytes() < LEAST_BYTES:
        yield f"No output is kept, as the disk of {store.path} is nearly full.", "Make room there."
    if not spool.st_mode & 0o001:
        yield f"Owners cannot reach their output through {store.path.parent}.", "Give it mode 755."
    try:
        os.getxattr(store.path, ACL_ATTRIBUTE)
    except OSError as problem:
        if problem.errno == errno.EOPNOTSUPP:
            fix = "Make it a link to a directory on a file system with POSIX ACLs."
            yield f"Owners cannot read their output, as {store.path} has no ACLs.", fix


def _of_config(config: Config) -> Iterator[tuple[str, str]]:
    if DIRECTORY not in words(config.get("VALID_SPOOL_FILES")):
        yield "condor_preen will delete the kept output.", f"Add {DIRECTORY} to VALID_SPOOL_FILES."


def _of_recent_copies(store: Store) -> Iterator[tuple[str, str]]:
    """Those that the caller may read show what a schedd or a node has refused."""
    failed = []
    for name in store.names():
        with contextlib.suppress(OSError, ValueError):
            copy = store.read(name)
            is_lost = copy.ended and copy.problem and not copy.files
            if is_lost and time.time() - copy.fetched < _RECENT_SECONDS:
                failed.append(copy)
    if failed:
        last = max(failed, key=lambda copy: copy.fetched)
        message = (
            f"In the last day, no output could be kept of {text.count(len(failed), 'run')}. "
            f"For job {last.job}: {text.inert(last.problem, 200)}."
        )
        yield message, "User condor must be a queue superuser, and able to use condor_tail."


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
