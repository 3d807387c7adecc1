"""The job router's translate hook. Its output replaces the job, so it only ever appends."""

from __future__ import annotations

from .. import isolation

_SECONDS = 10


def additions(job: bytes) -> bytes:
    """The lines to put after the job's own. An attribute's last line is the one that counts."""
    lines = isolation.call(lambda: _advice(job), _SECONDS)
    separator = "\n" if lines and not job.endswith(b"\n") else ""
    return (separator + "".join(f"{line}\n" for line in lines)).encode()


def _advice(job: bytes) -> list[str]:
    from . import advice

    return advice.for_router(job)
