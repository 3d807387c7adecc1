"""Which of a job's files a hold would delete, and which of those can be fetched. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from .. import text
from ..core import named_files
from .store import STDERR, STDOUT

MOST_FILES = 20
ATTRIBUTES = (
    *("Out", "Err", "StreamOut", "StreamErr", "TransferOut", "TransferErr", "TransferOutput"),
    *("ShouldTransferFiles", "FileSystemDomain"),
)
OVER_THE_LIMITS = "over the limits"
_LONGEST_PATH = 200
_BY_KIND = {
    named_files.DIRECTORY: "directories cannot be copied",
    named_files.SPECIAL: "pipes, devices and links out of the job's directory cannot be copied",
    None: "not written yet",
}


class Source(NamedTuple):
    name: str  # As the job knows it.
    path: str  # Within the run's directory.
    selection: tuple[str, ...]  # For condor_tail.


def has_sandbox(job: Mapping[str, Any], slot_domain: str) -> bool:
    """Otherwise the job runs in its owner's directory. `slot_domain` is a FileSystemDomain."""
    wish, domain = str(job.get("ShouldTransferFiles")).upper(), job.get("FileSystemDomain")
    is_shared = isinstance(domain, str) and domain.lower() == slot_domain.lower()
    return wish != "NO" and not (wish == "IF_NEEDED" and is_shared)


def streams_of(job: Mapping[str, Any], in_sandbox: bool = True) -> list[Source]:
    """Of a job with a sandbox: the streams that are written there, or else the other streams."""
    sources: dict[str, Source] = {}
    for attribute, path, selection in (("Out", STDOUT, ()), ("Err", STDERR, ("-stderr",))):
        name = job.get(attribute)
        is_a_file = isinstance(name, str) and name not in ("", "/dev/null")
        is_direct = (
            job.get(f"Stream{attribute}") is True or job.get(f"Transfer{attribute}") is False
        )
        if is_a_file and is_direct != in_sandbox:
            sources.setdefault(str(name), Source(str(name), path, selection))
    return list(sources.values())


def files_of(
    job: Mapping[str, Any], listing: str, have: Container[str]
) -> tuple[list[Source], list[str]]:
    """The files in transfer_output_files that can be fetched, and words on why the others cannot.

    `listing` is the slot's LowCPUOutputFiles, and `have` the names that were fetched earlier.
    A name never becomes an option, or a path of ours.
    """
    kinds, room = named_files.kinds_in(listing), MOST_FILES - len(streams_of(job))
    sources: list[Source] = []
    left_out = defaultdict(list)
    for name in named_files.names(job.get("TransferOutput")):
        kind = kinds.get(named_files.code(name))
        if not listing:
            why = "the node could not look at them first"
        elif kind != named_files.PLAIN:
            is_unlisted = kind is None and len(kinds) >= named_files.MOST_LISTED
            why = OVER_THE_LIMITS if is_unlisted else _BY_KIND.get(kind, _BY_KIND[None])
        elif name.startswith("-") or len(name.split()) > 1:  # The starter splits names at spaces.
            why = (
                "HTCondor cannot copy a running job's file whose name has a space or a leading dash"
            )
        elif len(sources) >= room:
            why = OVER_THE_LIMITS
        else:
            sources.append(Source(name, _path_of(name), ("-no-stdout", name)))
            continue
        if name not in have:
            left_out[why].append(name)
    return sources, [described(names, why) for why, names in left_out.items()]


def described(names: list[str], why: str) -> str:
    return f"{text.some([text.printable(name, 60) for name in names], 5)} ({why})"


def _path_of(name: str) -> str:
    """A long name is cut, and then ends in its code so that it stays unique."""
    path = f"file-{quote(name, safe='')}"
    return (
        path if len(path) <= _LONGEST_PATH else f"{path[:_LONGEST_PATH]}-{named_files.code(name)}"
    )
