"""Each job works for two windows where it is easy to miss, and then hangs."""

import pytest

from ...pool.pool import KINDS, PAYLOAD, TRANSFERRED, Pool
from ...pool.watch import TIMEOUT, Watch

WORK, UNTIL_MOVED = f"5:{2 * TIMEOUT + 4}", "5:moved"
WRAPPED = "USER_JOB_WRAPPER = /opt/wrapper\n"
# 23.9 cannot start a job with both a cgroup and a PID namespace.
SITES = {
    "23-cgroups": WRAPPED,
    "23-plain": "USE_PID_NAMESPACES = true",
    "25-cgroups": WRAPPED + "USE_PID_NAMESPACES = true",
    "25-plain": "",
}
RESTARTS = {"checkpoint_exit_code": 85, "transfer_output_files": "checkpoint", **TRANSFERRED}
CASES = ["children", "threads", "daemon", "own_namespace", "restarts"]


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return request.param


def move(watch, name, destination):
    """Put the job's worker into a cgroup; $own is the one that it is in."""
    watch.until(f"{name} to work", lambda: "Working" in watch.states(name) and watch.pids(name)[1:])
    pid = watch.pids(name)[-1]
    own = f'own=/sys/fs/cgroup$(sed -n "s/^0:://p" /proc/{pid}/cgroup)'
    watch.pool.run(f"{own}; mkdir {destination} && echo {pid} > {destination}/cgroup.procs")


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, f"LOWCPU_OUTAGE_GRACE = 0\n{SITES[kind]}", start=False) as pool:
        pool.write("/opt/wrapper", '#!/bin/sh\n"$@"\nexit $?\n', 0o755)
        pool.start()
        watch = Watch(pool)
        watch.submit("children", f"children:{WORK} NOTE hang")
        watch.submit("threads", f"threads:{WORK} NOTE hang")
        watch.submit("daemon", f"daemon:{WORK} NOTE hang")
        watch.submit("bystander", "NOTE hang")
        watch.submit("careless", f"careless:{WORK} NOTE hang", user="bob")
        unshared = f"-Upf {PAYLOAD} work:{WORK} NOTE hang"
        watch.submit("own_namespace", unshared, executable="/usr/bin/unshare")
        # All of its work comes just before each restart, where samples do not see it.
        watch.submit("restarts", "sleep:3 work:160:0.1 checkpoint:8 NOTE hang", **RESTARTS)
        watch.submit("restarts_hung", "sleep:4 checkpoint:99", LowCPULimit=10, **RESTARTS)
        watch.submit("chain", f"chain:{2 * TIMEOUT + 4} NOTE hang", user="carol")
        if pool.cgroups:
            watch.submit("detached", f"daemon:{UNTIL_MOVED} NOTE hang", user="bob")
            move(watch, "detached", "/sys/fs/cgroup/far")
            watch.submit("sub_cgroup", f"worker:{UNTIL_MOVED} NOTE hang")
            watch.submit("escaped", f"worker:{UNTIL_MOVED} NOTE hang")
            move(watch, "sub_cgroup", "$own/inner")
            move(watch, "escaped", "/sys/fs/cgroup/elsewhere")
            watch.until_sampled("escaped", 2 * TIMEOUT)
            watch.note("moved")
        watch.until_held(*watch.ids)
        # Last, as the other jobs would be starved too.
        watch.submit("starved", f"pin spin:{TIMEOUT + 4} NOTE hang", LowCPULimit=60)
        watch.until_running("starved")
        for _ in range(2):
            pool.spawn([PAYLOAD, "pin", f"spin:{TIMEOUT + 4}"])
        watch.until_held("starved")
        yield watch


@pytest.mark.parametrize("name", CASES)
def test_the_work_is_seen_and_so_is_the_hang(watch, name):
    """Without cgroups, another job's orphans may be this one's, and count for it until they end."""
    orphans_ended = max(watch.notes["chain"], watch.notes["daemon"])
    late = 0 if watch.pool.cgroups else max(0, orphans_ended - watch.notes[name])
    watch.assert_spared_as(name, "Working", early=2, late=late)


def test_a_starved_job_is_not_held_until_it_hangs(watch):
    watch.assert_spared_as("starved", "Starved", early=TIMEOUT / 2)
    assert min(watch.values("starved", "RecentCPUPercentUsage", "Starved")) < 60


def test_anothers_daemon_does_not_shelter_a_hung_job(watch):
    watch.assert_held_in_time("bystander")


def test_the_window_carries_across_checkpoint_restarts(watch):
    watch.assert_held_for_a_stall("restarts_hung")


def test_children_that_leave_no_count_make_a_job_unknown_without_a_cgroup(watch):
    watch.assert_spared_as("careless", "Working" if watch.pool.cgroups else "Unknown")


def test_short_lived_orphans_are_not_lost(watch, kind):
    """In a pid namespace the job reaps its own orphans, and so their work is counted."""
    counted = watch.pool.cgroups or "USE_PID_NAMESPACES" in SITES[kind]
    watch.assert_spared_as("chain", "Working" if counted else "Unknown", early=2)


def test_work_in_other_cgroups_is_seen(watch):
    if not watch.pool.cgroups:
        assert set(watch.values("threads", "LowCPUSource")) == {"processes"}
        return
    watch.assert_spared_as("sub_cgroup", "Working", early=2)
    watch.assert_spared_as("escaped", "Working", early=2)
    watch.assert_spared_as("detached", "Working", early=2)
    assert watch.values("escaped", "LowCPUSource")[-1] == "processes"
