"""Defaults that fit the job, enforcing for one group first, and the site's bounds."""

import re
import time

import pytest

from htcondor_lowcpu.condor import ads, rules, settings
from htcondor_lowcpu.condor.ads import bindings
from htcondor_lowcpu.condor.reason import reason
from htcondor_lowcpu.condor.startd import Size
from htcondor_lowcpu.condor.wiring import wiring
from htcondor_lowcpu.core.rule import NO_DEFAULT, OPTED_OUT
from htcondor_lowcpu.publish.publisher import Publisher

from ..fake_node import FakeNode

BY_GROUP = 'ifThenElse(AcctGroup =?= "physics", "2h", 600)'
ADDED = 'LowCPUDefaulted = "LowCPUTimeout,LowCPULimit"'


def site(**knobs):
    return settings.load(
        {f"LOWCPU_{k}": str(v) for k, v in {"ENFORCE": "all", **knobs}.items()}.get
    )


def rule_of(attributes, kind="cpu", **knobs):
    return rules.rules_for(bindings().ClassAd(f"[{attributes}]"), site(**knobs))[kind]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ('AcctGroup = "physics"; RequestCpus = 32', (7200, 160)),
        ("RequestCpus = 1", (600, 5)),
        ("", None),
        ('RequestCpus = "many"', None),
        ("RequestCpus = -1", None),
        ("RequestCpus = 1000000", None),
    ],
)
def test_the_node_and_the_hooks_agree_on_a_default_that_fits_the_job(attributes, expected):
    knobs = {"DEFAULT_TIMEOUT": BY_GROUP, "DEFAULT_LIMIT": "5 * MY.RequestCpus"}
    found = rule_of(attributes, **knobs)
    added = rules.missing_defaults(bindings().ClassAd(f"[{attributes}]"), site(**knobs))
    assert (found[:2] if found.enforced else None) == expected == (tuple(added.values()) or None)
    assert found.waiver == ("" if expected else NO_DEFAULT)


@pytest.mark.parametrize(
    ("word", "warned"),
    [("RequestCpu", True), ("MY.Patience", False), ("RequestCpus", False), (5, False)],
)
def test_a_bare_word_is_suspect(word, warned):
    assert (site(DEFAULT_LIMIT=word).problems, bool(site(DEFAULT_LIMIT=word).misspelt())) == (
        (),
        warned,
    )


@pytest.mark.parametrize(
    ("attributes", "enforced", "added"),
    [
        ('AcctGroup = "physics"', True, True),
        ('AcctGroup = "biology"', False, False),
        ("", False, False),
        ("AcctGroup = 1/0", False, False),
        (f"LowCPUTimeout = 60; LowCPULimit = 1; {ADDED}", False, False),
        ("LowCPUTimeout = 60", True, False),
    ],
)
def test_one_group_first(attributes, enforced, added):
    knobs = {"ENFORCE_IF": 'AcctGroup == "physics"'}
    found = rule_of(attributes, **knobs)
    assert (found.enforced, found.waiver) == (enforced, "")
    assert (
        bool(rules.missing_defaults(bindings().ClassAd(f"[{attributes}]"), site(**knobs))) == added
    )


def test_only_true_is_true():
    assert "LOWCPU_ENFORCE_IF = yes" in site(ENFORCE_IF="yes").misspelt()[0]
    assert not rule_of("", ENFORCE_IF=1).enforced


BOUNDS = {"MAX_TIMEOUT": "4h", "MIN_LIMIT": 0.5}
MILDEST = (14400, 0.5)


@pytest.mark.parametrize(
    ("attributes", "knobs", "expected", "words"),
    [
        ("LowCPUTimeout = 99999999", BOUNDS, MILDEST, "is over the maximum"),
        ("LowCPULimit = 200000", BOUNDS, MILDEST, "is over the maximum"),
        ('LowCPUIOLimit = "x"', BOUNDS, MILDEST, "its mildest rule"),
        ("LowCPUTimeout = 0; LowCPULimit = 50", BOUNDS, MILDEST, "cannot opt out"),
        ("LowCPULimit = 0", {"MAX_TIMEOUT": "4h"}, (14400, 1), "cannot opt out"),
        ("LowCPUTimeout = 0", {"MIN_LIMIT": 0.5}, (1800, 0.5), "cannot opt out"),
        ('LowCPUTimeout = "1d"; LowCPUIOLimit = "x"', {"MIN_LIMIT": 0.5}, (86400, 0.5), "mildest"),
        ('LowCPUTimeout = 60; LowCPUIOLimit = "x"', {"MIN_LIMIT": 0.5}, (1800, 0.5), "mildest"),
        ("LowCPUTimeout = 0; LowCPULimit = 0.1", {"MAX_TIMEOUT": "4h"}, (14400, 0.1), "opt out"),
        ("LowCPULimit = 1e-6", BOUNDS, (1800, 0.5), "LowCPULimit from 1e-06% to 0.5%"),
        (
            'LowCPUTimeout = "2d"; LowCPULimit = 5',
            BOUNDS,
            (14400, 5),
            "LowCPUTimeout from 2d to 4h",
        ),
        (f'LowCPUTimeout = "2d"; {ADDED}', BOUNDS, (14400, 1), "from 2d to 4h"),
        (f"LowCPUTimeout = 1800; {ADDED}", {"MAX_TIMEOUT": 60}, (1800, 1), ""),
        ('LowCPUTimeout = "2d"', {"MIN_LIMIT": 0.5}, (172800, 1), ""),
        ("LowCPUTimeout = 14400; LowCPULimit = 0.5", BOUNDS, MILDEST, ""),
        ("", BOUNDS, (1800, 1), ""),
    ],
)
def test_bounds_hold(attributes, knobs, expected, words):
    found = rule_of(attributes, **knobs)
    assert (found[:2], found.enforced, found.problem) == (expected, True, "")
    assert words in found.narrowed if words else not found.narrowed


@pytest.mark.parametrize(
    "knobs", [{"ENFORCE": "requested"}, {"EXEMPT": "true"}, {"ENFORCE_IF": "false"}], ids=str
)
def test_whom_bounds_leave_alone(knobs):
    assert rule_of("LowCPUTimeout = 0", **BOUNDS, **knobs).waiver == OPTED_OUT
    assert rule_of('LowCPUTimeout = "2d"', **BOUNDS, **knobs).timeout == 172800


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ("LowCPUTimeout = 0", "(site bound: 2%); 1 process, job sleeping. Jobs cannot opt out"),
        ("LowCPUTimeout = 60", "raise LowCPUTimeout; this site allows 2m."),
    ],
)
def test_the_reason_offers_only_what_the_site_allows(tmp_path, attributes, words):
    node = FakeNode(tmp_path)
    job = node.add_job()
    job.rule = rule_of(attributes, MAX_TIMEOUT=120, MIN_LIMIT=2)
    node.states(job, 15)
    assert words in reason(node.ledger_of(job))
    assert "set it to 0" not in reason(node.ledger_of(job))
    node.close()


@pytest.mark.parametrize(
    ("closes", "updates"), [(False, [10, 200]), (True, [10, 70, 130, 190, 200])]
)
def test_the_collector_hears_of_an_outage_and_of_its_end(closes, updates):
    written, told = [], []
    publisher = Publisher(written.append, Size(), 0)
    for now in range(0, 300, 10):
        publisher.beat(now, 0, site(OUTAGE_CLOSES=closes), 10 <= now < 200)
        assert f"LowCPUOutage = {10 <= now < 200}".lower() in written[-1].lower()
        told += [now] * ("update:true" in written[-1])
    assert told == updates


@pytest.mark.parametrize(
    ("outage", "age", "opens"),
    [(True, 0, False), (True, 130, False), (True, 150, True), (True, -90, True),
     (False, 0, True), (None, 0, True)],
)  # fmt: skip
def test_a_dead_monitor_cannot_keep_a_node_closed(outage, age, opens):
    closed = re.search(r"LOWCPU_CLOSED = (.*)", wiring(str).replace("\\\n", ""))[1]
    slot = bindings().ClassAd(
        {"LowCPUMonitorTime": int(time.time()) - age, "LowCPUSampleInterval": 10}
    )
    if outage is not None:
        slot["LowCPUOutage"] = outage
    assert ads.evaluate(f"{closed} =!= true", slot) is opens


def test_an_exempt_job_keeps_its_own_rule_under_bounds_and_gets_no_defaults():
    assert rule_of("LowCPUTimeout = 60", EXEMPT="true", **BOUNDS).enforced
    for knobs in ({"EXEMPT": "true"}, {"SAMPLE_INTERVAL": "0"}):
        assert rules.missing_defaults(bindings().ClassAd(), site(**knobs)) == {}


def test_a_jobs_own_value_is_narrowed_even_if_it_equals_the_default():
    assert rule_of("LowCPUTimeout = 1800", MAX_TIMEOUT=60).timeout == 60


def test_a_job_that_opts_out_is_still_measured_by_the_defaults():
    assert rule_of("LowCPUTimeout = 0; LowCPULimit = 0", DEFAULT_TIMEOUT=77, DEFAULT_LIMIT=7)[
        :2
    ] == (77, 7)
    assert rule_of("", DEFAULT_TIMEOUT=0, DEFAULT_LIMIT=0)[:2] == (1800, 1)


@pytest.mark.parametrize(
    ("attributes", "mode", "cpu", "output"),
    [
        ("LowCPUTimeout = 60", "none", "this node only records", "this node only records"),
        ('LowCPUTimeout = "x"', "all", "LowCPUTimeout = ", "LowCPUTimeout = "),
        ('LowCPUTimeout = "x"; LowCPULimit = 0', "all", "it opted out", "LowCPUTimeout = "),
    ],
)
def test_why_each_rule_is_not_enforced(attributes, mode, cpu, output):
    job = f"LowCPUOutputTimeout = 60; {attributes}"
    assert rule_of(job, ENFORCE=mode).why_not_enforced.startswith(cpu)
    assert rule_of(job, "output", ENFORCE=mode).why_not_enforced.startswith(output)
    assert rule_of("LowCPUOutputTimeout = 60", "output").enforced
