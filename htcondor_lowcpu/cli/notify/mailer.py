"""Sending mail as HTCondor does: through SENDMAIL if there is one, and else through MAIL."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from typing import Any

from ...condor.config import Config, ToolError

# Nothing that a mailer could take for an option, a file, a pipe or another header.
_ADDRESS = re.compile(r"\w[\w.+'=-]{0,63}(@\w[\w.-]{0,252})?", re.ASCII)
_MOST_ADDRESSES = 10
_SYSTEM_PATH = "/bin:/usr/bin:/sbin:/usr/sbin"
_SECONDS = 60


class Mailer:
    def __init__(self, config: Config) -> None:
        """The mailer runs as the user that `config` runs tools as."""
        self._as_user, sendmail = config.as_user, config.get("SENDMAIL") or ""
        self._sendmail = sendmail if "/" in sendmail else shutil.which(sendmail, path=_SYSTEM_PATH)
        self._mail, self._sender = config.get("MAIL"), config.get("MAIL_FROM")
        self._email_domain, self._uid_domain = config.get("EMAIL_DOMAIN"), config.get("UID_DOMAIN")

    def addresses(self, given: str, job_domain: str) -> tuple[str, ...]:
        """The addresses in a list such as NotifyUser. Empty if any word is not plainly one."""
        words = given.replace(",", " ").split()
        if len(words) > _MOST_ADDRESSES or not all(map(_ADDRESS.fullmatch, words)):
            return ()
        own = job_domain if _ADDRESS.fullmatch(f"user@{job_domain}") else ""
        domain = self._email_domain or own or self._uid_domain
        return tuple(w if "@" in w or not domain else f"{w}@{domain}" for w in words)

    def send(self, to: tuple[str, ...], copy_to: tuple[str, ...], subject: str, body: str) -> None:
        if not to:
            raise ToolError("neither the owner's name nor NotifyUser is a mail address")
        if self._sendmail:
            sender = f"From: {self._sender}\n" if self._sender else ""
            headers = f"To: {', '.join(to)}\nSubject: {subject}\nAuto-Submitted: auto-generated\n"
            copy = f"Cc: {', '.join(copy_to)}\n" if copy_to else ""
            _run([self._sendmail, "-t", "-i"], f"{sender}{copy}{headers}\n{body}", self._as_user)
        elif self._mail:
            options = ["-r", self._sender] if self._sender else []
            _run([self._mail, "-s", subject, *options, *to, *copy_to], body, self._as_user)
        else:
            raise ToolError("there is no mailer: set SENDMAIL or MAIL")


def _run(command: list[str], message: str, as_user: dict[str, Any]) -> None:
    # Not a pipe, which a mailer that delivers in the background would keep open.
    with tempfile.TemporaryFile() as output:
        try:
            status = subprocess.run(
                command,
                input=message.encode(),
                stdout=output,
                stderr=output,
                timeout=_SECONDS,
                **as_user,
            ).returncode
        except subprocess.TimeoutExpired:
            raise ToolError(f"{command[0]} had not finished after {_SECONDS} s") from None
        except OSError as problem:
            fix = "Install a mailer, or set SENDMAIL or MAIL"
            raise ToolError(f"cannot run {command[0]}: {problem.strerror}. {fix}") from None
        if status:
            output.seek(0)
            said = " ".join(output.read(300).decode(errors="replace").split())
            raise ToolError(f"{command[0]} exited with status {status}: {said or 'no message'}")
