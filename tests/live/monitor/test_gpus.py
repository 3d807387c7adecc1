"""The GPU rule under a real startd. A script stands in for condor_gpu_utilization."""

import statistics

import pytest

from ...pool.io_jobs import serve
from ...pool.machine import wait_for
from ...pool.pool import TRANSFERRED, Pool
from ...pool.watch import TIMEOUT, Watch

# What each of a job's devices does. A silent one never reports.
DEVICES = {
    "idle": ["idle", "idle"],
    "half_silent": ["idle", "silent"],
    "half_used": ["busy", "idle"],
    **{name: [name] for name in ("busy", "dies", "reset")},
    **{name: ["idle"] for name in ("waits", "hung", "default")},
}
ALL = [f"GPU-{number:02}" for number in range(sum(map(len, DEVICES.values())))]
SITE = f"""
MACHINE_RESOURCE_INVENTORY_GPUs = /opt/gpu-discovery
use feature : Monitor(GPUs, WaitForExit, 1, /opt/gpu-monitor, SUM:GPUs, PEAK:GPUsMemory)
UPDATE_INTERVAL = 5
START = TARGET.Shares =!= true
LOWCPU_OUTAGE_GRACE = 0
LOWCPU_ENFORCE = all
LOWCPU_DEFAULT_GPU_TIMEOUT = MY.ByDefault ? {TIMEOUT} : 0
"""
# The startd adds up what is printed. So a reset of its counter is a negative amount.
MONITOR = """#!/bin/sh
cd /tmp/gpus
while sleep 2; do
    for device in GPU-*; do
        read -r does < $device
        case $does in
            idle) busy=0.0;;
            busy) busy=1.0;;
            dies) [ -e /tmp/notes/dies ] && continue; busy=1.0;;
            reset) [ -e /tmp/notes/reset ] && [ ! $done ] && busy=-5000.0 done=1 || busy=1.0;;
            *) continue;;
        esac
        echo "SlotMergeConstraint = StringListMember(\\"$device\\", AssignedGPUs)"
        echo "UptimeGPUsSeconds = $busy"
        echo "UptimeGPUsMemoryPeakUsage = 300"
        echo "- GPUsSlot${device#GPU-}"
    done
done
"""
QUIET = 2 * TIMEOUT
SCRIPTS = {
    "downloads": f"curl -m {QUIET} -so /dev/null localhost:8000/stream/999",
    "waits": f"ln -s /bin/sleep lowcpu-wait; ./lowcpu-wait {QUIET}",
}
WORK, RULE = "work:3:9999", {"LowGPUTimeout": TIMEOUT}


@pytest.fixture(scope="module", params=["25-cgroups", "23-plain"])
def kind(request):
    return request.param


def start(pool, devices):
    discovery = f"#!/bin/sh\necho 'DetectedGPUs=\"{', '.join(devices)}\"'\n"
    pool.write("/opt/gpu-discovery", discovery, 0o755)
    pool.write("/opt/gpu-monitor", MONITOR, 0o755)
    pool.run("mkdir -m 755 /tmp/gpus")
    pool.start()


def submit(watch, name, devices=1):
    rule = {"hung": {"LowCPUTimeout": TIMEOUT}, "default": {"ByDefault": "true"}}.get(name, RULE)
    job = {"request_gpus": devices}
    if name in SCRIPTS:
        script = f"#!/bin/sh\n{SCRIPTS[name]}\nexec /opt/payload note:{name} {WORK}\n"
        watch.pool.write(f"/opt/{name}", script, 0o755)
        job.update(executable=f"/opt/{name}", **TRANSFERRED)
    watch.submit(name, "hang" if name == "hung" else WORK, rule, **job)


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, SITE, start=False) as pool:
        start(pool, ALL)
        serve(pool)
        watch = Watch(pool)
        for name, devices in DEVICES.items():
            submit(watch, name, len(devices))
        watch.until_running(*DEVICES)
        assigned = {slot.get("JobId"): slot.get("AssignedGPUs") for slot in pool.slots()}
        watch.devices = {name: assigned[watch.ids[name]].split(",") for name in DEVICES}
        for name, devices in watch.devices.items():
            for device, does in zip(devices, DEVICES[name]):
                pool.write(f"/tmp/gpus/{device}", f"{does}\n")
        watch.note("idle")
        watch.until("figures", lambda: watch.values("reset", "RecentGPUPercentUsage"))
        watch.note("dies")
        watch.note("reset")
        watch.until_held("idle", "hung", "default", "waits")
        # Without cgroups its traffic may be any job's, and would pause their windows too.
        submit(watch, "downloads")
        watch.until_held("downloads")
        watch.until("stale figures", lambda: watch.seen["dies"][-1].get("LowGPUProblem"))
        for name in ("idle", "hung", "default", "waits", "downloads"):
            pool.records_of(watch.ids[name])
        watch.until("the unused GPU", lambda: watch.values("half_used", "LowGPUUnused"))
        sentence = "GPUs: 7 taken, 0 idle, 3 without figures."
        wait_for("the collector to know the figures", lambda: sentence in lowcpu(watch, "status"))
        watch.metrics = lowcpu(watch, "status", "--prometheus")
        watch.later = allow_and_share(pool, watch.ids["default"])
        yield watch


def allow_and_share(pool, held):
    watch = Watch(pool)
    watch.ids["held"] = held
    queued = watch.submit("queued", WORK, {"ByDefault": "true"}, request_gpus=1, requirements="Go")
    pool.lowcpu("allow", held, queued, "--timeout", "1h")
    pool.run(f"condor_qedit {queued} Go true")
    if pool.series == "25":  # 23.9 takes a repeated device for one, and gives it to one job.
        twice = pool.script("gpu-twice", "echo 'DetectedGPUs=\"GPU-99, GPU-99\"'")
        pool.write("/tmp/gpus/GPU-99", "idle\n")
        node = f"MACHINE_RESOURCE_INVENTORY_GPUs = {twice}\nSTART = TARGET.Shares =?= true"
        pool.add_node(config=node)
        watch.submit("shared", WORK, RULE, request_gpus=1, Shares="true")
        watch.until_running("shared")
        watch.until_sampled("shared", TIMEOUT + 10)
    watch.until("a second run", lambda: len(set(watch.values("held", "JobStart"))) == 2)
    watch.until_running("queued")
    return watch


def lowcpu(watch, *arguments):
    return watch.pool.run(["condor_lowcpu", *arguments], check=False).stdout


def test_a_job_that_computes_beside_idle_gpus_is_held(watch):
    reason = watch.reason("idle")
    assert "Job's 2 GPUs were 0% busy over the last 12s, while it used " in reason
    assert "CPU-only build" in reason
    watch.assert_held_in_time("idle", late=TIMEOUT)
    assert watch.verdict("idle")["time"] >= watch.notes["idle"] + TIMEOUT - 1
    assert "left its GPU idle" in " ".join(lowcpu(watch, "explain", watch.ids["idle"]).split())


def test_the_sites_default_applies_although_gpu_jobs_are_exempt_from_the_cpu_rule(watch):
    assert "(site default: 1% busy)" in watch.reason("default")


def test_a_hold_by_the_cpu_rule_says_that_the_gpu_was_idle_too(watch):
    assert "Job used 0% of a core" in watch.ads["hung"]["HoldReason"]
    assert "Its GPU was idle too." in watch.ads["hung"]["HoldReason"]


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_window_begins_after_a_download_or_a_declared_wait(watch, name):
    watch.assert_spared_as(name, "Excused", late=TIMEOUT)
    assert "cause=idle-gpu" in watch.ads[name]["HoldReason"]


@pytest.mark.parametrize("name", ["busy", "reset"])
def test_a_busy_gpu_is_published_and_spares_its_job(watch, name):
    watch.assert_undisturbed(name)
    rates = watch.values(name, "RecentGPUPercentUsage")
    assert statistics.median(rates[1:]) == pytest.approx(50, abs=15)
    assert min(rates) > 0


@pytest.mark.parametrize(
    ("name", "problem"),
    [("half_silent", "one of its GPUs"), ("dies", "stopped reporting")],
)
def test_figures_that_cannot_be_trusted_hold_no_job(watch, name, problem):
    watch.assert_undisturbed(name)
    assert problem in watch.seen[name][-1]["LowGPUProblem"]
    assert watch.seen[name][-1].get("RecentGPUPercentUsage") is None
    assert problem in " ".join(lowcpu(watch, "explain", watch.ids[name]).split())


def test_a_job_that_uses_one_of_two_gpus_is_told_to_request_one(watch):
    watch.assert_undisturbed("half_used")
    told = " ".join(lowcpu(watch, "explain", watch.ids["half_used"]).split())
    assert "It has used only 1 of its 2 GPUs" in told and "set request_gpus = 1" in told


def test_check_names_the_gpus_without_figures(watch):
    findings = watch.pool.lowcpu("check", user="root")["findings"]
    warnings = [f for f in findings if (f["subject"], f["level"]) == ("gpus", "warning")]
    fixes = {warning["message"].split()[3]: warning["fix"] for warning in warnings}
    silent, (dead,) = watch.devices["half_silent"][1], watch.devices["dies"]
    assert fixes.keys() == {silent, dead}
    assert "use feature : GPUs" in fixes[silent]


def test_status_and_report_show_the_gpus(watch):
    assert "lowcpu_unused_gpus{" in watch.metrics
    gpus = watch.pool.lowcpu("report", user="root")["gpus"]
    assert gpus["runs"] == 5
    assert 0 < gpus["idle_hours"] == gpus["measured_hours"] <= gpus["gpu_hours"]
    assert "idle GPU-hours" in lowcpu(watch, "report")


@pytest.mark.parametrize("name", ["held", "queued"])
def test_allow_raises_the_default_and_leaves_the_exemption_from_the_cpu_rule(watch, name):
    ad = watch.later.seen[name][-1]
    assert (ad["LowGPURuleTimeout"], ad["LowCPURuleWaiver"]) == (3600, "exempt")


@pytest.mark.parametrize("kind", ["25-cgroups"], indirect=True)
def test_a_gpu_that_slots_share_holds_no_job(watch):
    watch.later.assert_undisturbed("shared")
    assert "shared with other slots" in watch.later.seen["shared"][-1]["LowGPUProblem"]
