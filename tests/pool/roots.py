"""Debian roots with HTCondor installed, built once and cached outside the checkout."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

CACHE = Path(os.environ.get("LOWCPU_POOL_CACHE", "/var/cache/htcondor-lowcpu"))
MIRROR = os.environ.get("LOWCPU_POOL_MIRROR")
COMMON = (
    "condor python3-psutil procps iproute2 rpm openssh-server openssh-client sysstat curl rsync "
    "elfutils"
)
# HTCondor series: (Debian suite, packages).
SUITES = {
    "23": ("trixie", COMMON),
    "25": (
        os.environ.get("LOWCPU_POOL_SUITE", "sid"),
        f"{COMMON} docker.io docker-cli busybox-static apptainer",
    ),
}
TOOLS = {"debootstrap": "debootstrap", "rpmbuild": "rpm", "nsenter": "util-linux"}


class PoolUnavailable(Exception):
    """This machine cannot run a pool. The message says why, and what to do."""


def cgroup2_mount():
    found = subprocess.run(
        ["findmnt", "-n", "-t", "cgroup2", "-o", "TARGET"], capture_output=True, text=True
    )
    return Path(found.stdout.splitlines()[0]) if found.stdout else None


def require_machine():
    if os.geteuid() != 0:
        raise PoolUnavailable("the pool needs root for its namespaces: run this under sudo")
    for tool, package in TOOLS.items():
        if not shutil.which(tool):
            raise PoolUnavailable(f"{tool} is not installed: install the package {package}")
    probe = ["unshare", "--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup", "--fork", "true"]
    if subprocess.run(probe, capture_output=True).returncode:
        raise PoolUnavailable(
            "this machine does not allow new namespaces: use a VM or a privileged container"
        )
    mount = cgroup2_mount()
    if not mount or not os.access(mount, os.W_OK):
        raise PoolUnavailable("there is no writable cgroup2 mount: use a VM or mount one")


def root_for(series):
    """The root that has this HTCondor series, built now if it is not in the cache."""
    return root_with(*SUITES[series])


def root_with(suite, packages):
    root = CACHE / f"{suite}-{hashlib.sha256(packages.encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{root}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            _build(suite, packages, root)
    return root


def _build(suite, packages, root):
    partial, log = Path(f"{root}.partial"), Path(f"{root}.log")
    shutil.rmtree(partial, ignore_errors=True)
    log.write_text("")

    def step(what, *command):
        print(f"Debian {suite}: {what} (once; log in {log})", file=sys.stderr, flush=True)
        # In namespaces of its own, so that an interrupted build leaves no mount or process.
        private = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
        with log.open("a") as output:
            done = subprocess.run(
                [*private, *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, "DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C"},
            )
        if done.returncode:
            tail = "\n".join(log.read_text(errors="replace").splitlines()[-8:])
            raise PoolUnavailable(
                f"{what} failed for Debian {suite}. Check the network and that "
                f"debian-archive-keyring is current, or set LOWCPU_POOL_SUITE=testing.\n{tail}"
            )

    options = ["--force-check-gpg", "--variant=minbase"]
    step("bootstrapping", "debootstrap", *options, suite, partial, *filter(None, [MIRROR]))
    no_services = partial / "usr/sbin/policy-rc.d"
    no_services.write_text("#!/bin/sh\nexit 101\n")
    no_services.chmod(0o755)
    install = f"mount -t proc proc /proc && apt-get install -y --no-install-recommends {packages}"
    step("installing HTCondor", "chroot", partial, "sh", "-c", f"{install} && apt-get clean")
    partial.rename(root)


if __name__ == "__main__":
    from concurrent.futures import ThreadPoolExecutor

    try:
        require_machine()
        with ThreadPoolExecutor() as threads:
            list(threads.map(root_for, SUITES))
    except PoolUnavailable as problem:
        sys.exit(f"No test pool: {problem}")
