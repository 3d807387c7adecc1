"""The main job, and jobs that must be spared, under systemd and real cgroup controllers."""

import json
import re

import pytest

from ..pool.pool import HOME, LOG
from .guest import WINDOW, Guest, Watch

WORK = "work:7:end NOTE hang"
WAIT, RESUME = (f"name:{name.hex()}" for name in (b"lowcpu-wait", b"payload"))
SPARED_AS = {"steady": "Working", "suspended": "Suspended", "throttled": "Starved"}


@pytest.fixture(scope="module", params=["23-v2", "25-v2", "23-nopsi", "25-nopsi", "23-v1"])
def kind(request):
    return request.param


def throttle(watch, name):
    """To 5% of a core."""
    lines = watch.pool.run(["cat", f"/proc/{watch.pids(name)[-1]}/cgroup"]).stdout.splitlines()
    paths = dict(line.split(":", 2)[1:] for line in lines)
    if watch.pool.layout == "v1":
        file = f"/sys/fs/cgroup/cpu{paths['cpu,cpuacct']}/cpu.cfs_quota_us"
    else:
        file = f"/sys/fs/cgroup{paths['']}/cpu.max"
    watch.pool.run(["tee", file], input="5000")


def put_the_helper_first(guest):
    """An emulated reader needs 0.4 s of the one CPU. Behind a few jobs, it would miss its 3 s."""
    (helper,) = guest.instances(f"{HOME}/cron/inspector")
    guest.run(["chrt", "--rr", "--pid", "1", helper])


@pytest.fixture(scope="module")
def watch(kind):
    with Guest(kind, "DOCKER =") as guest:
        put_the_helper_first(guest)
        watch = Watch(guest)
        watch.submit("steady", WORK)
        watch.submit("suspended", WORK)
        throttled = f"{WAIT} until:throttled {RESUME} work:50:end NOTE hang"
        watch.submit("throttled", throttled, LowCPULimit=30)
        watch.submit("asleep", "NOTE hang")
        watch.until_running(*watch.ids)
        watch.until_state("throttled", "Excused")

        throttle(watch, "throttled")
        watch.open_gate("throttled")
        guest.run(["condor_suspend", watch.ids["suspended"]])
        watch.during(2 * WINDOW)
        guest.run(["condor_continue", watch.ids["suspended"]])
        watch.note("end")
        watch.until_held("asleep", *SPARED_AS)
        yield watch


def test_the_node_has_the_layout_that_it_is_meant_to(watch):
    guest = watch.pool
    assert guest.run("ps -o unit= -C condor_master").stdout.strip() == "condor.service"
    assert guest.run("test -e /proc/pressure", check=False).returncode == (guest.layout == "nopsi")
    source = "cgroup1" if guest.layout == "v1" else "cgroup2"
    assert set(watch.values("steady", "LowCPUSource")) == {source}
    if guest.layout != "v1":
        controllers = guest.run("cat /sys/fs/cgroup/cgroup.controllers").stdout.split()
        assert {"cpu", "memory", "io"} <= set(controllers)
    assert watch.ads["steady"]["RemoteUserCpu"] + watch.ads["steady"]["RemoteSysCpu"] > 2


def test_a_hung_job_is_held_in_time(watch):
    watch.assert_held_in_time("asleep")
    assert "of a core over the last 1m " in watch.ads["asleep"]["HoldReason"]


@pytest.mark.parametrize(("name", "state"), SPARED_AS.items())
def test_a_job_is_spared_until_it_hangs(watch, name, state):
    # Time before a suspension counts, and that job works for only a moment after it.
    watch.assert_spared_as(name, state, early=WINDOW / 4 * (name == "suspended"))


def test_the_throttle_kept_the_job_under_its_limit(watch):
    assert min(watch.values("throttled", "LowCPUWindowPercent", "Starved")) < 10


def test_neither_check_nor_the_log_finds_fault(watch):
    found = json.loads(watch.pool.run("condor_lowcpu check --json", check=False).stdout)
    assert [finding for finding in found["findings"] if finding["level"] != "ok"] == []
    # A starved emulator can make the startd late.
    problems = re.findall(
        "PROBLEM: (?!the startd did not answer: .* in 20 s).*", watch.pool.read(LOG)
    )
    assert problems == []
