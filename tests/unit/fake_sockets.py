"""A list of sockets that a test keeps, in place of the kernel's."""

import errno
import os
import socket

from htcondor_lowcpu.measure.sockets import Socket

HERE, THERE = (bytes([10, 0, 0, n]) + bytes(12) for n in (1, 2))


class FakeSockets:
    def __init__(self):
        self.open, self.closings, self.dumps, self.broken = {}, [], 0, False

    def put(self, cookie, job=None, moved=0, ports=(40000, 443), peer=THERE, **fields):
        cgroup = os.stat(job.directory).st_ino if job and job.kind == "cgroup2" else 1
        ends = *(port.to_bytes(2, "big") for port in ports), HERE, peer
        uid = os.getuid() + (job is None)
        made = Socket(socket.AF_INET, 1, *ends, cookie, 0, 0, uid, cookie, cgroup, 0, 0, 0, moved)
        self.open[cookie] = made._replace(**fields)

    def end(self, cookie):
        self.closings.append(self.open.pop(cookie)._replace(uid=0, inode=0, cgroup=0))

    def dump(self):
        if self.broken:
            raise OSError(errno.ENOENT, "no")
        self.dumps += 1
        return list(self.open.values())

    def closed(self):
        closings, self.closings = self.closings, []
        return closings

    def close(self):
        self.closings = []
