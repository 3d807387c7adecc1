"""What the helper and those who ask it agree on."""

from __future__ import annotations

import socket
import struct

from ..core.process import Process

MOST_PROCESSES = 500  # In one question.


def address(master: Process) -> str:
    """An abstract socket: it leaves no file behind, and each master has its own."""
    return f"\0htcondor-lowcpu-{master.pid}-{master.started}"


def peer_user(link: socket.socket) -> int:
    credentials = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int(struct.unpack("iII", credentials)[1])
