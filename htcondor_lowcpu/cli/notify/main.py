"""condor_lowcpu notify: mail each owner one digest of the jobs that they have not heard about."""

from __future__ import annotations

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ... import text
from ...condor import ads, figures, settings
from ...condor.config import Config, ToolError
from ...history.log import Log
from .. import daemons, terminal
from ..errors import OK, UNABLE, CommandError
from ..explain.groups import Job
from . import digest, events, told
from .mailer import Mailer

_CONFIG = Config("SCHEDD", in_process=True)


class Mail(NamedTuple):
    """These names are also the fields of the JSON output."""

    owner: str
    to: tuple[str, ...]
    subject: str
    body: str
    warned: list[str]
    held: list[str]
    recorded: list[str]  # Those that would have been held.
    copy_to: tuple[str, ...]

    def receipt(self) -> str:
        return f"Mailed {', '.join(self.to)}: {self.subject}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dry-run", "-dry-run", action="store_true", help="print the mails, and send none"
    )


def run(options: argparse.Namespace) -> int:
    mails, problems = [], []

    def complain(problem: str) -> None:
        problems.append(problem)
        terminal.warn(problem)

    for mail in _notify(options.dry_run, complain):
        mails.append(mail._asdict())
        if not options.json:
            copy = f"Cc: {', '.join(mail.copy_to)}\n" if mail.copy_to else ""
            whole = f"To: {', '.join(mail.to)}\n{copy}Subject: {mail.subject}\n\n{mail.body}"
            print(whole if options.dry_run else mail.receipt())
    if options.json:
        print(json.dumps({"dry_run": options.dry_run, "mails": mails, "problems": problems}))
    elif not mails and not problems:
        print("No mail is due.")
    return UNABLE if problems else OK


def from_keeper() -> int:
    """Nobody would see its output, so this writes to the log."""
    purpose = "The keeper runs this. By hand, use condor_lowcpu notify."
    argparse.ArgumentParser(description=purpose).parse_args()
    # Only this knob is loaded. The monitor reports mistakes in the others.
    knobs = settings.load({"LOWCPU_NOTIFY": _CONFIG.get("LOWCPU_NOTIFY")}.get)
    log = Log(_CONFIG.get("LOWCPU_LOG") or "")
    for mistake in knobs.problems:
        log.problem(f"notify: {mistake}")
    if not knobs.notify:
        return OK
    try:
        for mail in _notify(False, lambda problem: log.problem(f"notify: {problem}")):
            log.say(mail.receipt())
    except Exception as problem:
        log.problem(f"notify: {problem if isinstance(problem, CommandError) else repr(problem)}")
        return UNABLE
    return OK


def _notify(dry_run: bool, complain: Callable[[str], None]) -> Iterator[Mail]:
    """Each mail, once it has been sent. One that fails is not recorded, and so stays due."""
    mailer, directory = Mailer(_CONFIG), _CONFIG.get("LOG") or ""
    administrator = _CONFIG.get("LOWCPU_NOTIFY_COPY") or ""
    copy_to = mailer.addresses(administrator, "")
    if administrator and not copy_to:
        complain(f"LOWCPU_NOTIFY_COPY = {text.inert(administrator, 60)} is not mail addresses")
    try:
        with told.opened(directory, time.time(), dry_run) as record:
            jobs, now = _ask(complain), time.time()
            if not dry_run:
                record.keep_only(set(map(events.event_of, jobs)))
            due = defaultdict(list)
            for job in jobs:
                if events.is_news(job, now) and events.event_of(job) not in record.events:
                    due[job.string("Owner"), _addresses(mailer, job)].append(job)
            for (owner, to), news in due.items():
                if record.has_had_enough((owner, to)):
                    continue
                mail = _mail(owner, to, copy_to, news, now)
                if not dry_run:
                    try:
                        mailer.send(to, copy_to, mail.subject, mail.body)
                    except ToolError as problem:
                        complain(f"the mail to {text.inert(owner)} must wait: {problem}")
                        continue
                    record.add((owner, to), list(map(events.event_of, news)))
                yield mail
    except OSError as problem:
        fix = " Run this as root or as user condor." * isinstance(problem, PermissionError)
        where = f"{directory}/{told.FILE_NAME}"
        raise CommandError(f"cannot keep track in {where}: {problem.strerror}.{fix}") from None


def _addresses(mailer: Mailer, job: Job) -> tuple[str, ...]:
    domain = job.string("UidDomain")
    named = mailer.addresses(job.string("NotifyUser"), domain)
    return named or mailer.addresses(job.string("Owner"), domain)


def _mail(
    owner: str, to: tuple[str, ...], copy_to: tuple[str, ...], news: list[Job], now: float
) -> Mail:
    host = _CONFIG.get("FULL_HOSTNAME") or "this access point"
    body = digest.body(news, host, _CONFIG.get("LOWCPU_NOTIFY_HELP") or "", now)
    warned, held, recorded = (
        [job.name for job in news if events.kind_of(job) == kind]
        for kind in (events.WARNED, events.HELD, events.RECORDED)
    )
    return Mail(owner, to, digest.subject(news), body, warned, held, recorded, copy_to)


def _ask(complain: Callable[[str], None]) -> list[Job]:
    with daemons.asking("this machine's schedd", "Run this on an access point whose schedd is up."):
        queue = ads.htcondor().Schedd().query(events.JOBS, events.PROJECTION)
    try:
        slots = daemons.query_collector(None, "Startd", events.SLOTS, figures.PROJECTION)
    except CommandError as problem:
        complain(f"only holds can be mailed: {problem.message}")
        slots = []
    return events.jobs_of(queue, [figures.figures_of(slot) for slot in slots])
