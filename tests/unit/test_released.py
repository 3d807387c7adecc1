"""What release 1.0.0 offered still works. That release wrote the pins in tests/released."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from htcondor_lowcpu.history.reader import read_records

from ..released import outputs, surface

PINS = Path(surface.__file__).parent
SURFACE, OUTPUTS = (
    json.loads((PINS / f"{name}.json").read_text()) for name in ("surface", "outputs")
)


def differences(then, now, place=""):
    """Objects may have gained fields. Nothing else may differ."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(value, now.get(key, "(absent)"), f"{place}.{key}")
    elif isinstance(then, list) and isinstance(now, (list, tuple)) and len(then) == len(now):
        for number, pair in enumerate(zip(then, now)):
            yield from differences(*pair, f"{place}[{number}]")
    elif then != now:
        yield f"{place} was {then!r} and is {now!r}"


def test_knobs_attributes_paths_flags_and_the_fields_of_a_trial_remain():
    command = [sys.executable, PINS.parents[1] / "bin/condor_lowcpu", "try", "--json", "true"]
    trial = json.loads(subprocess.check_output(command))
    now = {**surface.configuration(), **surface.flags(), "trial": trial}
    assert {name: set(then) - set(now[name]) for name, then in SURFACE.items()} == {
        name: set() for name in SURFACE
    }


def test_a_version_1_history_opens_whole():
    written = [json.loads(line) for line in outputs.HISTORY.read_text().splitlines()]
    read = list(read_records([str(outputs.HISTORY)], pytest.fail))
    assert list(differences(written, read)) == []


def test_the_same_lives_give_the_same_ads_and_records():
    ads, records = outputs.live()
    written = [json.loads(line) for line in outputs.HISTORY.read_text().splitlines()]
    assert list(differences([OUTPUTS["ads"], written], [ads, records])) == []


def test_a_node_that_runs_the_release_is_understood():
    """The pinned advice is corrected: the release offered an edit, which saves no running job.

    The pinned sentences say "quiet" and "stalled" where the release said "idle" and "hung".
    """
    now = outputs.seen_from_afar(OUTPUTS["ads"])
    assert list(differences({name: OUTPUTS[name] for name in now}, now)) == []


def test_the_same_files_give_the_same_results():
    """The pins of `report` are corrected where the release was wrong.

    It counted runs whose ending is not recorded as gains, and they are unknown. It also said that
    LOWCPU_ENFORCE = all would have held a run whose rule was enforced already. Three of its
    tables have plainer headings now, and the cause of a stall in place of a process. And it said
    that nobody can know what became of a held job.

    `audit` counted an idle run's CPU time as unused.
    """
    now = outputs.of_files()
    for name in ("report", "audit_columns"):  # These may gain lines and columns.
        rest = iter(now.pop(name))
        assert [each for each in OUTPUTS[name] if each not in rest] == []  # In the same order.
    assert list(differences({name: OUTPUTS[name] for name in now}, now)) == []
