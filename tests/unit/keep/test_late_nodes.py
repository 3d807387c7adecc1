"""Which nodes the keeper asks itself."""

import pytest

from htcondor_lowcpu.condor import ads
from htcondor_lowcpu.condor.config import ToolError
from htcondor_lowcpu.core.rule import CUT_OFF
from htcondor_lowcpu.keep.late_nodes import WATCHED, LateNodes, is_late

from ..cli.slots import SLOT


@pytest.mark.parametrize(
    ("version", "late"),
    [
        ("23.0.28", False),
        ("23.6.2", False),
        ("23.7.2", True),
        ("24.0.20", True),
        ("24.0.21", False),
        ("24.11.2", True),
        ("25.0.11", False),
        ("25.10.1", True),
        ("25.11.0", False),
        ("", False),
    ],
)
def test_the_releases_that_tell_the_collector_late(version, late):
    assert is_late(f"$CondorVersion: {version} $") == late


@pytest.mark.parametrize(
    ("slot", "asked"),
    [
        ({"LowCPURuleTimeout": 659}, True),
        ({"LowCPURuleTimeout": 660}, False),
        ({"LowCPURuleTimeout": 60, "LowCPUEnforced": False}, False),
        ({"LowCPURuleTimeout": 60, "LowCPUMode": "none"}, False),
        ({"LowCPURuleTimeout": 1800, "LowCPURuleOutputTimeout": 300}, True),
        ({"LowCPURuleTimeout": 1800, "LowCPURun": "6.0@50"}, True),
        ({"LowCPURuleTimeout": 1800, "LowCPUHoldTime": 1200}, True),
        ({"LowCPUEnforced": False, "DaemonLastReconfigTime": 975}, True),
        ({"LowCPUEnforced": False, "DaemonLastReconfigTime": 900}, False),
        ({"LowCPUEnforced": False, "LowCPURuleProblem": CUT_OFF}, True),
    ],
)
def test_only_a_short_or_unknown_timeout_is_asked_about(slot, asked):
    assert (ads.evaluate(WATCHED, ads.bindings().ClassAd({**SLOT, **slot})) is True) == asked


class Nodes:
    """As a Config. The node <long> has no short timeout, and <dead> does not answer."""

    def __init__(self):
        self.asked = []

    def run(self, _tool, _direct, node, *_, seconds):
        self.asked.append(node)
        if node == "<dead>":
            raise ToolError("no answer")
        return "" if node == "<long>" else f'[GlobalJobId = "{node}"; JobStart = 1]\n'


def test_a_node_is_asked_again_only_while_it_may_have_a_short_timeout():
    def slot(node, version="23.9.6"):
        values = {"MyAddress": node, "GlobalJobId": node, "JobStart": 1, "CondorVersion": version}
        return ads.bindings().ClassAd({**values, "DaemonLastReconfigTime": 0})

    nodes, complaints = Nodes(), []
    late = LateNodes(nodes, [], complaints.append)
    slots = [*map(slot, ("<short>", "<long>", "<dead>", "-pool")), slot("<new>", "25.14.1")]
    for now in (0, 10, 20, 40):
        late.ask(slots, now)
        assert [ad["GlobalJobId"] for ad in late.slots()] == ["<short>"]
    assert sorted(nodes.asked) == ["<dead>"] * 3 + ["<long>"] * 2 + ["<short>"] * 3
    slots[1]["DaemonLastReconfigTime"] = 30
    late.ask(slots[1:2], 60)
    assert (late.slots(), nodes.asked[8:], len(complaints)) == ([], ["<long>"], 3)
