"""check -pool, with a collector of the test's own."""

import json

import pytest

from htcondor_lowcpu.cli import daemons
from htcondor_lowcpu.cli.main import main
from htcondor_lowcpu.condor import ads, site_rule
from htcondor_lowcpu.condor.settings import Settings
from htcondor_lowcpu.condor.startd import Size
from htcondor_lowcpu.publish.publisher import Publisher

SLOT = {"MyCurrentTime": 1000, "LowCPUMonitorTime": 990, "LowCPUMode": "all"}
SLOT.update(LowCPUVersion="2.0.0", LowCPUSiteRule="limit 1%")
MASTER = {"RealUid": 0, "LOWCPU_INSPECTOR_StartTime": 500}
NO_HELPER = {"LOWCPU_INSPECTOR_StartTime": None}


def ad(machine, attributes):
    given = {name: value for name, value in attributes.items() if value is not None}
    return ads.bindings().ClassAd({"Machine": machine, "MyAddress": machine, **given})


@pytest.fixture
def check(monkeypatch, capsys):
    """Checks a pool of two sound nodes and the one that is described."""

    def run(slot, master, *options):
        found = {
            "Startd": [ad("odd", SLOT | slot), ad("a", SLOT), ad("b", SLOT)],
            "Master": [ad("a", MASTER), ad("b", MASTER)],
        }
        found["Startd"].append(ad("a", {"MyCurrentTime": 900}))  # A slot's older ad.
        found["Master"] += [] if master is None else [ad("odd", MASTER | master)]
        monkeypatch.setattr(daemons, "query_collector", lambda _, kind, *rest: found[kind])
        return main(["check", "-pool", "cm", *options]), *capsys.readouterr()

    return run


def test_a_sound_pool(check):
    status, output, _ = check({"LowCPUMode": "ALL"}, {})
    assert status == 0
    assert [" ".join(line.split()) for line in output.splitlines()] == [
        "ok monitor The monitor is publishing on 3 nodes.",
        "ok inspector The helper is running on 3 nodes.",
        "ok release The release on 3 nodes is: 2.0.0.",
        "ok mode The value of LOWCPU_ENFORCE on 3 nodes is: all.",
        "ok rule The default rule on 3 nodes is: limit 1%.",
        "",
        "The collector's ads show 0 errors.",
    ]


@pytest.mark.parametrize(
    ("slot", "master", "level", "words"),
    [
        (
            {"LowCPUMonitorTime": None, "LowCPUMode": None},
            NO_HELPER,
            "error",
            "There is no monitor",
        ),
        ({"LowCPUMonitorTime": 100, "LowCPUVersion": "0"}, {}, "error", "is silent"),
        (
            {"LowCPUMonitorTime": None, "DaemonLastReconfigTime": 999},
            {},
            "warning",
            "published yet",
        ),
        ({"LowCPUMonitorTime": None, "OpSys": "WINDOWS"}, {}, None, ""),
        ({"LowCPUOutage": True}, {}, "error", "stuck at once"),
        ({}, {"LOWCPU_INSPECTOR_StartTime": 0}, "warning", "The helper has stopped"),
        ({}, NO_HELPER, "warning", "There is no helper"),
        ({}, {**NO_HELPER, "RealUid": 1000}, None, ""),
        ({}, None, "warning", "No master's ad tells"),
        ({"LowCPUVersion": "1.9.0"}, {}, "warning", "There it is: 1.9.0."),
        ({"LowCPUMode": "none"}, {}, "warning", "LOWCPU_ENFORCE differs"),
        ({"LowCPUSiteRule": "limit 5%"}, {}, "warning", "default rule differs"),
    ],
)
def test_a_node_is_named_once_for_what_is_wrong_with_it(check, slot, master, level, words):
    status, output, _ = check(slot, master, "--json")
    found = json.loads(output)
    wrong = [finding for finding in found["findings"] if finding["level"] != "ok"]
    assert [finding["level"] for finding in wrong] == ([level] if level else [])
    assert all(words in each["message"] and "1 node: odd." in each["message"] for each in wrong)
    assert (status, found["ok"]) == (int(level == "error"), level != "error")
    assert [node["machine"] for node in found["nodes"]] == ["a", "b", "odd"]


def test_a_nodes_text_stays_text(check):
    assert "\x1b" not in check({"LowCPUVersion": "\x1b[2J"}, {})[1]


def test_refusals(check, monkeypatch, capsys):
    status, _, error = check({}, {}, "-local-name", "S2")
    assert status == 2 and "give no -pool" in error
    monkeypatch.setattr(daemons, "query_collector", lambda *_: [])
    assert main(["check", "-pool", "cm"]) == 2
    assert "knows no execute node" in capsys.readouterr().err


def test_each_part_of_a_sites_rule_changes_its_text():
    changes = [{}, {"default_limit": 2}, {"default_timeout": 1801}, {"default_io_limit": 0}]
    changes += [{"max_timeout": 60}, {"min_limit": 1}, {"problems": ("bad",)}]
    changes += [{name: "A"} for name in ("exempt", "enforce_if")]
    changes += [
        {"expressions": {f"default_{part}": a}} for part in ("timeout", "limit") for a in "AB"
    ]
    assert len({site_rule.described(Settings(**change)) for change in changes}) == len(changes)
    same = Settings(exempt="A  ||  B", log="/x"), Settings(exempt="A || B")
    assert len({*map(site_rule.described, same)}) == 1


def test_the_collector_hears_once_of_a_new_rule():
    written = []
    publisher = Publisher(written.append, Size(), 0)
    for now, rule in enumerate([None, "limit 1%", "limit 1%", "limit 2%"]):
        publisher.site_rule = rule
        publisher.beat(100 * now, 0, Settings())
    assert ["update:true" in ad for ad in written] == [False, True, False, True]
    assert "LowCPUSiteRule = undefined" in written[0] and '"limit 2%"' in written[3]
