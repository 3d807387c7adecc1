"""Reading a snapshot, when a job's ad or the machine makes that hard."""

import time

import pytest

from htcondor_lowcpu.condor import ads, rules, snapshot
from htcondor_lowcpu.condor.settings import Settings
from htcondor_lowcpu.core.rule import PARALLEL, UNUSABLE


def output(*jobs):
    lines = []
    for n, attributes in enumerate(jobs, 1):
        job = f'GlobalJobId = "ap#{n}"'
        lines.append(
            f'[MyType = "Machine"; Name = "slot{n}@h"; JobId = "{n}.0"; JobStart = 9; {job}]'
        )
        lines.append(f'[MyType = "Slot.Claim"; LowCPUTimeout = 60; {job}; {attributes}]')
    return "{\n" + "\n,\n".join(lines) + "\n}\n"


def hinder(monkeypatch, obstacle):
    """Have `obstacle` run whenever the rule of a job with the attribute Slow is made."""
    rules_for = rules.rules_for

    def hindered(job, settings):
        if "Slow" in job:
            obstacle()
        return rules_for(job, settings)

    monkeypatch.setattr(rules, "rules_for", hindered)


def test_a_job_that_cannot_be_evaluated_is_waived_and_the_others_are_not(monkeypatch):
    monkeypatch.setattr(snapshot.isolation, "CPU_SECONDS", 0.4)
    hinder(monkeypatch, lambda: sum(iter(int, 1)))
    slots = snapshot.parse_snapshot(output("Slow = 1", 'Name = "slot1@h"'), Settings())
    rules = {
        name: (s.job.rules["cpu"].waiver, s.job.rules["cpu"].enforced) for name, s in slots.items()
    }
    assert rules == {"slot1": ("unusable", False), "slot2": ("", True)}


def test_a_slow_machine_is_not_the_jobs_fault(monkeypatch):
    monkeypatch.setattr(snapshot.isolation, "EVALUATION_SECONDS", 0.1)
    hinder(monkeypatch, lambda: time.sleep(9))
    assert snapshot.parse_snapshot(output("Slow = 1"), Settings()) == {}


def test_an_endless_expression_is_paid_for_once_a_run(monkeypatch, tmp_path):
    def endless():
        with open(tmp_path / "tries", "a") as tries:
            tries.write(".")
        sum(iter(int, 1))

    monkeypatch.setattr(snapshot.isolation, "CPU_SECONDS", 0.4)
    hinder(monkeypatch, endless)
    hopeless, first = {}, output("Slow = 1")
    for _ in range(3):
        slots = snapshot.parse_snapshot(first, Settings(), hopeless)
        assert (slots["slot1"].job.rules["cpu"].waiver, (tmp_path / "tries").read_text()) == (
            "unusable",
            "..",
        )
    next_run = output("").replace("JobStart = 9", "JobStart = 99")
    assert (
        snapshot.parse_snapshot(next_run, Settings(), hopeless)["slot1"].job.rules["cpu"].enforced
    )


@pytest.mark.parametrize(
    "huge",
    ["+".join(["1"] * 300_000), "[a = 1; b = " * 9000 + "1" + "]" * 9000],
    ids=["long", "deep"],
)
def test_an_expression_that_would_crash_the_bindings_costs_only_its_own_value(huge):
    jobs = output(f'Junk = {huge}; Owner = "a;]b"; LowCPULimit = 7', f"LowCPULimit = {huge}")
    first, second = (slot.job for slot in snapshot.parse_snapshot(jobs, Settings()).values())
    assert (first.rules["cpu"].limit, first.rules["cpu"].enforced, first.owner) == (7, True, "a;]b")
    assert second.rules["cpu"].waiver == UNUSABLE


BOUNDS = Settings(enforce="all", max_timeout=600)


@pytest.fixture
def endless(monkeypatch):
    """No expression that names Endless ends. Some bindings give up on a real one by themselves."""
    value = ads.value
    monkeypatch.setattr(snapshot.isolation, "CPU_SECONDS", 0.4)
    monkeypatch.setattr(
        ads,
        "value",
        lambda ad, name: (
            sum(iter(int, 1)) if "Endless" in ads.source(ad, name) else value(ad, name)
        ),
    )


@pytest.mark.usefixtures("endless")
@pytest.mark.parametrize(
    ("name", "site", "enforced"),
    [
        ("LowCPULimit", BOUNDS, True),
        ("LowCPUOutputTimeout", BOUNDS, True),
        ("LowCPUDefaulted", BOUNDS, True),
        ("JobPid", BOUNDS, True),
        ("LowCPULimit", BOUNDS._replace(exempt="true"), False),
        ("LowCPULimit", Settings(), False),
    ],
)
def test_an_endless_value_is_as_any_other_unusable_one(name, site, enforced):
    expected, hopeless = snapshot.parse_snapshot(output(f"{name} = error"), site), {}
    assert expected["slot1"].job.rules["cpu"].enforced == enforced
    for _ in range(2):
        assert snapshot.parse_snapshot(output(f"{name} = Endless"), site, hopeless) == expected


@pytest.mark.usefixtures("endless")
@pytest.mark.parametrize("field", ["exempt", "enforce_if", "expressions"])
def test_a_job_that_cannot_be_shown_to_be_bound_is_not(field):
    site = BOUNDS._replace(
        **{field: {"default_timeout": "Endless"} if field == "expressions" else "Endless"}
    )
    rule = snapshot.parse_snapshot(output("LowCPULimit = Endless"), site)["slot1"].job.rules["cpu"]
    assert (rule.waiver, rule.enforced) == (UNUSABLE, False)


@pytest.mark.parametrize(
    ("attributes", "group"),
    [
        ("A = 1", ""),
        ('AccountingGroup = "cms.higgs.a.b"; AcctGroupUser = "a.b"', "cms.higgs"),
        ('AccountingGroup = "a.b"; AcctGroupUser = "a.b"', ""),
        ('AccountingGroup = strcat("cms.", Owner)', "cms"),
        ('AccountingGroup = "cms.bob"', "cms"),
        ('AccountingGroup = "cms"', "cms"),
        (f'AccountingGroup = "{"x" * 99}"', "x" * 64),
    ],
)
def test_the_accounting_group(attributes, group):
    slots = snapshot.parse_snapshot(output(f'Owner = "alice"; {attributes}'), Settings())
    assert slots["slot1"].job.accounting_group == group


def test_a_job_and_its_data_slot_are_told_apart():
    lines = [
        f'[MyType = "{kind}"; Name = "{name}@h"; JobId = "1.0"; JobStart = 9; JobPid = {n}; '
        f'GlobalJobId = "ap#1"; PublicClaimId = "<a>#{n}"]\n'
        for n, name in enumerate(("data1", "slot2"), 1)
        for kind in ("Machine", "Slot.Claim")
    ]
    slots = snapshot.parse_snapshot("".join(lines), Settings())
    assert {name: slot.job.pid for name, slot in slots.items()} == {"data1": 1, "slot2": 2}


def test_each_node_of_a_parallel_job_is_measured_and_none_is_held():
    job = 'GlobalJobId = "ap#1"; PublicClaimId = "<a>#1"'
    nodes = 'JobUniverse = 11; AllRemoteHosts = "slot2@h,slot1@h"; LowCPUTimeout = 60'
    lines = [
        f'[MyType = "Machine"; Name = "slot{n + 1}@h"; JobId = "1.0"; JobStart = 9; {job}]\n'
        f'[MyType = "Slot.Claim"; Node = {n}; JobPid = {n + 10}; {nodes}; {job}]\n'
        for n in (0, 1)
    ]
    slots = snapshot.parse_snapshot("".join(lines), Settings())
    found = {
        name: (s.job.pid, s.job.rules["cpu"].enforced, s.job.rules["cpu"].problem)
        for name, s in slots.items()
    }
    assert found == {"slot1": (11, False, PARALLEL), "slot2": (10, False, PARALLEL)}
