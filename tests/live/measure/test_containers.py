"""Docker universe under a real dockerd, and Apptainer."""

import pytest

from ...pool.containers import CONTAINERS, ENDS, SITE, prepare
from ...pool.io_jobs import serve
from ...pool.machine import wait_for
from ...pool.pool import Pool
from ...pool.watch import COMPLETED, TIMEOUT, Watch

EXECUTE = "/var/lib/condor/execute"
# No container can see the notes. So each goes on until the test puts a file into its sandbox.
SCRIPTS = {
    "works": f"{ENDS}sleep 9999",
    "waits": """printf lowcpu-wait > /proc/$$/comm
        until [ -e end ]; do sleep 0.5; done
        printf sh > /proc/$$/comm; sleep 9999""",
    "ends": ENDS,
    "downloads": """printf lowcpu-wait > /proc/$$/comm
        until wget -qO /dev/null http://10.9.0.1:8000/bytes/1 2> /dev/null; do sleep 0.5; done
        printf sh > /proc/$$/comm; wget -qO /dev/null http://10.9.0.1:8000/stream/end; :""",
}
SPARED_AS = {"works": "Working", "waits": "Excused", "downloads": "Excused"}
IDLER = "docker run -d --network none -v {} plain sleep 9999"
EXPORTER = IDLER.format("/:/host:rslave")
# Once /tmp/asks exists, this starts a container only when the test says so.
DOCKER = """if [ "$1" = start ] && [ -e /tmp/asks ]; then
    touch /tmp/asks/$PPID
    until [ -e /tmp/asks/$PPID.done ]; do sleep 0.2; done
fi
exec /usr/bin/docker "$@"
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


def end(watch, name):
    watch.pool.write(f"{EXECUTE}/dir_{watch.starter(name)}/scratch/end", "")


def work_and_then_hang(watch):
    pool = watch.pool
    for container, commands in CONTAINERS.items():
        for script in SCRIPTS:
            watch.submit(f"{container}_{script}", executable=f"/opt/{script}", **commands)
    silent = {"executable": "/opt/docker", "output": "out", **CONTAINERS["docker"]}
    watch.submit("silent", rule={"LowCPUOutputTimeout": 600}, **silent)
    watch.submit("lost", "start nowhere", executable="/opt/docker")
    wait_for("a container to plug in", lambda: pool.run(CABLE, check=False).returncode == 0)

    ending = [f"{container}_ends" for container in CONTAINERS]
    hanging = [f"{container}_{script}" for container in CONTAINERS for script in SPARED_AS]
    watch.until_running(*ending, *hanging)
    starters = [watch.starter(name) for name in ending]
    pool.run(["kill", "-STOP", *starters])
    for name in ending:
        end(watch, name)
    watch.until_sampled("lost", 2 * TIMEOUT + 4)
    watch.while_blocked = {name: watch.states(name) for name in ending}
    pool.run(["kill", "-CONT", *starters])
    for name in hanging:
        if name.endswith("downloads"):
            continue
        end(watch, name)
        watch.note(name)
    watch.note("end", *(name for name in hanging if name.endswith("downloads")))
    watch.until_held(*hanging)


def start_beside(watch, name, script, neighbour):
    """Before the job's container starts, its sandbox becomes a mount and `neighbour` is run."""
    asks = watch.pool.path("/tmp/asks")
    before = set(asks.iterdir())
    watch.submit(name, executable=script, **CONTAINERS["docker"])
    (ask,) = wait_for("docker start", lambda: set(asks.iterdir()) - before)
    sandbox = f"{EXECUTE}/dir_{ask.name}"
    watch.pool.run(f"mount --bind {sandbox} {sandbox} && {neighbour.format(sandbox=sandbox)}")
    ask.with_suffix(".done").touch()


@pytest.fixture(scope="module")
def watch():
    with Pool("25", config=f"{SITE}DOCKER = /opt/gated", start=False) as pool:
        pool.run("ip address add 10.9.0.1/32 dev lo")
        prepare(pool)
        pool.run(EXPORTER)
        for name, script in {**SCRIPTS, "docker": "sleep 9999", "gated": DOCKER}.items():
            pool.script(name, script)
        serve(pool)
        pool.start()
        watch = Watch(pool)
        work_and_then_hang(watch)

        pool.run("mkdir -m 777 /tmp/asks")
        start_beside(watch, "doubled", "/opt/ends", IDLER.format("{sandbox}:/data") + " && sleep 3")
        start_beside(watch, "exported", "/opt/ends", EXPORTER)
        start_beside(watch, "hangs", "/opt/docker", "true")
        watch.until_held("hangs")
        yield watch


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("script", "state"), SPARED_AS.items())
def test_a_job_in_a_container_is_held_only_once_it_hangs(watch, container, script, state):
    name = f"{container}_{script}"
    watch.assert_spared_as(name, state, early=2, late=2)
    assert set(watch.values(name, "LowCPUSource")) == {"cgroup2"}
    assert script != "downloads" or "io" in watch.values(name, "LowCPUCause")


def test_a_job_is_measured_by_its_own_container_or_not_at_all(watch):
    for name, state in (("exported", "Working"), ("doubled", "Unknown")):
        watch.assert_undisturbed(name)
        assert watch.states(name)[-1] == state
    watch.assert_held_for_a_stall("hangs")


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
