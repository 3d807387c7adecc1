"""Installing, upgrading and removing the RPM and the deb, under running jobs."""

import re

import pytest

from ...packaging.tools import build
from ...pool.machine import Machine, wait_for
from ...pool.pool import HISTORY, HOME, LOG, TRANSFERRED, Pool
from ...pool.router import EDITING_ROUTER
from ...pool.watch import COMPLETED, RUNNING, TIMEOUT, Watch
from .packages import NEXT_VERSION, REMOVE, SITE_FILE, append, install, monitors, next_release

REPLACED = (
    "/etc/condor/config.d/zz-lowcpu.conf",
    "/usr/share/condor/config.d/50-lowcpu-defaults.conf",
    "/usr/share/htcondor-lowcpu/wiring.conf",
)
PLUGIN = "FILETRANSFER_PLUGINS = /opt/gated-plugin\n"
SITE_KEYWORD = "STARTER_JOB_HOOK_KEYWORD = SITE\nSITE_HOOK_PREPARE_JOB = /opt/site's hook\n"
SITE_HOOK = """#!/bin/sh
touch "/tmp/prepared-$(sed -n 's/^ClusterId = //p').0"
"""
GATED_PLUGIN = """#!/bin/sh
if [ "$1" = -classad ]; then
    echo 'PluginType = "FileTransfer"'
    echo 'SupportedMethods = "gated"'
    echo 'MultipleFileSupport = true'
    exit
fi
/opt/payload until:transfer
touch data
echo '[TransferSuccess = true; TransferUrl = "gated://data"; TransferFileName = "data"]' > "$4"
"""


def submit_brief_job(pool, **commands):
    """Under a submitter of its own, so that it is never tried on the dying claim of a held job."""
    return pool.submit("exit:0", AccountingGroup='"brief"', **commands)


def finish(pool, job, chained):
    ad = pool.wait_for_status(job, COMPLETED)
    assert (ad["NumShadowStarts"], ad.get("NumHolds", 0), ad["ExitCode"]) == (1, 0, 0)
    assert pool.path(f"/tmp/prepared-{job}").exists() == chained
    return ad


def route_a_job(pool, chained):
    """The default limit that a new job had been given once it was routed and had run."""
    return finish(pool, submit_brief_job(pool, Routed="false"), chained).get("LowCPULimit")


@pytest.mark.parametrize("kind", ["23-rpm-chained", "25-deb-alone"])
def test_jobs_run_through_an_install_an_upgrade_and_a_removal(kind, tmp_path):
    series, form, hooks = kind.split("-")
    chained = hooks == "chained"
    first, second = build(form, tmp_path / "first"), next_release(form, tmp_path)
    edits = "LOWCPU_DEFAULT_LIMIT = 7\n"
    edits += "LOWCPU_CHAIN_PREPARE_JOB = $(SITE_HOOK_PREPARE_JOB)\n" if chained else ""
    config = EDITING_ROUTER + PLUGIN + (SITE_KEYWORD if chained else "")

    with Pool(series, config=config, install=False, start=False) as pool:
        pool.write("/opt/site's hook", SITE_HOOK, 0o755)
        pool.write("/opt/gated-plugin", GATED_PLUGIN, 0o755)
        pool.start()
        watch = Watch(pool)
        watch.submit("worker", "work:5:3600")
        watch.submit("idler", "hang", {})
        watch.submit("hung before", "hang")
        watch.submit("last", "NOTE work:5:3600")
        watch.until("jobs to run", lambda: all(watch.status(n) == RUNNING for n in watch.ids))

        install(pool, first)
        append(pool.path(SITE_FILE), edits)
        site_file = pool.read(SITE_FILE)
        pool.reread_config()
        assert route_a_job(pool, chained) == 7
        watch.until_state("worker", "Working")

        for path in REPLACED:
            append(pool.path(path), "# An edit.\n")
        install(pool, second)
        assert pool.read(SITE_FILE) == site_file
        for path in REPLACED:
            assert "# The next release." in pool.read(path)
            assert "# An edit." not in pool.read(path)
        assert list(pool.path(f"{HOME}/htcondor_lowcpu/cli/report/__pycache__").glob("page.*.pyc"))
        assert route_a_job(pool, chained) == 7
        wait_for("the new monitor", lambda: f"monitor {NEXT_VERSION} started" in pool.read(LOG))
        watch.submit("hung after", "hang")
        transferring = submit_brief_job(pool, transfer_input_files="gated://data", **TRANSFERRED)
        watch.until_held("hung before", "hung after")
        watch.assert_held_for_a_stall("hung before")
        watch.assert_held_for_a_stall("hung after")
        wait_for("one monitor", lambda: monitors(pool) == [str(pool.monitor_pid())])

        wait_for("the transfer to begin", pool.path("/tmp/gate-transfer").exists)
        wait_for("the held runs' records", lambda: len(pool.history()) >= 2)
        history = pool.read(HISTORY)
        pool.run(REMOVE[form])
        pool.run(["kill", "-STOP", *map(str, watch.pids("last"))])
        assert not any(pool.path(path).exists() for path in REPLACED)
        assert pool.read(f"{SITE_FILE}.rpmsave" if form == "rpm" else SITE_FILE) == site_file
        watch.open_gate("transfer")
        finish(pool, transferring, chained)
        assert route_a_job(pool, chained) is None
        wait_for("the monitor to exit", lambda: not monitors(pool))
        watch.during(2 * TIMEOUT)

        pool.run(["rm", "-r", HOME])
        pool.reread_config()
        assert route_a_job(pool, chained) is None
        watch.look()
        for name in ("worker", "idler", "last"):
            watch.assert_undisturbed(name)
        assert "LowCPU" not in pool.run("condor_config_val -startd PREEMPT").stdout
        assert pool.read(HISTORY).startswith(history)


@pytest.mark.parametrize("kind", ["rpm", "deb"])
def test_removal_from_an_idle_node_leaves_nothing(kind, tmp_path):
    find = "find /etc /usr -iname '*lowcpu*'"
    with Machine("23") as machine:
        install(machine, build(kind, tmp_path))
        assert machine.run("condor_lowcpu config", "alice").stdout == machine.read(REPLACED[-1])
        machine.run(REMOVE[kind].replace("remove", "purge"))
        assert machine.run(find).stdout == ""


def test_apt_resolves_the_dependencies_on_an_empty_machine(tmp_path):
    with Machine("23") as machine:
        machine.copy(build("deb", tmp_path), "/tmp/lowcpu.deb")
        empty = "-o Dir::State::status=/tmp/status --no-install-recommends"
        plan = machine.run(f": > /tmp/status; apt-get --simulate {empty} install /tmp/lowcpu.deb")
        wanted = set(re.findall(r"(?m)^Inst (\S+)", plan.stdout))
        assert wanted >= {"htcondor-lowcpu", "condor", "python3", "python3-psutil"}


def test_the_executables_ignore_a_users_python():
    with Pool("23", start=False) as pool:
        site = pool.run("python3 -m site --user-site", "alice").stdout.strip()
        for path in (f"{site}/usercustomize.py", "/opt/path/sitecustomize.py"):
            pool.write(path, f"print('ran {path}')")
        variables = {"PYTHONPATH": "/opt/path"}
        assert pool.run("python3 -c pass", "alice", env=variables).stdout.count("ran /") == 2

        variables["PYTHONHOME"] = "/nowhere"
        executables = pool.run(f"find {HOME} -type f -executable").stdout.split()
        assert len(executables) == 8
        for executable in executables:
            done = pool.run([executable, "--help"], "alice", input="A = 1\n", env=variables)
            assert "ran /" not in done.stdout
