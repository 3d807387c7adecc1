"""The trial's loop: measure the command, judge it, and show how it stands."""

from __future__ import annotations

import time
from signal import SIGTERM

from ... import text
from ...core import evidence
from ...core.remedies import remedy
from ...core.verdict import Diagnosis
from ...diagnose import scene, stall
from ...measure import sampler, services
from ...measure.reader import OwnReader, Question
from ...measure.slow_reading import SlowReading
from ..terminal import say
from .command import Command
from .course import Course, Hold
from .display import LiveLine, wrapped
from .job import CommandJob
from .output import OutputWatch
from .retries import STEP_SECONDS, RetryWatch, retried


def follow(
    command: Command, course: Course, live: LiveLine, kill: bool, output: OutputWatch | None
) -> None:
    """Until it ends or, with `kill`, stalls."""
    began, proc = time.monotonic(), command.proc
    job, reader, retries = CommandJob(command), OwnReader(proc), RetryWatch(proc)
    while command.status is None and not (kill and course.hold) and command.signal != SIGTERM:
        _wait(command, course, retries)
        now, held_before = time.monotonic() - began, course.hold
        plan = course.ledger.plan(now)
        if sampler.seeks_service(job, plan):
            seeker = services.Seeker(job.service, plan, Question(0, job.pids()))
            services.search([seeker], proc, reader, job.network.sockets)
        sample = sampler.sample(job, plan)
        if (pids := sampler.files_to_read(job, sample)) is not None:
            answers = reader.read("files", [Question(0, pids)])
            sample = sampler.with_files(job, plan, sample, pids, answers, reader.has_rights)
        written = min(output.written - began, now) if output else 0.0
        course.add(sample, command.status is not None, written)
        if course.hold and not held_before:
            course.processes = evidence.table(job.processes())
            retry = retried(retries.of_last(course.rule.timeout))
            course.diagnosis = _diagnose(course, job, retry)
            say(wrapped(f"condor_lowcpu: a job would be held now. {_why(course, course.hold)}"))
            if course.diagnosis and course.diagnosis.stacks:
                say("\n".join(["", *course.diagnosis.stacks, "", ""]))
        live.show(course)


def _wait(command: Command, course: Course, retries: RetryWatch) -> None:
    """For one interval. While the command is quiet, that is spent watching for retries."""
    if course.hold or course.is_busy:
        retries.pause()
        command.wait(course.interval)
        return
    pids = [process.pid for process in command.alive()]
    deadline = time.monotonic() + course.interval
    while time.monotonic() < deadline and command.status is None and command.signal != SIGTERM:
        command.wait(STEP_SECONDS)
        retries.step(pids)


def _diagnose(course: Course, job: CommandJob, retry: scene.Retry | None) -> Diagnosis | None:
    seen = scene.observe(job.network.proc, job.network.sockets(), job.processes(), job.owner())
    if not seen.processes:
        return None
    # A command that serves is woken by its clients' connections, which are no calls of its own.
    if not any(link.state == "listening" for link in seen.links):
        seen = seen._replace(retry=retry)
    reading = SlowReading.as_own_user("stacks", job.pids())
    while (answers := reading.answers()) is None:
        time.sleep(STEP_SECONDS)
    ledger = course.ledger
    ledger.diagnosed(stall.diagnose(seen, stall.use_of(ledger.cpu), course.rule.timeout, answers))
    return ledger.verdict.diagnosis


def _why(course: Course, hold: Hold) -> str:
    rule, diagnosis = course.rule, course.diagnosis
    opening = (
        f"It wrote nothing for {text.duration(course.output_timeout)}"
        if hold.silent
        else f"It used {text.percent(hold.window_percent)} of a core over the last "
        f"{text.duration(rule.timeout)} (limit: {rule.limit:g}%)"
    )
    if not diagnosis:
        return f"{opening}; {course.ledger.verdict.why}."
    return f"{opening}; {diagnosis.private}. {remedy(diagnosis.cause, diagnosis)}".rstrip()
