"""Docker under systemd."""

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
