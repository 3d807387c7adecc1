"""The helper under systemd, an old kernel and Yama, and on a real NFS mount that dies."""

import json
import re
import statistics

import pytest

from ..pool.pool import LOG
from .guest import WINDOW, Guest, Watch

# A call is tried again every 5 s, far within a window.
# The server is on loopback. Its answers, and nothing else, go through the queue 1:3.
NFS = """
set -e
install -d -m 777 /srv/export /nfs
truncate -s 1G /srv/export/input
echo '/srv/export 127.0.0.1(rw,async,fsid=0,no_subtree_check)' > /etc/exports
printf '[nfsd]\\ngrace-time = 10\\nthreads = 2\\n' > /etc/nfs.conf
sysctl fs.leases-enable=0  # With a delegation, the client would answer lookups itself.
systemctl start nfs-server
mount -t nfs4 -o hard,timeo=50,retrans=1,actimeo=0,rsize=65536 127.0.0.1:/ /nfs
touch /nfs/output && chmod 666 /nfs/output  # Waits until the server's grace period is over.
tc qdisc add dev lo root handle 1: prio priomap 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
tc qdisc add dev lo parent 1:3 netem delay 1s
tc filter add dev lo protocol ip u32 match ip sport 2049 0xffff flowid 1:3
"""
# None of them ends before the mount dies.
ON_NFS = {
    "reads": "dd if=input of=/dev/null bs=64k",
    "writes": "dd if=/dev/zero of=output bs=4k oflag=dsync",
    "lookups": "sh -c 'while test -e input; do :; done'",
}
SENDS = """python3 -ISc 'import socket, time
link = socket.socket(type=socket.SOCK_DGRAM)
while 1: link.sendto(bytes(40000), ("127.0.0.1", 9)); time.sleep(2)'"""


@pytest.fixture(scope="module")
def guest():
    with Guest("23-old", "DOCKER =", start=False) as guest:
        guest.run("sysctl kernel.yama.ptrace_scope=1")
        guest.start()
        yield guest


def submit(watch, name, command):
    watch.pool.write(f"/opt/{name}", f"#!/bin/sh\n{command}\n", 0o755)
    watch.submit(name, executable=f"/opt/{name}", LowCPULimit=20)


def test_traffic_is_counted_and_a_wait_is_named(guest):
    assert guest.run("uname -r").stdout.startswith("5.10.")
    watch = Watch(guest)
    submit(watch, "sends", f"exec {SENDS}")
    submit(watch, "shell_loop", "while sleep 5; do :; done")
    submit(watch, "fifo", "mkfifo /tmp/fifo; exec cat /tmp/fifo")
    watch.until_running("fifo")
    watch.during(10)
    # This kernel does not say where a thread sleeps, so the FIFO is named as any file would be.
    assert guest.run("cat /proc/$(pgrep -u alice -x cat)/wchan").stdout == "0"
    watch.until_held("shell_loop", "fifo")
    watch.assert_undisturbed("sends")
    assert watch.values("sends", "LowCPUIOSource")[-1] == "counter"
    assert statistics.median(watch.values("sends", "RecentIORate")) == pytest.approx(2e4, rel=0.2)
    assert "cat is blocked on /tmp/fifo" in watch.ads["fifo"]["HoldReason"]
    # That took the right which the helper adds under Yama. Its readers are younger than the job.
    refused = guest.run("cat /proc/$(pgrep -ou alice python3)/syscall", "alice", check=False)
    assert "not permitted" in refused.stderr
    # Before check, which takes so much of the one emulated CPU that a reader can run out of time.
    assert re.findall(".*the helper failed.*", guest.read(LOG)) == []
    findings = json.loads(guest.run("condor_lowcpu check --json", check=False).stdout)["findings"]
    assert [finding for finding in findings if finding["level"] != "ok"] == []


def wake_ups(guest):
    statuses = guest.run("for pid in $(pgrep -u alice dd); do cat /proc/$pid/status; done").stdout
    return sum(map(int, re.findall(r"(?m)^voluntary_ctxt_switches:\s*(\d+)", statuses)))


def test_jobs_on_nfs_are_spared_while_it_is_slow_and_held_though_they_retry(guest):
    guest.run(NFS)
    watch, monitor = Watch(guest), guest.monitor_pid()
    for name, command in ON_NFS.items():
        submit(watch, name, f"cd /nfs && exec {command}")
    # A process that has written to a dead mount cannot end, and its starter waits for it.
    guest.stuck_jobs.append(watch.ids["writes"])
    watch.until_running(*ON_NFS)
    watch.during(1.5 * WINDOW)
    guest.run("tc qdisc change dev lo parent 1:3 netem loss 100%")
    for name in ON_NFS:
        watch.note(name)
    watch.during(5)
    before = wake_ups(guest)
    watch.during(20)
    assert wake_ups(guest) > before
    watch.until_held(*ON_NFS)
    for name in ON_NFS:
        watch.assert_spared_as(name, "Excused")
        assert "on the mount /nfs (nfs4" in watch.ads[name]["HoldReason"]
    assert guest.monitor_pid() == monitor
