"""A job's GPU rule, and which of the startd's GPU figures are trusted."""

import pytest

from htcondor_lowcpu.condor import ads, rules
from htcondor_lowcpu.condor.gpus import NodeGpus
from htcondor_lowcpu.condor.settings import Settings
from htcondor_lowcpu.core.sample import Gpus

from .jobs import GPU_JOB, rule_of

SITE = {
    "enforce": "all",
    "default_gpu_timeout": 7200,
    "exempt": f"InteractiveJob =?= true || {GPU_JOB}",
}


def terms(attributes, **site):
    gpu = rule_of(attributes, "gpu", **site)
    return gpu and (gpu.timeout, gpu.limit, gpu.enforced)


@pytest.mark.parametrize(
    ("attributes", "site", "expected"),
    [
        ("A = 1", SITE, None),
        ("RequestGPUs = 1", {"enforce": "all"}, (0, 1, False)),
        ("RequestGPUs = 1", {"enforce": "all", "max_timeout": 600}, (0, 1, False)),
        ("RequestGPUs = 1", SITE, (7200, 1, True)),
        ("RequestGPUs = 1", {**SITE, "enforce": "requested"}, (7200, 1, False)),
        ("RequestGPUs = 1", {**SITE, "enforce_if": "false"}, (7200, 1, False)),
        ("RequestGPUs = 1; InteractiveJob = true", SITE, (0, 1, False)),
        ('RequestGPUs = 1; LowGPUTimeout = "1h"; LowGPULimit = "5%"', {}, (3600, 5, True)),
        ("RequestGPUs = 1; LowGPUTimeout = 3600", {"enforce": "none"}, (3600, 1, False)),
        ("RequestGPUs = 1; LowGPULimit = 5", {}, (0, 5, False)),
        ("RequestGPUs = 1; LowGPULimit = 5", {"enforce": "all", "max_timeout": 600}, (0, 5, False)),
        ("RequestGPUs = 1; LowGPUTimeout = 0", SITE, (0, 1, False)),
        ("RequestGPUs = 1; LowGPULimit = 0", SITE, (0, 1, False)),
        ("RequestGPUs = 1; LowGPUTimeout = 0", {**SITE, "max_timeout": 9000}, (9000, 1, True)),
        ("LowGPUTimeout = 0", {"enforce": "all", "max_timeout": 9000}, (0, 1, False)),
        ("LowGPUTimeout = 99999", {"enforce": "all", "max_timeout": 9000}, (9000, 1, True)),
        ("RequestGPUs = 1; LowGPUTimeout = 600; LowGPULimit = 150", {}, (0, 1, False)),
        (
            "LowGPUTimeout = 600; LowGPULimit = 150",
            {"enforce": "all", "max_timeout": 9000},
            (0, 1, False),
        ),
    ],
)
def test_which_gpu_rule_a_job_has(attributes, site, expected):
    assert terms(attributes, **site) == expected


def test_the_two_rules_are_independent():
    job = "RequestGPUs = 1; LowGPUTimeout = 600"
    assert (rule_of(job).enforced, rule_of(job, "gpu").enforced) == (False, True)
    job = 'LowCPUTimeout = 600; LowGPUTimeout = "soon"'
    assert (rule_of(job).enforced, rule_of(job).problem) == (True, "")
    assert rule_of(job, "gpu").problem.startswith("LowGPUTimeout = 'soon' is not")


def test_a_job_cannot_say_which_rule_its_exemption_is_for():
    job = 'RequestGPUs = 1; LowCPUJudgedRule = "cpu"'
    assert (rule_of(job, **SITE).waiver, rule_of(job, "gpu", **SITE).enforced) == ("exempt", True)


def test_a_hook_adds_the_gpu_defaults_to_a_job_that_is_exempt_from_the_cpu_rule():
    def missing(job):
        return rules.missing_defaults(ads.bindings().ClassAd(job), Settings(**SITE))

    assert missing({"RequestGPUs": 1}) == {"LowGPUTimeout": 7200, "LowGPULimit": 1}
    assert missing({"RequestGPUs": 1, "InteractiveJob": True}) == {}
    assert missing({"RequestGPUs": 0}).keys() == {"LowCPUTimeout", "LowCPULimit"}


def report(device, seconds, updated, kind="Machine.Extra"):
    constraint = f'StringListMember("{device}", AssignedGPUs)'
    return ads.bindings().ClassAd(
        f'[MyType = "{kind}"; SlotMergeConstraint = {constraint}; '
        f"UptimeGPUsSeconds = {seconds}; LastUpdate = {updated}]"
    )


@pytest.mark.parametrize(
    ("assigned", "expected"),
    [
        ("GPU-a", (1, 5, 995, "", (5,))),
        ("GPU-a,GPU-b", (2, 12, 990, "", (5, 7))),
        ("GPU-a,GPU-silent", (2, 0, 0, "one of its GPUs has no figures")),
        ("GPU-silent", (1, 0, 0, "the startd has no figures for its GPU")),
        ("GPU-uncounted", (1, 0, 0, "the startd has no figures for its GPU")),
        ("GPU-undated", (1, 0, 0, "the startd has no figures for its GPU")),
        ("GPU-claimed", (1, 0, 0, "the startd has no figures for its GPU")),
        ("GPU-stale,GPU-a", (2, 0, 0, "HTCondor's GPU monitor has stopped reporting")),
        ("GPU-twice", (1, 0, 0, "its GPU is shared with other slots")),
        ("MIG-a", (1, 0, 0, "HTCondor cannot measure a MIG instance")),
    ],
)
def test_only_fresh_figures_of_the_slots_own_devices_count(assigned, expected):
    def slot(devices, **more):
        attributes = {"MyType": "Machine", "AssignedGPUs": devices, "MyCurrentTime": 1000}
        return ads.bindings().ClassAd({**attributes, "GPUs": len(devices.split(",")), **more})

    own = slot(assigned, SlotType="Dynamic")
    snapshot = [own, slot("GPU-a,GPU-b,GPU-silent,GPU-stale,GPU-twice,MIG-a"), slot("GPU-twice")]
    snapshot += slot("GPU-a", BackfillSlot=True), report("GPU-b", 7, 990)
    snapshot += [report(device, 5, 995) for device in ("GPU-a", "GPU-twice", "MIG-a")]
    snapshot += report("GPU-uncounted", "undefined", 995), report("GPU-undated", 5, "undefined")
    snapshot.append(report("GPU-claimed", 5, 995, kind="Slot.Claim"))  # A job's own ad.
    assert NodeGpus([*snapshot, report("GPU-stale", 1, 900)]).of_slot(own) == Gpus(*expected)
