"""Stand-ins for the monitor's access to jobs, on a node of files."""

import os
import struct
import tempfile
from types import SimpleNamespace

from htcondor_lowcpu.measure.counter import Counter
from htcondor_lowcpu.measure.helper_socket import COUNTER_BYTES
from htcondor_lowcpu.measure.procfs import Procfs
from htcondor_lowcpu.measure.reader import OwnReader


class NoHelper(OwnReader):
    """The real reader, which finds only what any user may read."""

    def __init__(self, proc):
        super().__init__(Procfs(proc), has_rights=False)

    def begin_round(self, _inspect):
        pass

    def end_round(self):
        pass

    def count(self, _starter, _pid):
        return None

    def read_slowly(self, _what, _question):
        return None


class FakeCounter:
    """The kernel's end of a counter. A pipe stands for its links, to show when they are closed."""

    def __init__(self):
        with tempfile.TemporaryFile() as file:
            self._totals = os.dup(file.fileno())
        self._link, link = os.pipe2(os.O_NONBLOCK)
        os.ftruncate(self._totals, COUNTER_BYTES)
        self.handed_over = Counter([os.dup(self._totals), link])

    def __del__(self):
        os.close(self._totals)
        os.close(self._link)

    def add(self, sent=0, received=0, looped=0):
        before = struct.unpack("3Q", os.pread(self._totals, 24, 0))
        after = map(sum, zip(before, (sent, received, looped)))
        os.pwrite(self._totals, struct.pack("3Q", *after), 0)

    @property
    def is_attached(self):
        try:
            return os.read(self._link, 1) != b""
        except BlockingIOError:
            return True


class FakeHelper(NoHelper):
    """It answers from the attributes of the node's jobs."""

    def __init__(self, node):
        self.node, self.has_rights, self.reads, self.counts = node, True, True, True
        self.readers = []  # What each was started for, and when.
        self.slow_readers = []  # The job of each.

    def _job(self, starter):
        return next(job for job in self.node.jobs.values() if job.starter == starter)

    def count(self, starter, _pid):
        if not self.counts:
            return None
        counter = self._job(starter).counter = FakeCounter()
        return counter.handed_over

    def read_slowly(self, what, question):
        """The answer comes once the job has `stacks`."""
        job = self._job(question.starter)
        self.slow_readers.append(job)
        return SimpleNamespace(answers=lambda: job.stacks)

    def read(self, what, questions):
        self.readers += [(what, self.node.now)] * bool(questions)
        jobs = [self._job(question.starter) for question in questions if self.reads]
        if what == "files":
            return {
                job.pid: [
                    {
                        "totals": job.totals,
                        "positions": job.positions,
                        "waits": job.file_waits,
                        **job.more_figures,
                    }
                ]
                for job in jobs
            }
        if what == "peers":
            return {job.pid: [{"peers": job.peers}] for job in jobs if job.peers is not None}
        if what == "named":
            return {job.pid: [{"listing": job.listing}] for job in jobs}
        if what == "output":
            return {job.pid: [job.output_files] for job in jobs}
        return {
            job.pid: [{"pid": job.pid, "thread": job.pid, **job.wait}] for job in jobs if job.wait
        }
