"""A report that two processes add up is the one that a single pass gives."""

import json
import os

import pytest

from htcondor_lowcpu.cli.main import main
from htcondor_lowcpu.report import halves
from htcondor_lowcpu.report.summary import Totals

from ..bench import report as bench


def lines():
    return [json.dumps(record, separators=(",", ":")) for record in bench.records(400)]


def comparable(value):
    """Sums may differ in their last digit."""
    if isinstance(value, dict):
        return {name: comparable(each) for name, each in value.items()}
    if isinstance(value, list):
        return [comparable(each) for each in value]
    return pytest.approx(value, abs=0.002) if isinstance(value, float) else value


def drop_examples(report):
    """Any job of a workload may be its example."""
    for workload in report["what_if"]["chosen"]["workloads"]:
        del workload["example"]
    return report


CASES = {
    "sound": (lambda sound: sound, True),
    "copied by another tool": (
        lambda sound: sound + [json.dumps(json.loads(line), sort_keys=True) for line in sound],
        True,
    ),
    "torn": (lambda sound: [line[:-9] for line in sound[:20]] + sound[20:], True),
    "damaged": (lambda sound: [line.replace("owner", "x") for line in sound[:40]] + sound, False),
}


@pytest.mark.parametrize("case", CASES)
def test_two_halves_make_the_whole(case, tmp_path, capsys, monkeypatch):
    change, merged = CASES[case]
    monkeypatch.setattr(bench, "SHAPES", 60)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    history = tmp_path / "history"
    history.write_text("\n".join(change(lines())) + "\n")
    merges, merge = [], Totals.merge
    monkeypatch.setattr(Totals, "merge", lambda *both: merges.append(merge(*both)))

    def outcome():
        assert main(["report", "--json", "--timeout", "5m", str(history), str(history)]) == 0
        output, warnings = capsys.readouterr()
        return drop_examples(json.loads(output)), warnings

    whole, warnings = outcome()
    assert whole["stalls"]
    assert whole["what_if"]["chosen"]["false"]
    monkeypatch.setattr(halves, "WORTHWHILE_BYTES", 0)
    halved, its_warnings = outcome()
    assert (halved, its_warnings) == (comparable(whole), warnings)
    assert len(merges) == merged
