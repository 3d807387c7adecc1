"""report -pool, with a collector and a condor_fetchlog of the test's own."""

import json
import os

import pytest

from htcondor_lowcpu.cli import daemons
from htcondor_lowcpu.cli.report import fetch
from htcondor_lowcpu.condor import ads

from .page import Page
from .records import START, WORK, record_of, write

# Serves the file SLOT.NAME, unless there is a script SLOT to run in its place.
TOOL = """#!/bin/sh
cd "$(dirname "$0")"; shift 4
echo "$1 $2" >> asked
test -f "$1" && . "./$1"
cat "$1.$2" 2>/dev/null || { echo "server was unable to access it." >&2; exit 1; }
"""


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Adds a node. Each history is given by its ending and the days on which its runs ended."""
    slots = []
    (tmp_path / "condor_fetchlog").write_text(TOOL)
    (tmp_path / "condor_fetchlog").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(
        daemons,
        "query_collector",
        lambda pool, kind, where, _: [ad for ad in slots if ads.evaluate(where, ad) is True],
    )

    def add(name, histories=None, script="", **attributes):
        own = {"Machine": name, "Name": name, "MyAddress": name, "LowCPUMode": "all"}
        slots.append(ads.bindings().ClassAd(own | attributes))
        for ending, days in (histories or {}).items():
            runs = (record_of([WORK], machine=name, end=START + 86400 * day) for day in days)
            write(tmp_path / f"{name}.LOWCPU_HISTORY{ending}", *runs)
        if script:
            (tmp_path / name).write_text(script)

    return add


@pytest.fixture
def gather(command):
    def run(*options):
        status, output, error = command("-pool", "cm", "--json", *options)
        return status, output and json.loads(output), error

    return run


def test_every_file_of_every_node_counts_once(node, gather):
    node("a", {"": [5], ".2": [3], ".4": [1, 2]})
    node("b", {".1": [1, 2], ".2": [1]})
    node("b2", {"": [1]}, Machine="b")  # A second startd.
    node("gone", {"": [1]}, Machine="a", MyAddress="a", DynamicSlot=True)
    node("new")
    node("foreign", {"": [1]}, LowCPUMode="")
    status, found, _ = gather()
    assert (status, found["runs"], found["duplicate_records"]) == (0, 7, 1)
    assert found["nodes"] == {
        **{"read": ["a", "b"], "failed": []},
        **{"without_history": ["new"], "without_monitor": ["foreign"]},
    }


def test_files_from_before_the_compared_periods_are_not_fetched(node, gather, tmp_path):
    node("a", {"": [5, 6], ".1": [2, 4], ".2": [1]})
    found = gather("--since", "2025-03-06", "--until", "2025-03-08")[1]
    assert (found["runs"], found["previous"]["runs"]) == (2, 1)
    assert (tmp_path / "asked").read_text() == "a LOWCPU_HISTORY\na LOWCPU_HISTORY.1\n"


def test_one_jobs_runs_are_gathered_from_every_node(node, gather):
    node("a", {"": [1]})
    node("b", {".1": [2]})
    assert [run["machine"] for run in gather("--job", "1.0")[1]["job_runs"]] == ["a", "b"]


def test_the_page_names_the_pool(node, gather, tmp_path):
    node("a", {"": [1]})
    for options, name in ([], "cm"), (["-constraint", "true"], "part of cm"):
        gather("--html", tmp_path / "page", *options)
        assert f"<h1>CPU use of {name}</h1>" in (tmp_path / "page").read_text()


def test_nodes_are_asked_side_by_side(node, gather, monkeypatch):
    monkeypatch.setattr(fetch, "AT_ONCE", 3)
    meeting = "until [ $(cut -d' ' -f1 asked | sort -u | wc -l) -ge 3 ]; do sleep 0.05; done"
    for name in "abcdefg":
        node(name, {"": [1]}, meeting)
    assert gather()[1]["nodes"]["read"] == list("abcdefg")


@pytest.mark.parametrize(
    "script, problem",
    [
        ("exec sleep 600", "no answer in 2 s"),
        ("head -c 99 b.$2; exec sleep 600", "no answer in 2 s"),
        ("cat b.$2; echo 'connection lost' >&2; exit 1", "connection lost"),
        ("echo 'no log file by that name.' >&2; exit 1", "the startd serves no history"),
        ("echo other text; exit", "LOWCPU_HISTORY.4 of b is not a run history"),
        ("kill -9 $$", "condor_fetchlog failed"),
    ],
)
def test_a_node_that_fails_is_named_and_costs_no_other(
    node, gather, command, tmp_path, monkeypatch, script, problem
):
    monkeypatch.setattr(fetch, "PATIENCE", 2)
    node("a", {"": [1]})
    node("b", {"": [1]}, script)
    status, found, error = gather("--html", tmp_path / "page")
    ((machine, said),) = (each.values() for each in found["nodes"]["failed"])
    assert (status, found["runs"], machine) == (1, 1, "b") and said.startswith(problem)
    assert f"({said}): b." in error and f"({said}): b." in Page(tmp_path / "page").words


def test_a_slow_transfer_may_go_on(node, gather, monkeypatch):
    monkeypatch.setattr(fetch, "PATIENCE", 2)
    node("a", {"": [1]}, "[ $2 = LOWCPU_HISTORY ] && for n in $(seq 25); do echo; sleep 0.1; done")
    assert gather()[1]["runs"] == 1


@pytest.mark.parametrize(
    "options, cause",
    [
        (["history"], "give no FILE"),
        (["-constraint", "Machine =="], "is not a ClassAd expression"),
        (["-constraint", 'Machine == "c"'], 'there is no node that matches Machine == "c"'),
        (["-constraint", 'Machine == "b"'], "has the monitor"),
        ([], "cannot run condor_fetchlog"),
    ],
)
def test_refusals(node, gather, monkeypatch, options, cause):
    node("a")
    node("b", LowCPUMode="")
    monkeypatch.setenv("PATH", "/nonexistent")
    status, output, error = gather(*options)
    assert (status, output) == (2, "") and cause in error
