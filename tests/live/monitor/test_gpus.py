"""The GPU rule under a real startd. A script stands in for condor_gpu_utilization."""

import json
import statistics

import pytest

from ...pool.io_jobs import serve
from ...pool.machine import wait_for
from ...pool.pool import Pool
from ...pool.watch import HOLD_WITHIN, TIMEOUT, Watch

# Each job asks for a number of devices, and gets the next free ones. So they start in this order.
DEVICES = {
    "idle": ["GPU-idle1", "GPU-idle2"],
    "busy": ["GPU-busy"],
    "half_silent": ["GPU-idle3", "GPU-silent"],
    "dies": ["GPU-dies"],
    "reset": ["GPU-reset"],
    "downloads": ["GPU-idle4"],
    "waits": ["GPU-idle5"],
    "hung": ["GPU-idle6"],
    "default": ["GPU-idle7"],
    "shared": ["GPU-shared"],
}
ALL = [device for devices in DEVICES.values() for device in devices]
SITE = f"""
MACHINE_RESOURCE_GPUs = {", ".join(ALL)}, GPU-shared
use feature : Monitor(GPUs, WaitForExit, 1, /opt/gpu-monitor, SUM:GPUs, PEAK:GPUsMemory)
LOWCPU_OUTAGE_GRACE = 0
LOWCPU_ENFORCE = all
LOWCPU_DEFAULT_GPU_TIMEOUT = MY.ByDefault ? {TIMEOUT} : 0
"""
# The startd adds up what is printed. So a reset of its counter is a negative amount.
MONITOR = f"""#!/bin/sh
while sleep 2; do
    for device in {" ".join(ALL)}; do
        case $device in
            GPU-silent) continue;;
            GPU-busy) busy=1.0;;
            GPU-dies) [ -e /tmp/notes/dies ] && continue; busy=1.0;;
            GPU-reset) [ -e /tmp/notes/reset ] && [ ! $done ] && busy=-5000.0 done=1 || busy=1.0;;
            *) busy=0.0;;
        esac
        echo "SlotMergeConstraint = StringListMember(\\"$device\\", AssignedGPUs)"
        echo "UptimeGPUsSeconds = $busy"
        echo "UptimeGPUsMemoryPeakUsage = 300"
        echo "- GPUsSlot${{device#GPU-}}"
    done
done
"""
QUIET = 2 * TIMEOUT
SCRIPTS = {
    "downloads": f"curl -so /dev/null localhost:8000/stream/{QUIET}",
    "waits": f"ln -s /bin/sleep lowcpu-wait; ./lowcpu-wait {QUIET}",
}
WORK, RULE = "work:4:999", {"LowGPUTimeout": TIMEOUT}


@pytest.fixture(scope="module", params=["23-plain", "25-cgroups"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, SITE, start=False) as pool:
        pool.write("/opt/gpu-monitor", MONITOR, 0o755)
        pool.start()
        serve(pool)
        watch = Watch(pool)
        for name, devices in DEVICES.items():
            rule = {"hung": {"LowCPUTimeout": TIMEOUT}, "default": {"ByDefault": "true"}}
            job = {"request_gpus": len(devices), "rule": rule.get(name, RULE)}
            if name in SCRIPTS:
                script = f"#!/bin/sh\n{SCRIPTS[name]}\nexec /opt/payload note:{name} {WORK}\n"
                pool.write(f"/opt/{name}", script, 0o755)
                job["executable"] = f"/opt/{name}"
            watch.submit(name, "hang" if name == "hung" else WORK, **job)
            watch.until(f"{name} to have a slot", lambda name=name: watch.seen[name])
            assert watch.seen[name][-1]["AssignedGPUs"].split(",") == devices
        watch.until("figures", lambda: watch.values("reset", "RecentGPUPercentUsage"))
        watch.note("dies")
        watch.note("reset")
        watch.until_held("idle", "hung", "default", *SCRIPTS)
        watch.until("stale figures", lambda: watch.values("dies", "LowGPUProblem"))
        yield watch


def lowcpu(watch, *arguments):
    return watch.pool.run(["condor_lowcpu", *arguments], check=False).stdout


def test_a_job_that_computes_beside_idle_gpus_is_held(watch):
    watch.assert_held_for_a_stall("idle")
    ad = watch.ads["idle"]
    assert "Job's 2 GPUs were 0% busy over the last 12s, while it used " in ad["HoldReason"]
    assert "CPU-only build" in ad["HoldReason"]
    seconds = ad["EnteredCurrentStatus"] - ad["JobCurrentStartExecutingDate"]
    assert TIMEOUT <= seconds <= HOLD_WITHIN + 10
    assert "left its GPU idle" in " ".join(lowcpu(watch, "explain", watch.ids["idle"]).split())


def test_the_sites_default_applies_although_gpu_jobs_are_exempt_from_the_cpu_rule(watch):
    assert "(site default: 1% busy)" in watch.ads["default"]["HoldReason"]


def test_a_hold_by_the_cpu_rule_says_that_the_gpu_was_idle_too(watch):
    assert "Job used 0% of a core" in watch.ads["hung"]["HoldReason"]
    assert "Its GPU was idle too." in watch.ads["hung"]["HoldReason"]


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_window_begins_after_a_download_or_a_declared_wait(watch, name):
    watch.assert_spared_as(name, "Excused", late=10)
    assert "cause=idle-gpu" in watch.ads[name]["HoldReason"]


@pytest.mark.parametrize("name", ["busy", "reset"])
def test_a_busy_gpu_is_published_and_spares_its_job(watch, name):
    watch.assert_undisturbed(name)
    rates = watch.values(name, "RecentGPUPercentUsage")
    assert statistics.median(rates) == pytest.approx(50, abs=10)
    assert min(rates) > 0


@pytest.mark.parametrize(
    ("name", "problem"),
    [("half_silent", "one of its GPUs"), ("dies", "stopped reporting"), ("shared", "shared")],
)
def test_figures_that_cannot_be_trusted_hold_no_job(watch, name, problem):
    watch.assert_undisturbed(name)
    assert problem in watch.seen[name][-1]["LowGPUProblem"]
    assert watch.seen[name][-1].get("RecentGPUPercentUsage") is None
    assert problem in " ".join(lowcpu(watch, "explain", watch.ids[name]).split())


def test_check_names_the_gpus_without_figures(watch):
    findings = json.loads(lowcpu(watch, "check", "--json"))["findings"]
    warnings = [f for f in findings if (f["subject"], f["level"]) == ("gpus", "warning")]
    fixes = {warning["message"].split()[3]: warning["fix"] for warning in warnings}
    assert fixes.keys() == {"GPU-silent", "GPU-dies", "GPU-shared"}
    assert "use feature : GPUs" in fixes["GPU-silent"]


def test_status_and_report_show_the_gpus(watch):
    def sentence():
        return "GPUs: 6 taken, 0 idle, 4 without figures." in lowcpu(watch, "status")

    wait_for("the collector to know the GPUs' figures", sentence)
    assert "lowcpu_unused_gpus{" in lowcpu(watch, "status", "--prometheus")
    gpus = json.loads(lowcpu(watch, "report", "--json"))["gpus"]
    assert gpus["runs"] == 5
    assert 0 < gpus["idle_hours"] == gpus["measured_hours"] <= gpus["gpu_hours"]
    assert "idle GPU-hours" in lowcpu(watch, "report")


def test_allow_raises_the_timeout_that_held_the_job(watch):
    lowcpu(watch, "allow", watch.ids["default"], "--timeout", "1h")
    ad = watch.pool.job(watch.ids["default"])
    assert (ad["LowGPUTimeout"], ad.get("LowCPUTimeout")) == (3600, None)
    assert ad["JobStatus"] in (1, 2)
