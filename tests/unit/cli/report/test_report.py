"""condor_lowcpu report, from history files to its three kinds of output."""

import json
import os
import random
import subprocess
import sys
import time

import pytest

from htcondor_lowcpu.condor.settings import Settings
from htcondor_lowcpu.history import runs
from htcondor_lowcpu.history.ladder import LIMITS, WINDOWS

from ...fake_node import FakeNode
from ...fake_sockets import FakeSockets
from .page import Page
from .records import HOUR, IDLE, SITE_RULE, START, WORK, record_of, write

HOSTILE = '</td><script>"x"</script>\x1b[2J\n\u202e\udcff'


def rule(report, timeout=1800, limit=1):
    rules = report["what_if"]["rules"]
    return next(each for each in rules if (each["timeout"], each["limit"]) == (timeout, limit))


def outcomes(report, timeout=1800, limit=1):
    """Those that are not 0."""
    found = rule(report, timeout, limit)
    names = ("false", "unknown", "stayed_low", "undecided")
    return {name: found[name] for name in names if found[name]}


def test_stalls_are_added_up_by_owner_and_ranked(report):
    found = report(
        record_of([WORK], "1.0"),
        record_of([WORK, IDLE], "2.0", cores=2),
        record_of([WORK, IDLE, IDLE], "3.0", owner="bob", cores=8),
        record_of([WORK, (1800, 0)], "4.0", owner="bob", cut_short="hold"),
        options=["--top", 2],
    )
    assert [found[f"{kind}runs"] for kind in ("", "stalled_", "held_", "would_hold_")] == [
        4,
        3,
        1,
        2,
    ]
    assert (found["core_hours"], found["cpu_hours"]) == (1 + 4 + 24 + 1.5, 4)
    assert found["stalled_core_hours"] == found["days"][0]["stalled_core_hours"] == 18.5
    owners = [(owner["owner"], owner["stalled_core_hours"]) for owner in found["owners"]]
    assert owners == [("bob", 16.5), ("alice", 2)]
    assert [(run["job"], run["stalled_core_hours"]) for run in found["stalls"]] == [
        ("3.0", 16),
        ("2.0", 2),
    ]


def test_a_pause_before_a_hang_is_a_false_hold_until_the_timeout_covers_it(report):
    found = report(record_of([WORK, (2400, 0), WORK, (3 * HOUR, 0)], cores=4))
    assert outcomes(found, 1800) == {"false": 1}
    assert outcomes(found, 3600) == {"stayed_low": 1}
    assert (rule(found, 1800)["freed_core_hours"], rule(found, 3600)["freed_core_hours"]) == (0, 8)
    assert (rule(found, 14400)["judged"], rule(found, 28800)["judged"]) == (1, 0)
    assert found["what_if"]["chosen"]["clean_timeout"] == 3600


def test_the_table_agrees_with_replaying_each_run(report):
    rng, records, expected = random.Random(3), [], {}
    for number in range(25):
        levels = [rng.choice([0, 0, 0.37, 1.73, 7.3, 31, 97]) for _ in range(4)]
        phases = [(60 * rng.choice([3, 12, 40, 130]), level) for level in levels]
        records.append(record_of(phases, f"{number}.0"))
        minutes = [level for seconds, level in phases for _ in range(seconds // 60)]
        for size in (window // 60 for window in WINDOWS):
            ends = range(size, len(minutes) + 1)
            means = [(end, sum(minutes[end - size : end]) / size) for end in ends]
            for limit in LIMITS:
                held_at = next((end for end, mean in means if mean < limit), None)
                counts = expected.setdefault((60 * size, limit), [0, 0])
                if held_at:
                    counts[0] += 1
                    counts[1] += max(minutes[held_at:], default=0) >= limit
    rules = report(*records)["what_if"]["rules"]
    assert {(r["timeout"], r["limit"]): [r["held"], r["false"]] for r in rules} == expected


def test_what_a_hold_cut_short_is_unknown_and_never_zero(report, command, tmp_path):
    found = report(record_of([WORK, (1800, 0)], cut_short="hold"))
    assert outcomes(found, 900) == outcomes(found, 1800) == {"unknown": 1}
    assert outcomes(found, 3600) == {"undecided": 1}
    assert found["what_if"]["chosen"]["clean_timeout"] is None
    output = command(tmp_path / "history")[1]
    assert "0+1?" in output
    assert "do not show any timeout to be free of false holds" in output


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize(
    ("ending", "outcome"),
    [("success", "false"), ("failure", "stayed_low"), ("killed", "stayed_low"), (None, "unknown"),
     ("absent", "unknown"), ("a-later-word", "unknown")],
)  # fmt: skip
def test_only_a_run_that_came_to_nothing_is_a_gain(report, split, ending, outcome):
    earlier = [record_of([IDLE], cut_short="monitor")] * split
    last = record_of([IDLE], before=earlier[0] if split else None, ending=ending)
    if ending == "absent":
        del last["ending"]
    found = report(*earlier, last)
    assert outcomes(found) == {outcome: 1}
    is_gain = outcome == "stayed_low"
    assert bool(rule(found)["freed_core_hours"]) == is_gain
    assert bool(found["what_if"]["chosen"]["clean_timeout"]) == is_gain


def test_a_stall_that_was_spared_under_an_enforced_rule_is_no_further_hold(
    report, command, tmp_path
):
    excused = record_of([IDLE], rule={**SITE_RULE, "enforced": True})
    assert report(excused, record_of([IDLE], "2.0"))["would_hold_runs"] == 1
    output = command(tmp_path / "history")[1]
    assert "The monitor held 0, and 1 more broke a rule that was not enforced." in output
    assert "LOWCPU_ENFORCE = all" not in output


def test_ties_depend_on_neither_the_hash_seed_nor_the_order_of_the_records(tmp_path):
    firsts = [record_of([IDLE], f"{n}.0", cut_short="monitor") for n in range(12)]
    records = [*firsts, *(record_of([IDLE], first["job"], before=first) for first in firsts)]
    records += [record_of([IDLE, IDLE], f"{n}.1", owner="bob") for n in range(12)]
    program = "from htcondor_lowcpu.cli.main import main; main()"
    outputs = set()
    for seed in range(3):
        random.Random(seed).shuffle(records)
        command = [sys.executable, "-c", program, "report", write(tmp_path / "h", *records)]
        outputs.add(subprocess.check_output(command, env={"PYTHONHASHSEED": str(seed)}))
    assert len(outputs) == 1 and b"Costliest" in outputs.pop()


def test_a_held_run_that_had_paused_and_worked_is_a_known_false_hold(report):
    found = report(record_of([WORK, (1200, 0), WORK, (1800, 0)], cut_short="hold"))
    assert outcomes(found, 900) == {"false": 1}


@pytest.mark.parametrize(
    "later, fields, outcome",
    [
        ([WORK], {}, "false"),
        ([IDLE], {}, "stayed_low"),
        ([IDLE], {"cpu_seconds": HOUR - 0.02}, "stayed_low"),
        ([(600, 0), (60, 5), IDLE], {}, "false"),
        ([(60, 5), IDLE], {}, "unknown"),
        ([IDLE], {"cut_short": "hold"}, "unknown"),
        ([IDLE], {"cut_short": "monitor"}, "unknown"),
        ([IDLE], {"cpu_seconds": None}, "unknown"),
        ([IDLE], {"cpu_seconds": 5}, "unknown"),
    ],
)
def test_a_run_split_by_a_restart_is_one_run(report, later, fields, outcome):
    first = record_of([WORK, IDLE], cut_short="monitor")
    second = record_of(later, before=first, **fields)
    found = report(first, second)
    assert found == report(second, first)
    assert (found["runs"], found["stalled_runs"], rule(found)["judged"]) == (1, 1, 1)
    assert outcomes(found) == {outcome: 1}


def test_a_split_run_counts_its_time_once_also_from_a_temporary_file(report, monkeypatch):
    monkeypatch.setattr(runs, "_PARTS_IN_MEMORY", 100)
    first = record_of([WORK, IDLE], cut_short="monitor")
    second = record_of([IDLE], before=first, cut_short="monitor")
    other_run = record_of([WORK], start=START - 9, cut_short="monitor")
    found = report(record_of([IDLE], before=second), other_run, first, second)
    assert (found["runs"], found["core_hours"], found["cpu_hours"]) == (2, 5, 2)
    assert found["stalled_core_hours"] == 3
    assert rule(found)["freed_core_hours"] == 2.5


def test_a_window_that_a_new_monitor_took_up_counts_once(report):
    first = record_of([WORK, IDLE], cut_short="monitor")
    second = record_of([IDLE], before=first, stalled_seconds=1800 + HOUR)
    assert report(first, second)["stalled_core_hours"] == 2
    low = record_of([WORK, (1200, 0)], cut_short="monitor")
    rest = record_of([(600, 0)], before=low, stalled_seconds=1800)
    assert report(low, rest)["stalled_core_hours"] == 0.5


def test_the_table_spares_what_the_node_spares_for_moving_data(report, tmp_path):
    sockets = FakeSockets()
    node = FakeNode(tmp_path, Settings(outage_grace=0), sockets)
    rates = {"loader": 10**6, "bursts": 10**6, "pauser": 10**6, "trickle": 100}
    jobs = {owner: node.add_job(timeout=600, limit=1, owner=owner) for owner in rates}
    moved, stalled = dict.fromkeys(rates, 0), set()
    for sample in range(200):
        still = {"bursts": sample % 50, "pauser": 30 <= sample < 150}
        for number, (owner, job) in enumerate(jobs.items(), 1):
            moved[owner] += 0 if still.get(owner) else 10 * rates[owner]
            sockets.put(number, job, moved[owner], ports=(40000 + number, 443))
        node.step()
        stalled |= {
            owner for owner, job in jobs.items() if node.ledger_of(job).verdict.state == "Stalled"
        }
    ended = [node.record_of(job) for job in jobs.values()]
    node.close()
    found = report(*ended, options=["--all-runs", "--timeout", "10m"])
    false = {each["owner"]: each["false"] for each in found["what_if"]["chosen"]["workloads"]}
    assert false == {"pauser": 1, "trickle": 0} and false.keys() == stalled
    assert [rule(found, timeout)["held"] for timeout in (300, 600, 1800)] == [3, 2, 1]
    assert {row["cause"] for row in found["by_cause"]} == {
        each["diagnosis"]["cause"] for each in ended if each["owner"] in stalled
    }


def test_a_copy_of_a_file_changes_nothing(command, tmp_path):
    records = [record_of([WORK, IDLE], "1.0"), record_of([IDLE], "2.0", cut_short="monitor")]
    one, copy = write(tmp_path / "one", *records), write(tmp_path / "copy", *records)
    status, output, warnings = command(one, copy, one)
    assert (status, output) == command(one)[:2]
    assert "left out 2 repeated records" in warnings
    assert "read already" in warnings


def test_an_unmeasured_run_has_no_cpu_time_and_is_not_judged(report):
    blind = {"cpu_seconds": None, "source": None, "state_seconds": {"Unknown": HOUR}}
    found = report(record_of([WORK], windows={}, **blind))
    assert (found["cpu_hours"], found["unmeasured_runs"], rule(found)["judged"]) == (None, 1, 0)


def test_rules_are_tried_on_the_runs_that_defaults_bind(report):
    changes = [{"waiver": "exempt"}, {"waiver": "opted out", "origin": "job"}, {"origin": "job"}]
    changes += [{"origin": "access point"}, {"waiver": "no default"}]
    records = [
        record_of([IDLE], f"{number}.0", rule={**SITE_RULE, **change})
        for number, change in enumerate(changes)
    ]
    found = report(*records)
    assert found["what_if"]["left_out"] == {"exempt": 1, "opted out": 1, "own rule": 1}
    assert rule(found)["held"] == 2
    assert rule(report(*records, options=["--all-runs"]))["held"] == 5


def test_the_chosen_rule_names_whom_it_wrongs_first(report):
    found = report(
        *(record_of([IDLE], f"{number}.0", command="hangs") for number in range(3)),
        record_of([IDLE], "7.0", owner="bob", command="pauses"),
        record_of([(600, 3), WORK], "8.0", owner="bob", command="pauses"),
        options=["--timeout", "10m", "--limit", "5%"],
    )
    workloads = found["what_if"]["chosen"]["workloads"]
    assert [(w["command"], w["held"], w["false"], w["example"]) for w in workloads] == [
        ("pauses", 2, 1, "8.0"),
        ("hangs", 3, 0, "0.0"),
    ]


@pytest.mark.parametrize("since, count", [("2d", 1), ("2025-03-01", 2), ("2025-03-01 01:01", 1)])
def test_since_leaves_out_runs_that_ended_earlier(report, since, count):
    records = record_of([WORK], "1.0"), record_of([WORK], "2.0", end=int(time.time()) - HOUR)
    assert report(*records, options=["--since", since])["runs"] == count


def test_users_text_stays_text_and_the_page_needs_nothing_else(command, report, tmp_path):
    fields = dict.fromkeys(("job", "owner", "accounting_group", "command", "machine"), HOSTILE)
    fields["rule"] = {**SITE_RULE, "waiver": HOSTILE}
    fields["diagnosis"] = diagnosis = dict.fromkeys(("cause", "place", "text"), HOSTILE)
    plain = record_of([IDLE], "2.0", owner=HOSTILE, command=HOSTILE, diagnosis=diagnosis)
    odd = record_of([IDLE], **fields, processes=[{"name": HOSTILE, "state": HOSTILE}])
    assert report(plain, odd)["owners"][0]["owner"] == HOSTILE

    _, output, _ = command(tmp_path / "history", "--html", tmp_path / "page.html")
    assert '<script>"x"</script>?[2J???' in output
    assert output.replace("\n", "").isprintable()
    page = Page(tmp_path / "page.html")
    assert '<script>"x"</script>?[2J???' in page.words
    assert not page.tags & {"script", "link", "img"}
    assert not page.attributes & {"src", "href"}
    assert "url(" not in page.words


@pytest.mark.parametrize(
    "records, said",
    [
        ([], "No run has been recorded."),
        ([record_of([(120, 100)])], "None was measured for 5m"),
        ([record_of([(600, 0)])], "No run was measured for long enough to try 1% over 30m."),
        ([record_of([WORK])], "1% over 30m would have held 0 runs."),
        ([record_of([IDLE], cores=0), record_of([IDLE], "2.0", end=0)], "would have held 2 runs"),
    ],
)
def test_sparse_histories_say_what_they_lack(command, tmp_path, records, said):
    status, output, _ = command(write(tmp_path / "h", *records), "--html", tmp_path / "page")
    assert status == 0
    assert said in output
    assert said in Page(tmp_path / "page").words


def test_html_never_overwrites_a_history(command, tmp_path):
    first, second = (write(tmp_path / name, record_of([WORK])) for name in "ab")
    status, _, error = command("--html", first, second)
    assert (status, (tmp_path / "a").read_text()) == (2, (tmp_path / "b").read_text())
    assert "is not a web page" in error
    assert [command(first, "--html", tmp_path / "page")[0] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    "arguments, said",
    [
        (["missing"], "cannot read missing: No such file"),
        ([__file__], "is not a run history"),
        (["--timeout", "4m"], "is not a time from 5m to 30d"),
        (["--suggest", "--owner", "bob"], "--suggest is for all of a site's runs"),
        (["--limit", "3"], "histories have only 0.1, 0.5, 1, 2"),
        (["--since", "7"], "neither a time such as 7d nor a date"),
        (["--top", "0"], "not a whole number from 1"),
        (["--html", "missing/page.html"], "its directory does not exist"),
    ],
)
def test_bad_input_is_named(command, arguments, said):
    status, output, error = command(*arguments)
    assert (status, output) == (2, "")
    assert said in error


def test_without_files_it_reads_this_nodes_history_and_its_rotations(
    command, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "cannot run condor_config_val" in command()[2]
    tool = tmp_path / "condor_config_val"
    tool.write_text(f"#!/bin/sh\necho {tmp_path}/history\n")
    os.chmod(tool, 0o755)
    assert "no run has ended here" in command()[2]
    for number, name in enumerate(["history", "history.1", "history.3"]):
        write(tmp_path / name, record_of([(60, 100)], f"{number}.0"))
    assert json.loads(command("--json")[1])["runs"] == 3
