"""Healthy and hung programs side by side, among noisy neighbours, at the default limit.

All belong to one user, as on a node with a shared slot user.
"""

import contextlib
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


@pytest.fixture(scope="module", params=["25-cgroups", "23-cgroups"])
def kind(request):
    return request.param


def submit(watch, name, script):
    io_jobs.submit(watch, name, script, "alice", rule={"LowCPUTimeout": TIMEOUT})


def helper_findings(pool):
    findings = pool.lowcpu("check", user="root")["findings"]
    return [f for f in findings if f["subject"] in ("inspector", "traffic")]


def without_setpriv(earlier):
    pool, watch = earlier.pool, Watch(earlier.pool)
    watch.ids.update(earlier.ids)
    # The pool's own commands find it in /usr/sbin, which is not on the helper's PATH.
    pool.run("cp /usr/bin/setpriv /usr/sbin/setpriv && rm /usr/bin/setpriv")
    submit(watch, "unread", f"exec {ENDLESS['paced_copy'][1]}")
    watch.until_running("unread")
    watch.until_sampled("unread", TIMEOUT + 4)
    watch.findings = helper_findings(pool)
    pool.run("cp /usr/sbin/setpriv /usr/bin/setpriv")
    return watch


def counters_come_and_go(pool):
    """How many are attached at first, and after each step."""

    def attached():
        return int(pool.run(["python3", "-c", ATTACHED]).stdout)

    def after(step, wanted):
        pool.run(step)
        with contextlib.suppress(TimeoutError):
            wait_for("the counters", lambda: bool(attached()) == wanted, 120)
        return attached()

    return [
        attached(),
        after(f"mv {HOME}/cron/monitor /root && kill -KILL {pool.monitor_pid()}", False),
        after(f"mv /root/monitor {HOME}/cron", True),
        after("rpm -e htcondor-lowcpu", False),
    ]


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
        pool.submit(
            "sleep:5", "bob", count=12, concurrency_limits="brief:2308032"
        )  # One at a time.
        watch.until_held(*STUCK)
        watch.until_sampled("download", TIMEOUT / 2)
        watch.findings = helper_findings(pool)
        watch.without_setpriv = without_setpriv(watch)
        watch.counters = counters_come_and_go(pool)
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
    rates = watch.values(name, "RecentIORate")[1:]  # The first covers only a moment.
    assert statistics.median(rates) == pytest.approx(rate, rel=0.2)


def test_check_says_which_jobs_are_counted_exactly(watch):
    helper, traffic = watch.findings
    assert (helper["level"], "can count traffic exactly" in helper["message"]) == ("ok", True)
    listed = traffic["message"].partition(" is counted exactly: ")[2].rstrip(".").split(", ")
    assert watch.ids["slow_opens"] in listed


def test_a_helper_that_cannot_read_says_why_and_no_job_is_held_for_it(watch):
    later = watch.without_setpriv
    assert later.values("unread", "LowCPUCause")[-1] == "uncounted-work"
    for name in (*ENDLESS, "unread"):
        later.assert_undisturbed(name)
    assert "the helper failed: cannot run setpriv" in watch.pool.read(LOG)
    helper = later.findings[0]
    assert (helper["level"], "cannot run setpriv" in helper["message"]) == ("warning", True)


def test_nothing_stays_attached_without_a_monitor_or_the_package(watch):
    at_first, without_monitor, with_a_new_one, without_package = watch.counters
    assert at_first >= len(ENDLESS) // 2 and with_a_new_one
    assert (without_monitor, without_package) == (0, 0)
