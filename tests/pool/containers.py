"""What a pool needs to run jobs under Docker and Apptainer."""

from .machine import wait_for
from .pool import TRANSFERRED

SITE = """
DOCKER = /usr/bin/docker
SINGULARITY = /usr/bin/singularity
DOCKER_PERFORM_TEST = false
DOCKER_TRUST_LOCAL_IMAGES = true
SINGULARITY_RUN_TEST_BEFORE_JOB = false
LOWCPU_INSPECT = true
"""
IMAGE = """
mkdir -p /opt/image /var/lib/docker
(cd /opt/image; mkdir -p bin tmp etc dev proc sys var/tmp; touch etc/hosts etc/resolv.conf)
cp /usr/bin/busybox /opt/image/bin
for tool in sh sleep date timeout wget; do ln -s busybox /opt/image/bin/$tool; done
cp /etc/passwd /etc/group /opt/image/etc
mount -t tmpfs tmpfs /var/lib/docker
usermod -aG docker condor
"""
CONTAINERS = {
    "docker": {
        "universe": "docker",
        "docker_image": "plain",
        "docker_network_type": "none",
        **TRANSFERRED,
    },
    "apptainer": {"container_image": "/opt/image/", "transfer_container": "false", **TRANSFERRED},
}
_DOCKERD = (
    "dockerd --iptables=false --ip6tables=false --bridge=none --ip-forward=false "
    "--storage-driver=vfs --exec-opt native.cgroupdriver=cgroupfs"
)
ENDS = """#!/bin/sh
until [ -e end ]; do
    i=0; while [ $i -lt 25000 ]; do i=$((i + 1)); done
    sleep 0.5
done
"""


def prepare(pool):
    """Make the image, and start Docker."""
    pool.run(f"{IMAGE}mount --make-rshared /")
    pool.spawn(_DOCKERD)
    wait_for("dockerd", lambda: pool.run("docker info", check=False).returncode == 0)
    pool.run("tar -C /opt/image -c . | docker import - plain")
