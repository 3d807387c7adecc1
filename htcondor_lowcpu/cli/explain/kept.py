"""What the access point has kept of a held job's output and stacks, or why it has nothing."""

from __future__ import annotations

import contextlib
import itertools
import os
from pathlib import Path
from typing import Any, NamedTuple

from ... import text
from ...condor import ads, settings
from ...condor.attributes import LINE_BREAK
from ...condor.config import Config
from ...condor.figures import Figures
from ...condor.hold import is_ours, split_reason
from ...condor.job_status import REMOVED
from ...core import named_files
from ...core.states import WORKING
from ...keep import sources
from ...keep.store import DAYS, STACKS, STDERR, STDOUT, Copy, Store
from ..jobs import JobId, is_on_a_slot

_LINES, _TAIL_BYTES, _LINE_LENGTH = 10, 8192, 200
_MOST_FRAMES = 12
_SAFE_TIMEOUT = 180
_NEXT_TIME = "To keep it next time, submit with stream_output = true and stream_error = true."
_UNNAMED = (
    "Any other files that it wrote in its directory on the node are lost. To keep them next time, "
    "name them in transfer_output_files, or write them to a shared file system."
)


class Kept(NamedTuple):
    """These names are also the fields of the JSON output."""

    explanation: list[str]
    directory: str | None = None
    files: tuple[dict[str, Any], ...] = ()
    last_lines: tuple[dict[str, Any], ...] = ()  # Each with `name` and `lines`.
    earlier: tuple[str, ...] = ()  # The directories of its earlier runs.
    not_kept: tuple[str, ...] = ()  # The named files that were left out, and why.
    in_place: tuple[str, ...] = ()  # The owner's own output files, which a new run empties.

    def printed_lines(self) -> list[str]:
        printed = []
        for file in self.last_lines:
            printed += ["", f"The last lines of {text.printable(file['name'], 100)}:"]
            printed += [f"  | {line}" for line in file["lines"]]
        return printed


class Stack(NamedTuple):
    """These names are also the fields of the JSON output."""

    lines: list[str]  # A heading, and the top frames of the thread that the diagnosis blames.
    file: str | None  # Where the access point keeps the stacks of all of the job's threads.

    def printed_lines(self) -> list[str]:
        rest = [f"All of its stacks are in {self.file}"] if self.file else []
        return ["", "Where it was stuck:", *(f"  | {line}" for line in self.lines), *rest]


def stack_of(job: ads.Ad, config: Config | None, slot: Figures | None) -> Stack | None:
    """For a job that has notice of a hold, or was held. `config` is as for `output_of`."""
    # Under a short output timeout, a job has notice whenever the news of its writes is late.
    published = slot.stacks if slot and (slot.next_hold or slot.state != WORKING) else None
    lines, file = (published or "").split(LINE_BREAK), None
    if config and (published or _was_ended_by_us(job)):
        path = Store.of(config).path / _latest_run(job) / STACKS
        with contextlib.suppress(OSError):
            stored, file = path.read_text(errors="replace").splitlines(), str(path)
            lines = lines if published else stored
    first = [text.printable(line) for line in itertools.takewhile(bool, lines)]
    return Stack(first[: 1 + _MOST_FRAMES], file) if first else None


def output_of(job: ads.Ad, config: Config | None, now: float) -> Kept:
    """`config` is the access point's, or None if that is another machine."""
    if not _was_ended_by_us(job):
        running = _latest_run(job) if is_on_a_slot(job) else ""
        return _with_earlier_runs(job, Kept([]), Store.of(config), running) if config else Kept([])
    if not config:
        there = "To see its output, run condor_lowcpu explain on its access point."
        return _with_files_in_place(job, Kept([there]))
    _, tag = split_reason(ads.string(job, "HoldReason") or ads.string(job, "LastHoldReason"))
    return of_held_run(job, tag.timeout if tag else 0, config, now)


def _was_ended_by_us(job: ads.Ad) -> bool:
    """A removal renames the attributes of the hold."""
    return is_ours(job) or (ads.number(job, "JobStatus") == REMOVED and is_ours(job, "Last"))


def of_held_run(job: ads.Ad, timeout: float, config: Config, now: float) -> Kept:
    """For a job whose latest run we held. `timeout` is the one that it broke, or 0."""
    store, name = Store.of(config), _latest_run(job)
    where = store.path / name
    try:
        copy = store.read(name)
        if not copy.attempts:  # It has only stacks.
            raise FileNotFoundError
        kept = _described(copy, store.directory(copy))
    except FileNotFoundError:
        age = now - (ads.number(job, "EnteredCurrentStatus") or now)
        kept = Kept(
            _why_nothing(ads.literals(job, sources.ATTRIBUTES), timeout, age, store, config)
        )
    except PermissionError:
        kept = Kept([f"Only its owner and root may read its output, in {where}."])
    except (OSError, ValueError) as problem:
        why = f"What was kept of its output is in {where}, but cannot be listed: {problem}."
        kept = Kept([why], str(where))
    if kept.files or _had_sandbox(job):
        kept.explanation.append(_UNNAMED)
    else:  # Its record may tell of a failure, though there was nothing to copy.
        kept = Kept(["It ran on a shared file system, so the files that it wrote are still there."])
    return _with_earlier_runs(job, _with_files_in_place(job, kept), store, but=name)


def _had_sandbox(job: ads.Ad) -> bool:
    """A held job's ad does not name its slot's FileSystemDomain, but shows what was transferred."""
    wish = ads.string(job, "ShouldTransferFiles").upper()
    # A transfer may be too quick to set the second, and a schedd's restart loses the third.
    started, *transferred = (
        ads.number(job, name) or 0
        for name in ("JobCurrentStartDate", "TransferInStarted", "JobCurrentStartTransferInputDate")
    )
    return wish != "NO" and (wish != "IF_NEEDED" or max(transferred) >= started)


def _with_files_in_place(job: ads.Ad, kept: Kept) -> Kept:
    """Add the streams that went straight to the owner's files."""
    values = ads.literals(job, sources.ATTRIBUTES)
    streams = sources.streams_of(values, in_sandbox=False)
    if not _had_sandbox(job):
        streams = sources.streams_of(values) + streams
    paths = tuple(os.path.join(ads.string(job, "Iwd"), stream.name) for stream in streams)
    if not paths:
        return kept
    sentence = (
        f"It wrote straight to your own output files: {' and '.join(paths)}. "
        "Copy them before you release it, as a new run empties them."
    )
    return kept._replace(explanation=[sentence, *kept.explanation], in_place=paths)


def _latest_run(job: ads.Ad) -> str:
    return f"{JobId.of(job)}-{ads.literal(job, 'JobCurrentStartDate')}"


def _with_earlier_runs(job: ads.Ad, kept: Kept, store: Store, but: str) -> Kept:
    try:
        names = store.names(str(JobId.of(job)))
    except OSError:
        names = []
    paths = [str(store.path / name) for name in reversed(names) if name != but]
    sentences = [f"The output of earlier runs is in {text.some(paths, 3)}."] if paths else []
    return kept._replace(explanation=kept.explanation + sentences, earlier=tuple(paths))


def _described(copy: Copy, directory: Path) -> Kept:
    left_out = [f"Not kept: {'; '.join(copy.not_kept)}."] if copy.not_kept else []
    if not copy.files and (copy.problem or not left_out):
        why = copy.problem or "it was held before the copy was complete"
        left_out = [f"Its output could not be kept: {why}.", *left_out, _NEXT_TIME]
    if not copy.files:
        return Kept(left_out, not_kept=copy.not_kept)
    listed = [f"{file.path}{' (its end)' if file.cut else ''}" for file in copy.files]
    sentences = [
        f"These files, as of shortly before the hold, are kept for {DAYS} days in {directory}: "
        f"{text.some(listed, 6)}.",
        *left_out,
    ]
    if copy.problem:
        sentences.append(f"The last attempt to copy it was incomplete: {copy.problem}.")
    streams = [file for file in copy.files if file.path in (STDOUT, STDERR)]
    tails = tuple(
        {"name": file.name, "lines": _last_lines(directory / file.path)}
        for file in streams
        if file.size
    )
    if streams and not tails:
        sentences.append("It had printed nothing. A program must flush its output for it to show.")
    files = tuple(file._asdict() for file in copy.files)
    return Kept(sentences, str(directory), files, tails, not_kept=copy.not_kept)


def _last_lines(path: Path) -> list[str]:
    """Safe to print."""
    with open(path, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        lines = file.read(_TAIL_BYTES).splitlines()[-_LINES:]
    return [
        text.printable(line.decode(errors="replace").expandtabs(), _LINE_LENGTH) for line in lines
    ]


def _why_nothing(
    job: dict[str, Any], timeout: float, age: float, store: Store, config: Config
) -> list[str]:
    if not (sources.streams_of(job) or named_files.names(job.get("TransferOutput"))):
        nothing = "It has no output to keep. Next time, submit it with output and error files."
        return [] if sources.streams_of(job, in_sandbox=False) else [nothing]
    if not settings.load({"LOWCPU_KEEP_OUTPUT": config.get("LOWCPU_KEEP_OUTPUT")}.get).keep_output:
        why = "this access point does not keep output (LOWCPU_KEEP_OUTPUT)"
    elif age > DAYS * 86400:
        why = f"copies are deleted after {DAYS} days"
    elif not store.is_attended():
        why = "this access point cannot keep output; its administrator can run condor_lowcpu check"
    elif 0 < timeout < _SAFE_TIMEOUT:
        why = "a timeout under three minutes can leave no time to copy it"
    else:
        why = "its node gave no notice of the hold, or there was no room on the access point"
    return [f"There is no copy of its output: {why}.", _NEXT_TIME]
