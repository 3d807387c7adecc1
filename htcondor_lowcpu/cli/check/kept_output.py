"""Whether this access point can keep the output of jobs that are about to be held."""

from __future__ import annotations

import contextlib
import errno
import os
import time
from collections.abc import Iterator

from ... import text
from ...condor.config import Config
from ...condor.settings import Settings
from ...keep.plan import LEAST_BYTES
from ...keep.store import ACL_ATTRIBUTE, DIRECTORY, Store
from .finding import FINE, WARNING, Finding
from .policy import words

_SUBJECT = "output"
_RECENT_SECONDS = 86400
STARTING_SECONDS = 12  # This is run straight after the reconfig that starts the keeper.


def findings(config: Config, site: Settings) -> Iterator[Finding]:
    """None of these keeps a job from running or from being held, so none is an error."""
    if not site.keep_output:
        yield Finding(FINE, _SUBJECT, "LOWCPU_KEEP_OUTPUT is off, so a hold deletes all output.")
        return
    store, deadline = Store.of(config), time.monotonic() + STARTING_SECONDS
    while not store.is_attended() and time.monotonic() < deadline:
        time.sleep(0.5)
    try:
        problems = [*_of_disk(store), *_of_config(config), *_of_recent_copies(store)]
    except OSError as problem:
        problems = [(f"{store.path} cannot be examined: {problem.strerror}.", "")]
    for message, fix in problems:
        yield Finding(WARNING, _SUBJECT, message, fix)
    if not problems:
        yield Finding(FINE, _SUBJECT, f"The output of held jobs is kept in {store.path}.")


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
