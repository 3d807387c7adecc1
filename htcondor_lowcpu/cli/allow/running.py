"""Giving running jobs more time. An edit never reaches a node, so the request goes by a login."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator

from ... import text
from ...condor import ads
from ...condor.figures import ABSENT, Figures
from ...core import allowance
from ...core.kinds.cpu import CPU
from ...core.rule import CUT_OFF
from .. import terminal
from ..errors import CommandError
from ..jobs import JobId, Queue, fresh_slots

# On a large node, the monitor looks at a busy job's processes only every three minutes.
PATIENCE_SECONDS = 240
ENTERING_SECONDS = 45
ATTRIBUTES = ("GlobalJobId", "StartdIpAddr", "JobCurrentStartDate")
_AGAIN = "If the job is suspended or only starting, try again when it runs"
_BEHIND_CCB = (
    "The node is behind CCB, so it must be able to connect to this command, on a port other "
    "than 9618. A firewall may forbid that"
)
_NO_SHELL = (
    "The job runs as an account without a shell, such as nobody. The node's administrator can "
    "mend that: see troubleshooting.md in this package's manual"
)
_AT_ONCE = 16
_STAGGER_SECONDS = 0.3  # The schedd has few workers, and each login takes one for a moment.
_POLL_SECONDS = 2
_LOGOUT_SECONDS = 10
_STARTING_SECONDS = 30  # HTCondor cannot find a starter until that has sent its first update.


class _Login:
    """It stays open, with the request in sight of the monitor, until it is closed."""

    def __init__(self, queue: Queue, job: ads.Ad, seconds: int) -> None:
        request = allowance.request(seconds)
        self._command = ["condor_ssh_to_job", *queue.reach, str(JobId.of(job)), *request]
        started = ads.literal(job, "JobCurrentStartDate")
        self._ready = started + _STARTING_SECONDS if isinstance(started, int) else 0
        self._is_behind_ccb = "CCBID=" in str(ads.literal(job, "StartdIpAddr"))
        self._open()

    def _open(self) -> None:
        self._opened, self._said = time.time(), tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=self._said, stderr=self._said
        )

    def failure(self) -> str:
        """Why it has failed, if it has. One to a job that was only starting is opened again."""
        if self._process.poll() is None:
            is_late = time.time() > max(self._opened, self._ready) + ENTERING_SECONDS
            if is_late and allowance.ENTERED not in self._output():
                self._process.kill()
                return self._failed(f"it got no answer in {ENTERING_SECONDS} s")
            return ""
        if self._opened < self._ready:
            self.close()
            self._open()
            return ""
        return self._failed(
            self._output()[:300].rstrip(".") or f"status {self._process.returncode}"
        )

    def _output(self) -> str:
        return " ".join(os.pread(self._said.fileno(), 8192, 0).decode(errors="replace").split())

    def _failed(self, why: str) -> str:
        hint = _BEHIND_CCB if self._is_behind_ccb else _AGAIN
        if "account is currently not available" in why:
            hint = _NO_SHELL
        return f"condor_ssh_to_job failed: {why}. {hint}"

    def close(self) -> None:
        try:
            self._process.communicate(timeout=_LOGOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._said.close()


def extend(queue: Queue, jobs: list[ads.Ad], seconds: int) -> dict[JobId, Figures | str | None]:
    """Each job's slot once that shows the new timeout, or what went wrong. None if not at risk."""
    results: dict[JobId, Figures | str | None] = dict.fromkeys(map(JobId.of, jobs))
    slots = _slots_of(queue, jobs)
    at_risk = [job for job in jobs if not _cannot_be_held(slots.get(JobId.of(job)))]
    with terminal.Progress() as progress:
        for first in range(0, len(at_risk), _AT_ONCE):
            waiting = text.count(len(at_risk) - first, "running job")
            progress.show(f"Waiting for the nodes of {waiting} ...", at_once=True)
            results.update(_extend_some(queue, at_risk[first : first + _AT_ONCE], seconds))
    return results


def _cannot_be_held(slot: Figures | None) -> bool:
    """A job that is spared only while its access point is out of reach will soon be at risk."""
    if slot is None:
        return False
    cpu = slot.rule(CPU)
    is_waived = cpu.timeout is not None and not slot.enforced_timeouts and cpu.problem != CUT_OFF
    return slot.monitor == ABSENT or is_waived


def _extend_some(
    queue: Queue, jobs: list[ads.Ad], seconds: int
) -> Iterator[tuple[JobId, Figures | str]]:
    with contextlib.ExitStack() as stack:
        waiting = {}
        for job in jobs:
            try:
                login = _Login(queue, job, seconds)
            except OSError as problem:
                yield JobId.of(job), f"cannot run condor_ssh_to_job: {problem.strerror}"
                continue
            stack.callback(login.close)
            waiting[JobId.of(job)] = job, login
            time.sleep(_STAGGER_SECONDS)

        deadline = time.monotonic() + PATIENCE_SECONDS
        while waiting and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            slots = _slots_of(queue, [job for job, _ in waiting.values()])
            for name, (_, login) in list(waiting.items()):
                slot = slots.get(name)
                if result := slot if slot and (slot.allowed or 0) >= seconds else login.failure():
                    del waiting[name]
                    yield name, result
        patience = text.duration(PATIENCE_SECONDS)
        for name in waiting:
            yield (
                name,
                f"the job was entered, but no word came from its node in {patience}. {_AGAIN}",
            )


def _slots_of(queue: Queue, jobs: list[ads.Ad]) -> dict[JobId, Figures]:
    """None are known while neither their startds nor the collector answer."""
    try:
        return {job: slot for job, (slot, _) in fresh_slots(queue.pool, jobs).items()}
    except CommandError:
        return {}
