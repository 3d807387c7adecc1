"""What the access point has kept of a held job's output, or why it has nothing."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from ... import text
from ...condor import ads, settings
from ...condor.config import Config
from ...core import named_files
from ...keep import sources
from ...keep.store import DAYS, STDERR, STDOUT, Copy, Store
from ..jobs import JobId

_LINES, _TAIL_BYTES, _LINE_LENGTH = 10, 8192, 200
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


def of_held_run(job: ads.Ad, timeout: float, config: Config, now: float) -> Kept:
    """For a job whose latest run we held. `timeout` is the one that it broke, or 0."""
    store, values, name = Store.of(config), ads.literals(job, sources.ATTRIBUTES), latest_run(job)
    earlier = of_earlier_runs(job, config, but=name)
    try:
        copy = store.read(name)
        if not copy.attempts:  # It has only stacks.
            raise FileNotFoundError
        kept = _described(copy, store.directory(copy))
    except FileNotFoundError:
        age = now - (ads.number(job, "EnteredCurrentStatus") or now)
        kept = Kept(_why_nothing(values, timeout, age, store, config))
    except PermissionError:
        kept = Kept([f"Only its owner and root may read its output, in {store.path / name}."])
    except (OSError, ValueError) as problem:
        where = store.path / name
        kept = Kept(
            [f"What was kept of its output is in {where}, but cannot be listed: {problem}."],
            str(where),
        )
    if kept.files or _had_sandbox(job):
        kept.explanation.append(_UNNAMED)
    else:  # Its record may tell of a failure, though there was nothing to copy.
        kept = Kept(["It ran on a shared file system, so the files that it wrote are still there."])
    kept = with_files_in_place(job, kept)
    return kept._replace(
        explanation=kept.explanation + earlier.explanation, earlier=earlier.earlier
    )


def _had_sandbox(job: ads.Ad) -> bool:
    """A held job's ad does not name its slot's FileSystemDomain, but shows what was transferred."""
    wish = ads.string(job, "ShouldTransferFiles").upper()
    # A transfer may be too quick to set the second, and a schedd's restart loses the third.
    started, *transferred = (
        ads.number(job, name) or 0
        for name in ("JobCurrentStartDate", "TransferInStarted", "JobCurrentStartTransferInputDate")
    )
    return wish != "NO" and (wish != "IF_NEEDED" or max(transferred) >= started)


def with_files_in_place(job: ads.Ad, kept: Kept) -> Kept:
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


def saving(path: str) -> str:
    """The command that copies a file aside."""
    return shlex.join(["cp", "--backup=numbered", path, f"{path}.held"])


def latest_run(job: ads.Ad) -> str:
    start = ads.literal(job, "JobCurrentStartDate")
    return f"{JobId.of(job)}-{start}"


def of_earlier_runs(job: ads.Ad, config: Config, but: str = "") -> Kept:
    store = Store.of(config)
    try:
        names = store.names(str(JobId.of(job)))
    except OSError:
        names = []
    paths = [str(store.path / name) for name in reversed(names) if name != but]
    sentences = [f"The output of earlier runs is in {text.some(paths, 3)}."] if paths else []
    return Kept(sentences, earlier=tuple(paths))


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
        {"name": file.name, "lines": last_lines(directory / file.path)}
        for file in streams
        if file.size
    )
    if streams and not tails:
        sentences.append("It had printed nothing. A program must flush its output for it to show.")
    files = tuple(file._asdict() for file in copy.files)
    return Kept(sentences, str(directory), files, tails, not_kept=copy.not_kept)


def last_lines(path: Path) -> list[str]:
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
