"""Docker under systemd, and a real NFS mount that is slow and then dead."""

import pytest

from ..pool import containers
from .guest import WINDOW, Guest, Watch

DOCKER = '{"iptables": false, "ip6tables": false, "bridge": "none"}'
WORKS = """#!/bin/sh
until [ -e end ]; do
    i=0; while [ $i -lt 4000 ]; do i=$((i + 1)); done
    sleep 3
done
sleep 9999
"""
# The server is on loopback. Its answers, and nothing else, go through the queue 1:3.
NFS = """
set -e
install -d -m 777 /srv/export /nfs
truncate -s 1G /srv/export/input
echo '/srv/export 127.0.0.1(rw,async,fsid=0,no_subtree_check)' > /etc/exports
printf '[nfsd]\\ngrace-time = 10\\nthreads = 2\\n' > /etc/nfs.conf
sysctl fs.leases-enable=0  # With a delegation, the client would answer lookups itself.
systemctl start nfs-server
mount -t nfs4 -o hard,actimeo=0,rsize=65536 127.0.0.1:/ /nfs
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


@pytest.fixture(scope="module")
def guest():
    with Guest("25-v2", containers.SITE, start=False) as guest:
        guest.write("/etc/docker/daemon.json", DOCKER)
        guest.run(containers.IMAGE)
        guest.run("systemctl start docker && tar -C /opt/image -c . | docker import - plain")
        guest.start()
        yield guest


def test_a_container_of_the_systemd_driver_is_held_only_once_it_hangs(guest):
    assert guest.run("docker info -f {{.CgroupDriver}}").stdout == "systemd\n"
    guest.write("/opt/works", WORKS, 0o755)
    watch = Watch(guest)
    job = {"executable": "/opt/works", "transfer_executable": "true"}
    watch.submit("docker", LowCPULimit=1, **job, **containers.CONTAINERS["docker"])
    watch.until_state("docker", "Working")
    watch.during(WINDOW)
    watch.note("docker")
    guest.run(f"touch /var/lib/condor/execute/dir_{watch.starter('docker')}/scratch/end")
    watch.until_held("docker")
    watch.assert_spared_as("docker", "Working")
    assert set(watch.values("docker", "LowCPUSource")) == {"cgroup2"}


def test_jobs_on_nfs_are_spared_while_it_is_slow_and_held_once_it_is_dead(guest):
    guest.run(NFS)
    watch, monitor = Watch(guest), guest.monitor_pid()
    for name, command in ON_NFS.items():
        guest.write(f"/opt/{name}", f"#!/bin/sh\ncd /nfs && exec {command}\n", 0o755)
        watch.submit(name, executable=f"/opt/{name}", LowCPULimit=20)
    watch.until_running(*ON_NFS)
    watch.during(1.5 * WINDOW)
    guest.run("tc qdisc change dev lo parent 1:3 netem loss 100%")
    for name in ON_NFS:
        watch.note(name)
    watch.until_held(*ON_NFS)
    for name in ON_NFS:
        watch.assert_spared_as(name, "Excused")
    assert guest.monitor_pid() == monitor
