"""Containers that show a Docker job's sandbox, and are not the job's."""

from ...pool.containers import CONTAINERS, DOCKERD, ENDS, IMAGE, SITE
from ...pool.machine import wait_for
from ...pool.pool import Pool
from ...pool.watch import Watch

EXECUTE = "/var/lib/condor/execute"
IDLER = "docker run -d --network none -v {} plain sleep 9999"
EXPORTER = IDLER.format("/:/host:rslave")
# It starts a container only when the test says so.
DOCKER = """#!/bin/sh
if [ "$1" = start ]; then
    touch /tmp/asks/$PPID
    until [ -e /tmp/asks/$PPID.done ]; do sleep 0.2; done
fi
exec /usr/bin/docker "$@"
"""
JOB = {"transfer_executable": "true", **CONTAINERS["docker"]}


def start(watch, name, script, neighbour):
    """Before its container starts, its sandbox becomes a mount and `neighbour` is run."""
    asks = watch.pool.path("/tmp/asks")
    before = set(asks.iterdir())
    watch.submit(name, executable=script, **JOB)
    (ask,) = wait_for("docker start", lambda: set(asks.iterdir()) - before)
    sandbox = f"{EXECUTE}/dir_{ask.name}"
    watch.pool.run(f"mount --bind {sandbox} {sandbox} && {neighbour.format(sandbox=sandbox)}")
    ask.with_suffix(".done").touch()


def test_a_job_is_measured_by_its_own_container_or_not_at_all():
    with Pool("25", config=f"{SITE}DOCKER = /opt/docker", start=False) as pool:
        pool.run(IMAGE)
        pool.run("mount --make-rshared / && mkdir -m 777 /tmp/asks")
        pool.write("/opt/docker", DOCKER, 0o755)
        pool.write("/opt/works", ENDS, 0o755)
        pool.write("/opt/hangs", "#!/bin/sh\nsleep 9999\n", 0o755)
        pool.spawn(DOCKERD)
        wait_for("dockerd", lambda: pool.run("docker info", check=False).returncode == 0)
        pool.run(f"tar -C /opt/image -c . | docker import - plain && {EXPORTER}")
        pool.start()
        watch = Watch(pool)
        start(watch, "doubled", "/opt/works", IDLER.format("{sandbox}:/data") + " && sleep 3")
        start(watch, "works", "/opt/works", EXPORTER)
        start(watch, "hangs", "/opt/hangs", "true")
        watch.until_held("hangs")
        watch.until_state("doubled", "Unknown")
        for name in ("works", "doubled"):
            watch.assert_undisturbed(name)
        assert watch.states("works")[-1] == "Working"
