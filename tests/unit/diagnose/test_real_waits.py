"""What the kernel and py-spy really give."""

import contextlib
import fcntl
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from htcondor_lowcpu.diagnose import scene
from htcondor_lowcpu.measure import stacks, waits
from htcondor_lowcpu.measure.owner import Owner
from htcondor_lowcpu.measure.procfs import Procfs

from ...pool.machine import wait_for
from ..fake_node import put

WAITERS = 100


def test_a_lock_with_many_waiters_does_not_cut_the_list_short(tmp_path):
    def wait_for(path):
        with open(path) as file:
            fcntl.flock(file, fcntl.LOCK_EX)

    def all_wait():
        return Path("/proc/locks").read_text().count(f":{inode} ") > WAITERS

    proc = Procfs()
    with contextlib.ExitStack() as locks:
        # The kernel lists the newest lock of a CPU first, so a short entry precedes the long one.
        locks.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        for name in ("wanted", "other"):
            fcntl.flock(locks.enter_context(open(tmp_path / name, "w")), fcntl.LOCK_EX)
        inode, deadline = (tmp_path / "wanted").stat().st_ino, time.monotonic() + 60
        threads = [
            threading.Thread(target=wait_for, args=[tmp_path / "wanted"]) for _ in range(WAITERS)
        ]
        for thread in threads:
            thread.start()
        while not all_wait() and time.monotonic() < deadline:
            time.sleep(0.05)
        seen = scene.observe(proc, [], [proc.process(os.getpid())], Owner((), {}))
    for thread in threads:
        thread.join()
    assert seen.lock_holders == {os.getpid(): f"process {os.getpid()} (this job)"}


@pytest.mark.parametrize(
    ("ids", "lines"),
    [
        ((71, 70), {71: 8, 70: 3}),
        ((2, 1), {71: 8, 70: 3}),  # In a pid namespace.
        ((None, None), {70: 3}),  # Python 3.10 and older.
    ],
)
def test_py_spys_threads_are_matched_with_ours(tmp_path, monkeypatch, ids, lines):
    for thread, own_id in zip((71, 70), ids):
        put(f"{tmp_path}/70/task/{thread}/status", f"NSpid:\t{thread}\t{own_id or thread}\n")
    (tmp_path / "70/exe").symlink_to(f"{os.path.dirname(sys.executable)}/python3")
    dump = [
        {"os_thread_id": own_id, "frames": [{"name": "f", "filename": "job.py", "line": line}]}
        for own_id, line in zip(ids, (8, 3))
    ]
    done = subprocess.CompletedProcess([], 0, json.dumps(dump))
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: done)
    found = stacks._python_frames(f"{tmp_path}/70", 70)
    assert {thread: frames[0][2] for thread, frames in found} == lines


@pytest.mark.parametrize("awake_at", [1, 2], ids=["before it is read", "while it is read"])
def test_a_thread_that_wakes_is_read_again(monkeypatch, awake_at):
    text, readings = waits._text, []

    def waking(path):
        readings.extend([path] * path.endswith("/syscall"))
        return (
            "running\n" if path.endswith("/syscall") and len(readings) == awake_at else text(path)
        )

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as job:
        wait_for("its read", lambda: "read" in str(waits.read(Procfs(), [job.pid])), pause=0.05)
        monkeypatch.setattr(waits, "_text", waking)
        assert [wait["call"] for wait in waits.read(Procfs(), [job.pid])] == ["read"]
