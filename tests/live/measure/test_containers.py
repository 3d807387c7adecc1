"""Docker universe under a real dockerd, and Apptainer."""

import time

import pytest

from ...pool.containers import CONTAINERS, DOCKERD, ENDS, IMAGE, SITE
from ...pool.io_jobs import serve
from ...pool.machine import wait_for
from ...pool.pool import Pool
from ...pool.watch import COMPLETED, TIMEOUT, Watch

# Neither kind of container can leave a note, so the test times their hangs by their start.
QUIET = 2 * TIMEOUT
WORKS = f"""#!/bin/sh
end=$(($(date +%s) + {QUIET}))
while [ "$(date +%s)" -lt $end ]; do
    i=0; while [ $i -lt 40000 ]; do i=$((i + 1)); done
    sleep 0.5
done
sleep 9999
"""
WAITS = f"""#!/bin/sh
printf lowcpu-wait > /proc/$$/comm
sleep {QUIET}
printf sh > /proc/$$/comm
sleep 9999
"""
DOWNLOADS = f"""#!/bin/sh
until wget -qO /dev/null http://10.9.0.1:8000/stream/{QUIET} 2> /dev/null; do sleep 0.5; done
"""
# A network of the container's own, as Docker's bridge would give it.
CABLE = """
for container in $(docker ps -q); do
    pid=$(docker inspect -f '{{.State.Pid}}' $container)
    grep -q downloads /proc/$pid/cmdline || continue
    ip link add outer type veth peer name inner netns $pid
    ip link set outer up && ip route add 10.9.0.2 dev outer
    exec nsenter -t $pid -n sh -c 'ip address add 10.9.0.2/24 dev inner && ip link set inner up'
done; false
"""


@pytest.fixture(scope="module")
def watch():
    with Pool("25", config=SITE, start=False) as pool:
        pool.run(IMAGE)
        pool.spawn(DOCKERD)
        wait_for("dockerd", lambda: pool.run("docker info", check=False).returncode == 0)
        pool.run("tar -C /opt/image -c . | docker import - plain")
        pool.write("/opt/works", WORKS, 0o755)
        pool.write("/opt/waits", WAITS, 0o755)
        pool.write("/opt/ends", ENDS, 0o755)
        pool.write("/opt/docker", "#!/bin/sh\nsleep 9999\n", 0o755)
        pool.write("/opt/downloads", DOWNLOADS, 0o755)
        pool.run("ip address add 10.9.0.1/32 dev lo")
        serve(pool)
        pool.start()
        watch = Watch(pool)
        for container, commands in CONTAINERS.items():
            for script in ("works", "waits", "ends", "downloads"):
                job = {"executable": f"/opt/{script}", "transfer_executable": "true", **commands}
                watch.submit(f"{container}_{script}", **job)
        silent = {"executable": "/opt/docker", "transfer_executable": "true", "output": "out"}
        watch.submit("silent", rule={"LowCPUOutputTimeout": 600}, **silent, **CONTAINERS["docker"])
        watch.submit("lost", "start nowhere", executable="/opt/docker")
        wait_for("a container to plug in", lambda: pool.run(CABLE, check=False).returncode == 0)
        watch.plugged_in = time.time()

        ending = [f"{container}_ends" for container in CONTAINERS]
        watch.until_running(*ending)
        starters = [watch.starter(name) for name in ending]
        pool.run(["kill", "-STOP", *starters])
        for starter in starters:
            pool.write(f"/var/lib/condor/execute/dir_{starter}/scratch/end", "")
        watch.during(QUIET + 4)
        watch.while_blocked = {name: watch.states(name) for name in ending}
        pool.run(["kill", "-CONT", *starters])
        watch.until_held(*watch.ids.keys() - {"lost", "silent", *ending})
        yield watch


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("script", "state"), [("works", "Working"), ("waits", "Excused"), ("downloads", "Excused")]
)
def test_a_job_in_a_container_is_held_only_once_it_hangs(watch, container, script, state):
    name = f"{container}_{script}"
    began = watch.ads[name]["JobCurrentStartExecutingDate"]
    watch.notes[name] = (watch.plugged_in if name == "docker_downloads" else began) + QUIET
    watch.assert_spared_as(name, state, early=4, late=4)
    assert set(watch.values(name, "LowCPUSource")) == {"cgroup2"}


@pytest.mark.parametrize(
    ("name", "state"),
    [("apptainer_ends", "Staging"), ("docker_ends", "Unknown")],  # Docker removes the cgroup.
)
def test_a_container_that_has_ended_is_not_held_while_its_starter_is_blocked(watch, name, state):
    assert watch.while_blocked[name][-1] == state, watch.values(name, "LowCPUReason")[-1]
    assert "NumHolds" not in watch.pool.wait_for_status(watch.ids[name], COMPLETED)


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_inspector_sees_into_a_container(watch, container):
    assert "sleeps on a timer" in watch.ads[f"{container}_works"]["HoldReason"]
    assert "10.9.0.1:8000" in watch.ads[f"{container}_downloads"]["HoldReason"]


def test_a_container_that_cannot_be_found_is_unknown(watch):
    watch.assert_undisturbed("lost")
    assert watch.seen["lost"][-1]["LowCPUState"] == "Unknown"
    assert "container cannot be found" in watch.seen["lost"][-1]["LowCPUReason"]


def test_a_docker_job_is_told_what_keeps_its_output_timeout_from_holding_it(watch):
    def told():
        return "Docker" in watch.pool.run(["condor_lowcpu", "explain", watch.ids["silent"]]).stdout

    wait_for("explain to speak of Docker", told)
