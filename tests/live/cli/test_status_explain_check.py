"""condor_lowcpu status, explain and check, as installed, against real daemons."""

import json
import re

import pytest

from ...pool.machine import wait_for
from ...pool.pool import HOME, Pool
from ...pool.watch import COMPLETED, Watch

SITE = """
UPDATE_INTERVAL = 2
POLLING_INTERVAL = 1
LOWCPU_DEFAULT_TIMEOUT = 8
LOWCPU_DEFAULT_LIMIT = 3
WANT_SUSPEND = TARGET.Naps =?= true
SUSPEND = TARGET.Naps =?= true && MY.LowCPUState =?= "Low"
CONTINUE = false
"""
HERE = 'Machine == "ep.test"'
UNMONITORED = "STARTD_CRON_JOBLIST =\nSTARTD_ATTRS =\nSTART = TARGET.Away =?= true\n"
SETTLED = {"Stalled", "Low", "Unknown", "Suspended", "Staging", "Working"}
LATE_FILE = "/etc/condor/config.d/zzz-site.conf"
EARLY_FILE = "/etc/condor/config.d/70-site.conf"


@pytest.fixture(scope="module", params=["25-cgroups", "23-plain"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, SITE) as pool:
        pool.add_node(config=UNMONITORED)
        watch = Watch(pool)
        watch.submit("pasted", "hang")
        watch.until_held("pasted")
        watch.pasted = paste_the_advice(pool, watch.ids["pasted"])
        watch.broken = break_and_mend(pool)
        watch.submit("held", "hang")
        watch.submit("working", "work:5:9999", user="bob")
        watch.submit("low", "hang", LowCPUTimeout=3600, request_cpus=4)
        watch.submit("hung", "name:1b5b324a hang", {})
        watch.submit("staging", "hang", deferral_time="QDate + 900", deferral_prep_time=900)
        watch.submit("suspended", "hang", Naps="true")
        watch.submit("queued", "hang", requirements="false")
        watch.submit("completed", "sleep:0")
        watch.submit("unmonitored", "hang", Away="true", requirements=f"!({HERE})")
        watch.until_held("held")
        pool.wait_for_status(watch.ids["completed"], COMPLETED)
        wait_for("the collector to catch up", lambda: states(pool) == SETTLED, pause=2)
        watch.table = command(pool, "status")
        yield watch


def paste_the_advice(pool, job):
    """Gives the job's timeout after the first command, and what `explain` says after the last."""
    edit, _, _, remove = pool.lowcpu("explain", "-name", "ep.test", job)["advice"]
    pool.run(edit["command"], "alice")
    timeout = pool.job(job)["LowCPUTimeout"]
    pool.run(remove["command"], "alice")
    wait_for("it to leave", lambda: job not in pool.jobs() and not pool.slot(job))
    return timeout, command(pool, "explain", job).stdout


def break_and_mend(pool):
    """Gives what `check` finds with hidepid, and without a monitor."""
    pool.run("mount -o remount,hidepid=2 /proc")
    hidden = problems(pool)
    pool.run("mount -o remount,hidepid=0 /proc")
    monitor = pool.monitor_pid()
    pool.run(f"chmod -x {HOME}/cron/monitor && kill {monitor}")
    wait_for("the monitor to exit", lambda: not pool.path(f"/proc/{monitor}").exists())
    down = problems(pool)
    pool.run(f"chmod +x {HOME}/cron/monitor")
    return hidden, down


def command(pool, *arguments):
    return pool.run(["condor_lowcpu", *arguments], "alice", check=False)


def status(pool, *arguments):
    return json.loads(command(pool, "status", "--json", *arguments).stdout)


def states(pool):
    return {job["state"] for job in status(pool)["jobs"]}


def test_status_lists_jobs_worst_first_and_sums_up(watch):
    done = watch.table
    table, summary, held, about_held = done.stdout.split("\n\n")
    assert [row.split()[0] for row in held.splitlines()] == ["JOB", watch.ids["held"]]
    assert about_held.startswith("1 job held for a stall")
    rows = [row.split() for row in table.splitlines()[1:]]
    order = ["hung", "low", "unmonitored", "suspended", "staging", "working"]
    assert [row[1] for row in rows] == [watch.ids[name] for name in order]
    assert (rows[0][6], rows[0][-3:]) == ("Stalled", ["never", "0", "B/s"])
    assert re.search(r"Low .* 5\dm", table.splitlines()[2])
    assert "Quiet jobs take 5 of the 9 cores (1 stalled)." in summary
    assert re.search(r"Figures are typically \d+[sm]", summary)
    assert "There is no monitor on ep2.test." in summary
    assert (done.returncode, "\x1b" in done.stdout) == (0, False)


def test_status_selects_as_htcondors_tools_do(watch):
    def selected(*arguments):
        names = {job: name for name, job in watch.ids.items()}
        return {names[job["job"]] for job in status(watch.pool, *arguments)["jobs"]}

    assert selected("bob", watch.ids["low"]) == {"working", "low"}
    assert selected(watch.ids["hung"].partition(".")[0]) == {"hung"}
    assert selected("-constraint", "Cpus > 1") == {"low"}
    assert selected("-name", "ep2.test", "-pool", "127.0.0.1") == {"unmonitored"}
    assert command(watch.pool, "status", 'no"body').returncode == 1


@pytest.mark.parametrize(
    ("name", "situation", "words"),
    [
        ("working", "working", "that comes from its own LowCPUTimeout and LowCPULimit"),
        ("low", "low", "condor_lowcpu allow"),
        ("hung", "hung", "(the site default), but this node only records that"),
        ("staging", "staging", "does not count against it"),
        ("suspended", "suspended", "condor_continue"),
        ("queued", "queued", "It is held if it uses under 1% of a core for 12s"),
        ("completed", "completed", "has completed"),
        ("unmonitored", "unmonitored", "which has no monitor"),
        ("held", "held-stalled", "of a core over the last 12s"),
    ],
)
def test_explain(watch, name, situation, words):
    done = command(watch.pool, "explain", watch.ids[name])
    assert (done.returncode, done.stderr) == (0, "")
    assert words in done.stdout
    assert "\x1b" not in done.stdout
    told = json.loads(command(watch.pool, "explain", watch.ids[name], "--json").stdout)
    assert told["situation"] == situation
    assert told["figures_from"] == (None if name in ("queued", "completed", "held") else "startd")


def test_the_advice_can_be_pasted(watch):
    timeout, told = watch.pasted
    assert timeout == 7200 and "has been removed" in told and "held for a stall" in told


def test_explain_falls_back_to_the_collector(watch):
    startd = watch.pool.run(["ps", "-o", "ppid=", "-p", str(watch.pool.monitor_pid())]).stdout
    watch.pool.run(f"kill -STOP {startd}")
    try:
        assert "from the collector" in command(watch.pool, "explain", watch.ids["working"]).stdout
    finally:
        watch.pool.run(f"kill -CONT {startd}")


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("explain 999.0", 1, "has no job 999.0"),
        ("explain 1.0 -name nowhere", 2, "there is no schedd named nowhere"),
        ("status -pool 127.0.0.1:9", 2, "cannot ask the collector 127.0.0.1:9"),
    ],
)
def test_errors_name_their_cause(watch, arguments, code, words):
    done = command(watch.pool, *arguments.split())
    assert (done.returncode, len(done.stderr.splitlines())) == (code, 1), done.stderr
    assert words in done.stderr


def problems(pool):
    done = command(pool, "check", "--json")
    result = json.loads(done.stdout)
    assert done.returncode == (not result["ok"])
    usual = ("cgroups", "access")  # This is not run as root.
    found = (f for f in result["findings"] if f["level"] != "ok" and f["subject"] not in usual)
    return "\n".join(f"{finding['level']}: {finding['message']}" for finding in found)


def test_check_passes_a_good_node(watch):
    done = command(watch.pool, "check")
    assert (done.returncode, problems(watch.pool)) == (0, "")
    assert done.stdout.endswith("This node will work.\n")
    assert ("running jobs have no cgroup" in done.stdout) == (not watch.pool.cgroups)


HOOKED = "STARTER_JOB_HOOK_KEYWORD = SITE\nSITE_HOOK_PREPARE_JOB = "


@pytest.mark.parametrize(
    ("file", "config", "expected"),
    [
        (LATE_FILE, "WANT_HOLD = false", "error: WANT_HOLD ignores .*zzz-site.conf, line 1"),
        (LATE_FILE, "KILL_VANILLA = false", "warning: A held job can outlive .*zzz-site.conf"),
        (LATE_FILE, "DAEMON_LIST = MASTER SCHEDD STARTD", "warning: No output is kept and no mail"),
        (LATE_FILE, "START_VANILLA_UNIVERSE = true", "warning: A job with LowCPURetries avoids no"),
        (LATE_FILE, "STARTD_CRON_JOBLIST = MINE", "error: STARTD_CRON_JOBLIST lacks LOWCPU"),
        (LATE_FILE, "X = MemoryUsage > 9\nuse POLICY: WANT_HOLD_IF(X, 5, big)", "^$"),
        (EARLY_FILE, "STARTD.WANT_HOLD = false", "error: WANT_HOLD ignores"),
        (EARLY_FILE, "SLOT_TYPE_1_WANT_HOLD = false", "error: SLOT_TYPE_1_WANT_HOLD replaces"),
        (EARLY_FILE, "LOWCPU_DEFAULT_LIMIT = -1", "error: LOWCPU_DEFAULT_LIMIT = -1"),
        (EARLY_FILE, "LOWCPU_ENFORCE = all", "warning: The startd has not taken up"),
        (EARLY_FILE, "if junk junk", "error: .*70-site.conf"),
        (EARLY_FILE, HOOKED + "/no/hook", "error: .*/no/hook, cannot be used"),
        (EARLY_FILE, HOOKED + "/etc/hosts", "error: .*is not executable"),
        (EARLY_FILE, HOOKED + "/bin/true", "warning: (Before HTCondor 24.8|.*displaces our)"),
        (
            EARLY_FILE,
            HOOKED + "/bin/true\nLOWCPU_CHAIN_PREPARE_JOB = /bin/false",
            "warning: The site's SITE_HOOK_PREPARE_JOB, /bin/true, is displaced",
        ),
    ],
)
def test_check_catches_bad_config(watch, file, config, expected):
    watch.pool.write(file, config + "\n")
    try:
        assert re.search(expected, problems(watch.pool))
    finally:
        watch.pool.path(file).unlink()


def test_check_catches_hidepid_and_a_monitor_that_is_down(watch):
    hidden, down = watch.broken
    assert "error: /proc is mounted with hidepid" in hidden
    assert "error: The monitor is not running" in down
