"""The manual names what exists, and nothing else."""

import re
from pathlib import Path

import pytest

from htcondor_lowcpu.condor import ads, rules, settings
from htcondor_lowcpu.condor.attributes import ATTRIBUTES
from htcondor_lowcpu.condor.figures import Figures
from htcondor_lowcpu.condor.wiring import wiring
from htcondor_lowcpu.core import states
from htcondor_lowcpu.core.guards import GUARDS
from htcondor_lowcpu.core.kinds import KINDS
from htcondor_lowcpu.core.remedies import REMEDIES
from htcondor_lowcpu.publish import slot_ad

CHECKOUT = Path(__file__).resolve().parents[2]
REFERENCE = (CHECKOUT / "docs/reference.md").read_text()
GUIDE = (CHECKOUT / "docs/admin-guide.md").read_text()
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
CONFIG = wiring(str)


def listed(heading):
    """The names in the first column of the table under a heading of the reference."""
    section = REFERENCE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    cells = re.findall(r"(?m)^\| (`.*?) \|", section)
    return {name for cell in cells for name in re.findall(r"`(\w+)`", cell)}


def test_the_knobs():
    assert listed("Knobs") == {*settings.KNOBS, "LOWCPU_CHAIN_PREPARE_JOB"}


def test_the_defaults_agree_in_the_manual_the_config_and_the_code():
    shipped = dict(re.findall(r"(?m)^(\w+) = \$\(\1:(.*)\)$", CONFIG))
    assert shipped == dict(re.findall(r"(?m)^\| `(LOWCPU_\w+)` \| `(.*?)` \|", REFERENCE))
    plain = {knob: value for knob, value in shipped.items() if "$" not in value}
    assert settings.load(plain.get) == settings.Settings()


@pytest.mark.parametrize("cores", [1, 8, 32, 256])
def test_the_limit_that_the_manual_suggests_keeps_the_io_excuse(cores):
    (limit,) = re.findall(r"(?m)^LOWCPU_DEFAULT_LIMIT = (.*RequestCpus.*)", GUIDE)
    site = settings.load({"LOWCPU_DEFAULT_LIMIT": limit}.get)
    rule = rules.rules_for(ads.bindings().ClassAd({"RequestCpus": cores}), site)["cpu"]
    assert rule.io_limit and rule.limit >= min(cores, 100) and not rule.waiver


def test_the_slot_attributes():
    heartbeat = re.findall(r"(?m)^Low\w+", slot_ad.heartbeat(0, 1))
    from_config = re.findall(r"(?m)^LowCPU\w+", CONFIG)
    assert listed("Slot attributes") == {
        *(each.name for each in ATTRIBUTES),
        *heartbeat,
        *from_config,
    }


def test_the_states():
    assert listed("States") == set(states.STATES)


def test_the_causes():
    documented = re.findall(r"(?m)^\| `([a-z-]+)` \| `(\w+)` \|", REFERENCE)
    guards = {
        (guard.cause, guard.state)
        for guard in GUARDS
        if isinstance(guard.cause, str) and guard.cause
    }
    assert set(documented) == guards | {
        (cause, "Stalled") for cause in [*REMEDIES, *(kind.cause for kind in KINDS)]
    }


def test_the_json_fields_of_a_job():
    fields = Figures("", "", "", None, None, None, 1).as_json()
    assert [field for field in fields if f"`{field}`" not in REFERENCE] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
