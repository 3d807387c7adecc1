"""An owner gets the stacks of a hung job: on a shared file system, and from containers."""

import subprocess
import sys
from pathlib import Path

import pytest

from ...hangs.command import HERE
from ...pool import containers
from ...pool.machine import wait_for
from ...pool.pool import HOME, LOG, TRANSFERRED, Pool
from ...pool.watch import Watch

RULE = {"LowCPUTimeout": 75, "LowCPULimit": 1}
NATIVE = {"executable": "/opt/sim", "arguments": "destructor"}
WHERE = "in Logger::~Logger at hangs.cpp line 24"
JOBS = {
    "shared": NATIVE,
    "with_output": {**NATIVE, **TRANSFERRED, "output": "out"},
    **{name: {**NATIVE, **more} for name, more in containers.CONTAINERS.items()},
}
SCRIPT = "#!/usr/bin/python3\nimport time\ndef fit(secret):\n    time.sleep(9999)\nfit('hunter2')\n"
READER = (
    f"import sys; sys.path.append('{HOME}'); import htcondor_lowcpu.measure.reader as r; r.main()"
)


def capabilities_of_the_tools(pool):
    """The reader gets CAP_SYS_PTRACE here as it does under Yama."""
    for tool in ("eu-stack", "py-spy"):
        pool.write(
            f"/opt/spies/{tool}", "#!/bin/sh\ngrep ^Cap[PE] /proc/$$/status >> /tmp/caps", 0o755
        )
    pid = pool.run("pgrep -ou alice -x model.py").stdout.strip()
    setpriv = "setpriv --reuid=alice --regid=alice --clear-groups --no-new-privs"
    caps = "--inh-caps=+sys_ptrace --ambient-caps=+sys_ptrace"
    pool.run(f'PATH=/opt/spies:$PATH {setpriv} {caps} python3 -c "{READER}" stacks {pid}')
    return pool.read("/tmp/caps").split()[1::2]


@pytest.fixture(scope="module")
def watch(tmp_path_factory):
    program = tmp_path_factory.mktemp("sim") / "sim"
    subprocess.run(
        ["g++", "-g", "-static", "-pthread", "-o", program, HERE / "hangs.cpp"], check=True
    )
    with Pool("25", config=f"{containers.SITE}LOWCPU_OUTAGE_GRACE = 0", start=False) as pool:
        pool.copy(program, "/opt/sim")
        pool.copy(Path(sys.executable).with_name("py-spy"), "/usr/local/bin/py-spy")
        pool.write("/opt/model.py", SCRIPT, 0o755)
        containers.prepare(pool)
        pool.start()
        watch = Watch(pool)
        for name, job in JOBS.items():
            watch.ids[name] = pool.submit(**job, **RULE)
        watch.submit("sweep", rule=RULE, executable="/opt/model.py", count=3)
        watch.until("stacks", lambda: watch.values("shared", "LowCPUStacks"))
        watch.with_notice = pool.run(
            ["condor_lowcpu", "explain", watch.ids["shared"]], "alice"
        ).stdout
        watch.until_running("sweep")
        watch.capabilities = capabilities_of_the_tools(pool)
        watch.until_held(*watch.ids)
        wait_for("all holds", lambda: {job["JobStatus"] for job in pool.jobs().values()} == {5})
        yield watch


@pytest.mark.parametrize("name", JOBS)
def test_the_reason_names_the_programs_own_frames(watch, name):
    assert f"({WHERE}, called from exit)" in watch.reason(name)


@pytest.mark.parametrize("name", JOBS)
def test_the_owner_gets_the_file_and_nobody_else_does(watch, name):
    told = watch.pool.lowcpu("explain", watch.ids[name])
    assert f"  {WHERE[3:]}" in told["stack"]["lines"]
    read = ["cat", told["stack"]["file"]]
    kept = watch.pool.run(read, "alice").stdout
    assert kept.startswith("\n".join(told["stack"]["lines"])) and kept.count(" thread:") == 2
    assert "/" not in kept and watch.pool.run(read, "bob", check=False).returncode
    assert bool(told["kept_output"]["files"]) == (name == "with_output")


def test_explain_shows_the_stack_of_a_job_that_has_notice(watch):
    assert f"  |   {WHERE[3:]}\n" in watch.with_notice


def test_a_slot_has_the_stacks_only_during_the_notice_and_without_any_variable(watch):
    assert all("LowCPUHoldTime" in ad for ad in watch.seen["sweep"] if "LowCPUStacks" in ad)
    (stacks,) = set(watch.values("sweep", "LowCPUStacks"))
    assert "|  fit() at model.py line 4|" in stacks and "hunter2" not in stacks


def test_a_sweep_is_summed_up_by_where_it_hung(watch):
    cluster = watch.ids["sweep"].partition(".")[0]
    summary = watch.pool.run(["condor_lowcpu", "explain", cluster], "alice").stdout
    assert "  3 of 3 in fit() at model.py line 4\n" in summary


def test_the_report_shows_the_administrator_a_short_form(watch):
    watch.pool.records_of(watch.ids["shared"])
    report = watch.pool.run(["condor_lowcpu", "report", "--job", watch.ids["shared"]]).stdout
    assert "Stack" in report and "leave at hangs.cpp line 31" in report


def test_no_tool_inherits_the_readers_capability(watch):
    assert len(watch.capabilities) == 4 and {int(each, 16) for each in watch.capabilities} == {0}


def test_check_says_what_stacks_will_have_and_the_log_has_no_problem(watch):
    findings = watch.pool.lowcpu("check", user="root")["findings"]
    (message,) = [finding["message"] for finding in findings if finding["subject"] == "stacks"]
    assert message.endswith("have native frames and Python's.")
    assert "PROBLEM" not in watch.pool.read(LOG)
