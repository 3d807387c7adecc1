"""Healthy and hung programs side by side, among noisy neighbours, at the default limit.

All belong to one user, as on a node with a shared slot user.
"""

import json
import statistics

import pytest

from ...pool import io_jobs
from ...pool.io_jobs import AGENT, ENDLESS, HUNG, POLLER, WAKING
from ...pool.machine import wait_for
from ...pool.pool import HOME, LOG, Pool
from ...pool.watch import Watch

TIMEOUT = 24
POLLERS = {f"poller{number}": POLLER for number in range(8)}
STUCK = {**HUNG, **WAKING, **POLLERS}
# How many programs see the packets that leave each job's cgroup.
ATTACHED = """import ctypes, glob, os, struct
total = 0
for directory in glob.glob("/sys/fs/cgroup/**/*slot*/", recursive=True):
    query = ctypes.create_string_buffer(struct.pack("2I24x", os.open(directory, 0), 1), 128)
    call = {"x86_64": 321, "aarch64": 280}[os.uname().machine]
    assert ctypes.CDLL(None).syscall(call, 16, query, 128) == 0
    total += struct.unpack_from("I", query, 24)[0]
print(total)"""


@pytest.fixture(scope="module", params=["23-cgroups", "25-cgroups"])
def kind(request):
    return request.param


def submit(watch, name, script):
    io_jobs.submit(watch, name, script, "alice", rule={"LowCPUTimeout": TIMEOUT})


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind) as pool:
        io_jobs.serve(pool)
        pool.spawn(AGENT)
        watch = Watch(pool)
        for name, (_, script) in ENDLESS.items():
            submit(watch, name, f"exec {script}")
        for name, script in STUCK.items():
            submit(watch, name, script)
            watch.look()  # The first may be held before the last is submitted.
        pool.submit(
            "sleep:5", "bob", count=12, concurrency_limits="brief:2308032"
        )  # One at a time.
        watch.until_held(*STUCK, seconds=300)
        watch.during(TIMEOUT)
        yield watch


@pytest.mark.parametrize("name", STUCK)
def test_a_hung_job_is_held_and_gets_no_credit_for_its_neighbours(watch, name):
    watch.assert_held_for_a_stall(name)
    assert "shared-io" not in watch.values(name, "LowCPUCause")
    assert watch.values(name, "LowCPUIOSource")[-1] == "counter"


@pytest.mark.parametrize("name", ENDLESS)
def test_a_job_that_works_with_next_to_no_cpu_runs(watch, name):
    watch.assert_undisturbed(name)
    assert "Stalled" not in watch.states(name)
    causes = set(watch.values(name, "LowCPUCause", "Excused"))
    # Reading from a slow file system is both kinds of I/O.
    assert causes & {ENDLESS[name][0], *["io"] * (name == "slow_reads")}, watch.states(name)
    assert "shared-io" not in causes


@pytest.mark.parametrize(
    ("name", "rate"), [("poller0", 300), ("udp", 100_000), ("talks_to_itself", 0), ("refused", 0)]
)
def test_a_jobs_rate_is_its_own(watch, name, rate):
    rates = watch.values(name, "RecentIORate")
    assert statistics.median(rates) == pytest.approx(rate, rel=0.2)


def helper_findings(pool):
    findings = json.loads(pool.run("condor_lowcpu check --json", check=False).stdout)["findings"]
    return [f for f in findings if f["subject"] in ("inspector", "traffic")]


def test_check_says_which_jobs_are_counted_exactly(watch):
    helper, traffic = helper_findings(watch.pool)
    assert (helper["level"], "can count traffic exactly" in helper["message"]) == ("ok", True)
    listed = traffic["message"].partition(" is counted exactly: ")[2].rstrip(".").split(", ")
    assert watch.ids["slow_opens"] in listed


def test_a_helper_that_cannot_read_says_why_and_no_job_is_held_for_it(watch):
    pool = watch.pool
    # The pool's own commands find it in /usr/sbin, which is not on the helper's PATH.
    pool.run("cp /usr/bin/setpriv /usr/sbin/setpriv && rm /usr/bin/setpriv")
    submit(watch, "unread", f"exec {ENDLESS['paced_copy'][1]}")
    watch.until_running("unread")
    watch.during(TIMEOUT + 8)
    assert watch.values("unread", "LowCPUCause")[-1] == "uncounted-work"
    for name in (*ENDLESS, "unread"):
        watch.assert_undisturbed(name)
    assert "the helper failed: cannot run setpriv" in pool.read(LOG)
    helper = helper_findings(pool)[0]
    assert (helper["level"], "cannot run setpriv" in helper["message"]) == ("warning", True)
    pool.run("cp /usr/sbin/setpriv /usr/bin/setpriv")


def test_nothing_stays_attached_without_a_monitor(watch):
    pool = watch.pool

    def attached():
        return int(pool.run(["python3", "-c", ATTACHED]).stdout)

    assert attached() >= len(ENDLESS) // 2
    pool.run(f"mv {HOME}/cron/monitor /root && kill -KILL {pool.monitor_pid()}")
    wait_for("the counters to go with the monitor", lambda: not attached())
    pool.run(f"mv /root/monitor {HOME}/cron")
    wait_for("a new monitor's counters", attached)
    pool.run("rpm -e htcondor-lowcpu")
    wait_for("the counters to go with the package", lambda: not attached())
