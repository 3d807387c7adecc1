"""What the helper and those who ask it agree on.

A question is one line: a word, and then for each job its starter's pid and some of its own pids,
as in `files 40,41,42 50,51`. The answer is lines of JSON. The field "problem" marks a failure.
"""

from __future__ import annotations

import os
import socket
import struct
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..core.process import Process

COUNT = "count"  # Attach a counter to this job's cgroup. Its descriptors come with the answer.
# Have reader.py read that, as the jobs' user.
READINGS = ("files", "waits", "output", "named")
STACKS = "stacks"  # Likewise, but beside other questions, and for up to SLOW_SECONDS.
SLOW_SECONDS = 30
PEERS = "peers"  # Say which processes have the other end of these processes' local connections.
TEST = "test"  # Say what keeps you from doing either.
MOST_PROCESSES = 4000  # In one question.
READER_PATH = f"/usr/local/bin:/usr/bin:/bin:{os.path.dirname(sys.executable)}"  # For its tools.

# A counter's size, and the places of its totals. The last is what the job has sent to itself.
COUNTER_BYTES, SENT, RECEIVED, LOOPED = 4096, 0, 8, 16


def reader_command(what: str, jobs: Iterable[Sequence[int]]) -> list[str]:
    program = (
        f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); "
        "import htcondor_lowcpu.measure.reader as r; r.main()"
    )
    return [sys.executable, "-ISc", program, what, *(",".join(map(str, pids)) for pids in jobs)]


def address(master: Process) -> str:
    """An abstract socket: it leaves no file behind, and each master has its own."""
    return f"\0htcondor-lowcpu-{master.pid}-{master.started}"


def peer_user(link: socket.socket) -> int:
    credentials = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int(struct.unpack("iII", credentials)[1])
