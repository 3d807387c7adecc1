"""Containers that are not the job's, renamed slots, and the daemons' own processes."""

import pytest

from htcondor_lowcpu.measure.procfs import Procfs

from ..fake_node import DAEMONS, STARTD, put

FULL = 13
DOCKER = ["docker_cgroupfs", "docker_systemd", "docker_cgroup1"]
OTHER = f"/docker/{'cd' * 32}"
ELSEWHERE = "/user.slice/user-500.slice/run-1.scope"


def mountinfo(*points):
    return "".join(f"1 2 0:1 / {point} rw - ext4 disk rw\n" for point in ("/", *points))


def mount_on_the_node(node, point):
    with open(f"{node.proc}/self/mountinfo", "a") as file:
        file.write(mountinfo(point))


def add_container(node, *points, delay=0):
    """An idle one. Its pid is lower than any job's."""
    node.add_process(50, 1, ["other"], OTHER, delay=delay)
    put(f"{node.proc}/50/status", "\nUid:\t0\n")
    put(f"{node.proc}/50/mountinfo", mountinfo(*points))
    put(f"{node.root}/unified{OTHER}/cgroup.procs", "50\n")
    put(f"{node.root}/unified{OTHER}/cpu.stat", "usage_usec 0\n")


@pytest.fixture(autouse=True)
def pids_in_order(monkeypatch):
    """As the real /proc lists them."""
    listed = Procfs.pids
    monkeypatch.setattr(Procfs, "pids", lambda proc: sorted(listed(proc)))


@pytest.mark.parametrize("kind", DOCKER)
@pytest.mark.parametrize(("volume", "delay"), [("/host", -500), ("/host", 1), ("", -500)])
def test_a_container_that_is_older_or_has_the_nodes_mounts_is_not_the_jobs(
    node, kind, volume, delay
):
    job = node.add_job(kind)
    sandbox = f"/execute/dir_{job.starter}"
    mount_on_the_node(node, sandbox)
    add_container(node, volume or "/", volume + sandbox, delay=delay)
    assert set(node.states(job, 2 * FULL, cpu=9)[2:]) == {"Working"}
    assert node.states(job, FULL + 1)[-1] == "Stalled"


def test_a_job_keeps_its_container_when_its_sandbox_is_within_another_volume(node):
    job = node.add_job("docker_systemd")
    put(f"{node.proc}/{job.pid}/mountinfo", mountinfo("/execute", f"/execute/dir_{job.starter}"))
    assert node.states(job, FULL + 1)[-1] == "Stalled"


@pytest.mark.parametrize("kind", DOCKER)
def test_a_job_with_two_possible_containers_is_unknown(node, kind):
    job = node.add_job(kind)
    add_container(node, f"/dir_{job.starter}", delay=1)
    assert set(node.states(job, 2 * FULL, cpu=9)) == {"Unknown"}


def test_a_container_that_came_up_before_the_jobs_own_gives_no_verdict(node):
    job = node.add_job("docker_systemd")
    add_container(node, f"/dir_{job.starter}", delay=1)
    put(f"{node.proc}/{job.pid}/mountinfo", mountinfo())
    node.states(job, 2)
    put(f"{node.proc}/{job.pid}/mountinfo", mountinfo(f"/dir_{job.starter}"))
    assert "Stalled" not in node.states(job, 3 * FULL, cpu=9)


def states_beside(node, job, worker, parent):
    states = []
    for n in range(1, 2 * FULL):
        node.put_stat(worker, "worker", parent, cpu=9 * n)
        states += node.states(job, 1)
    return states


@pytest.mark.parametrize("own", [True, False])
def test_a_container_that_a_job_starts_counts_for_the_job_whose_sandbox_it_has(node, own):
    job = node.add_job()
    add_container(node, f"/dir_{job.starter if own else 7}", delay=1)
    assert ("Stalled" not in states_beside(node, job, 50, 1)) == own


@pytest.mark.parametrize("kind", DOCKER)
def test_a_container_that_is_still_being_set_up_as_root_does_not_claim_roots_daemons(node, kind):
    job = node.add_job(kind)
    node.add_process(shim := node.new_pid(), 1, ["containerd-shim"], ELSEWHERE, delay=1)
    for pid in (job.pid, shim):
        put(f"{node.proc}/{pid}/status", "\nUid:\t0\n")
    node.states(job, 3)
    put(f"{node.proc}/{job.pid}/status", "\nUid:\t500\n")
    assert states_beside(node, job, shim, 1)[FULL] == "Stalled"


@pytest.mark.parametrize("own", [True, False])
def test_a_docker_job_gets_the_work_of_a_later_container_that_has_its_sandbox(node, own):
    job = node.add_job("docker_systemd")
    node.states(job, 3)
    add_container(node, f"/dir_{job.starter if own else 7}", delay=1)
    assert ("Stalled" not in states_beside(node, job, 50, 1)) == own


def test_a_sandbox_that_the_whole_node_sees_does_not_claim_an_orphan(node):
    job, other = node.add_job("processes"), node.add_job("processes")
    mount_on_the_node(node, sandbox := f"/execute/dir_{other.starter}")
    node.states(job, 3)
    node.put_stat(job.pid, "job", job.starter, reaped=0.001)
    node.add_process(worker := node.new_pid(), 1, ["worker"], delay=1)
    put(f"{node.proc}/{worker}/mountinfo", mountinfo(sandbox))
    for n in range(2 * FULL):
        node.put_stat(worker, "worker", 1, cpu=9 * n)
        node.step()
        assert node.ledger_of(job).verdict.state != "Stalled"


@pytest.mark.parametrize(
    ("cgroup", "counts"),
    [
        ("/htcondor/condor_execute_gpu2@host", False),
        ("/system.slice/htcondor/_execute_big_mem1_9@host.slice/x.scope", False),
        ("/user.slice/user@500.service/app.slice/my_slot1@x.service", True),
    ],
)
def test_a_slots_cgroup_is_known_whatever_its_prefix(node, cgroup, counts):
    job = node.add_job()
    node.add_process(worker := node.new_pid(), 1, ["worker"], cgroup, delay=1)
    assert ("Stalled" not in states_beside(node, job, worker, 1)) == counts


def add_master(node, pid):
    if pid != 1:
        node.add_process(pid, 1, ["condor_master"], delay=-500)
    node.put_stat(pid, "condor_master", int(pid != 1))
    node.remove_process(STARTD)
    node.add_process(STARTD, pid, ["condor_startd"])


@pytest.mark.parametrize("master", [1, 5])
def test_what_the_daemons_run_as_the_jobs_user_is_not_its_work(node, master):
    add_master(node, master)
    node.add_process(helper := 20, master, ["inspector"], delay=-500)
    job = node.add_job()
    node.add_process(reader := node.new_pid(), helper, ["reader"], DAEMONS, delay=1)
    assert states_beside(node, job, reader, helper)[FULL] == "Stalled"


def test_a_worker_that_a_master_adopts_as_init_still_counts(node):
    add_master(node, 1)
    job = node.add_job()
    node.add_process(worker := node.new_pid(), 1, ["worker"], ELSEWHERE, delay=1)
    assert "Stalled" not in states_beside(node, job, worker, 1)
