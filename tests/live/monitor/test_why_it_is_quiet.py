"""Each job is quiet for good reason for two windows. Then the reason ends, and it hangs."""

import pytest

from ...pool.machine import wait_for
from ...pool.pool import PAYLOAD, TRANSFERRED, Pool
from ...pool.watch import COMPLETED, SUSPENDED, TIMEOUT, Watch

QUIET = 2 * TIMEOUT
SITE = """
SITE_HOOK_PREPARE_JOB = /opt/slow-hook
FILETRANSFER_PLUGINS = /opt/slow-plugin
WANT_SUSPEND = TARGET.Naps =?= true
SUSPEND = TARGET.Naps =?= true && TotalJobSuspendTime =?= undefined && MY.LowCPUState =?= "Low"
CONTINUE = TARGET.Naps =?= true && time() - EnteredCurrentActivity > 24
POLLING_INTERVAL = 1
UPDATE_INTERVAL = 3
STARTER_INITIAL_UPDATE_INTERVAL = 1
LOWCPU_OUTAGE_GRACE = 0

MACHINE_RESOURCE_GPUs = GPU-busy, GPU-silent
STARTD_CRON_JOBLIST = $(STARTD_CRON_JOBLIST) GPUs_MONITOR
STARTD_CRON_GPUs_MONITOR_MODE = WaitForExit
STARTD_CRON_GPUs_MONITOR_PERIOD = 1
STARTD_CRON_GPUs_MONITOR_METRICS = SUM:GPUs
STARTD_CRON_GPUs_MONITOR_EXECUTABLE = /opt/gpu-monitor
"""
PROGRAMS = {
    "slow-hook": f"exec sleep {QUIET}",
    "slow-plugin": f"""
        if [ "$1" = -classad ]; then
            echo 'PluginVersion = "1"'
            echo 'PluginType = "FileTransfer"'
            echo 'SupportedMethods = "slow"'
            exit
        fi
        case $1 in slow:*) touch "$2";; esac
        exec sleep {QUIET}""",
    "gpu-monitor": """
        while sleep 2; do
            [ -e /tmp/notes/gpu ] && busy=0.0 || busy=1.5
            echo 'SlotMergeConstraint = StringListMember("GPU-busy", AssignedGPUs)'
            echo "UptimeGPUsSeconds = $busy"
            echo "- GPUSlot0"
        done""",
    "waits": f"""
        printf lowcpu-wait > /proc/$$/comm
        sleep {QUIET}
        printf waits > /proc/$$/comm
        exec {PAYLOAD} note:waits hang""",
}


@pytest.fixture(scope="module", params=["23-plain", "23-cgroups", "25-plain", "25-cgroups"])
def kind(request):
    return request.param


def submit_for_login(watch, name, steps):
    """HTCondor refuses a login until the job's starter has reported to the startd.

    In a cgroup without a memory controller, a starter drops its reports until the startd has
    written .update.ad, which it does only when it updates the collector. So both must repeat.
    Other starters keep their pace: one that reports to a stopped shadow blocks before its upload.
    """
    often = "/etc/condor/config.d/70-often.conf"
    watch.pool.write(often, "STARTER_UPDATE_INTERVAL = 2\n")
    job = watch.submit(name, steps)
    login = f"condor_ssh_to_job {job} echo in"
    wait_for("a login", lambda: watch.pool.run(login, "alice", check=False).stdout == "in\n")
    watch.pool.write(often, "")
    return job


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, SITE, start=False) as pool:
        for name, script in PROGRAMS.items():
            pool.write(f"/opt/{name}", f"#!/bin/sh\n{script}\n", 0o755)
        pool.start()
        watch = Watch(pool)
        login = submit_for_login(watch, "login", "work:5:logged-in hang")
        watch.submit("gpu", f"sleep:{QUIET} NOTE hang", request_gpus=1)
        watch.until("the first GPU to be taken", lambda: watch.seen["gpu"])
        watch.submit("gpu_unmonitored", "hang", request_gpus=1)
        watch.submit("input", "NOTE hang", transfer_input_files="slow://x/data", **TRANSFERRED)
        watch.submit(
            "output", "sleep:3 checkpoint:1", output_destination="slow://x/", **TRANSFERRED
        )
        watch.submit(
            "deferred", "NOTE hang", deferral_time=f"QDate + {QUIET + 12}", deferral_window=600
        )
        watch.submit("hook", "NOTE hang", HookKeyword='"SITE"')
        watch.submit("naps", "hang", Naps="true")
        watch.submit("stopped_itself", "NOTE stop")
        watch.submit("waits", executable="/opt/waits")
        restarts = {
            "checkpoint_exit_code": 85,
            "transfer_output_files": "checkpoint",
            **TRANSFERRED,
        }
        steps = "work:5:no-shadow work:5:4 checkpoint:1 NOTE hang"
        upload = watch.submit("upload", steps, **restarts)
        watch.submit("unreaped", "work:5:no-starter")
        suspended = watch.submit("suspended", "work:5:suspended hang")

        watch.until_running("suspended")
        pool.run(["condor_suspend", suspended])
        watch.until_running("upload", "unreaped")
        shadow = pool.run(["pgrep", "-f", f"^condor_shadow {upload} "]).stdout.split()[0]
        pool.run(["kill", "-STOP", shadow])
        watch.note("no-shadow")
        # As when it waits for a shadow that does not answer.
        starter = watch.starter("unreaped")
        pool.run(["kill", "-STOP", starter])
        watch.note("no-starter")
        session = f"{PAYLOAD} note:logged-in sleep:{QUIET} note:login"
        pool.spawn(["condor_ssh_to_job", login, session], "alice")
        for name, state in (("suspended", "Suspended"), ("login", "Excused")):
            watch.until_state(name, state)
        watch.until_sampled("upload", QUIET + 4)
        pool.run(["kill", "-CONT", shadow, starter])
        # A starter whose cgroup has no memory controller never tells the schedd of a suspension.
        watch.continued = pool.job(suspended)["JobStatus"] == SUSPENDED
        if watch.continued:
            pool.run(["condor_continue", suspended])
            watch.until("it to go on", lambda: watch.states("suspended")[-1] != "Suspended")
            watch.note("suspended")

        never = {"output", "unreaped", "gpu_unmonitored"}
        never.update(() if watch.continued else ["suspended"])
        watch.until_held(*watch.ids.keys() - never)
        yield watch


@pytest.mark.parametrize("name", ["input", "deferred", "upload"])
def test_a_job_without_a_process_is_staging(watch, name):
    watch.assert_spared_as(name, "Staging", early=2)


def test_a_slow_prepare_hook_is_staging(watch):
    watch.assert_spared_as("hook", "Staging")


def test_a_slow_output_transfer_is_staging(watch):
    assert watch.states("output")[-1] == "Staging"
    assert "NumHolds" not in watch.pool.wait_for_status(watch.ids["output"], COMPLETED)


def test_a_job_that_has_exited_is_not_held_while_its_starter_is_blocked(watch):
    assert watch.states("unreaped")[-1] == "Staging"
    assert "NumHolds" not in watch.pool.wait_for_status(watch.ids["unreaped"], COMPLETED)


def test_condor_suspend_pauses_the_window(watch):
    if watch.continued or not watch.pool.cgroups:
        watch.assert_spared_as("suspended", "Suspended", early=2)
    else:
        assert watch.holds("suspended") == []
        assert watch.states("suspended")[-1] == "Suspended"


def test_suspension_by_policy_pauses_the_window(watch):
    watch.assert_held_for_a_stall("naps")
    assert watch.states("naps")[-1] != "Suspended"
    assert watch.states("naps").count("Suspended") == 1
    assert watch.verdict("naps")["time"] - watch.values("naps", "LowCPUSince", "Low")[0] >= QUIET


def test_a_job_that_stopped_itself_is_not_suspended(watch):
    watch.assert_held_in_time("stopped_itself")
    assert "payload was stopped by a signal" in watch.ads["stopped_itself"]["HoldReason"]


@pytest.mark.parametrize(
    ("name", "excuse", "late"),
    [
        ("waits", "waits on purpose", 0),
        ("login", "condor_ssh_to_job", 0),
        ("gpu", "GPU is busy", 20),
    ],
)
def test_an_excuse_lasts_as_long_as_its_cause(watch, name, excuse, late):
    watch.assert_spared_as(name, "Excused", late=late)
    assert excuse in watch.values(name, "LowCPUReason", "Excused")[-1]


def test_a_gpu_without_figures_is_not_taken_for_idle(watch):
    watch.assert_undisturbed("gpu_unmonitored")
    assert "no figures for its GPU" in watch.seen["gpu_unmonitored"][-1]["LowCPUReason"]
