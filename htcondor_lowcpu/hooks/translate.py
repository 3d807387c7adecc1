"""The job router's translate hook. Its output replaces the job, so it only ever appends."""

from __future__ import annotations

import sys

from ..condor import isolation

_SECONDS = 10


def main() -> int:
    # The input is the route on one line, a line of dashes, and the job.
    job = sys.stdin.buffer.read().split(b"\n------\n", 1)[-1]
    try:
        # An attribute's last line is the one that counts, so ours go after the job's own.
        lines = isolation.call(lambda: _advice(job), _SECONDS)
        separator = "\n" if lines and not job.endswith(b"\n") else ""
        job += (separator + "".join(f"{line}\n" for line in lines)).encode()
    except Exception as problem:  # The job goes through whatever is broken.
        print(f"htcondor-lowcpu added no defaults: {problem!a:.200}", file=sys.stderr)
    sys.stdout.buffer.write(job)
    return 0


def _advice(job: bytes) -> list[str]:
    from . import advice

    return advice.for_router(job)
