"""report --job."""

import pytest

from ....released.outputs import HISTORY
from .page import Page
from .records import HOUR, IDLE, SITE_RULE, START, WORK, gpu_run, record_of, write

HUNG = {"cause": "network", "place": "10.1.4.7:1094", "text": "python has had nothing"}


@pytest.fixture
def story(command, tmp_path):
    def of(*records):
        history = write(tmp_path / "history", *records)
        status, output, _ = command(history, "--job", "12.3", "--html", tmp_path / "page")
        assert status == 0
        return [" ".join(line.split()) for line in output.splitlines()]

    return of


def test_each_run_of_the_job_is_told_in_order(story, report, tmp_path):
    rule = {**SITE_RULE, "origin": "job", "enforced": True}
    held = record_of([(600, 100), (1800, 0)], "12.3", cut_short="hold", diagnosis=HUNG, rule=rule)
    held.update(cores=8, accounting_group="cms")
    again = record_of([WORK], "12.3", start=START + HOUR, ending="success")
    records = again, record_of([WORK], "12.30"), held
    lines = story(*records)
    assert lines[2 : lines.index(f"Run 2 of 2: {again['global_job_id']}") - 1] == [
        f"Run 1 of 2: {held['global_job_id']}",
        "Owner alice, in accounting group cms",
        "Command simulate",
        "Node node1.example.org, slot1_1",
        "Ran 2025-03-01 00:00:00 to 2025-03-01 00:40:00 (40m)",
        "Used 0.2 of 8 cores, on average",
        "Rule under 1% over 30m (the job's own; the CPU limit was enforced)",
        "Timeline 1m for each mark, until 2025-03-01 00:40:00",
        f"CPU {'█' * 10}{'▁' * 30} peak 100%",
        f"I/O {'?' * 10}{'▁' * 30} peak 0 B/s",
        "Last worked 2025-03-01 00:10:00, 30m before the end",
        "Stalled for 30m",
        "Ended It was held, or ended just as it was to be held.",
        "Diagnosis network: python has had nothing",
    ]
    assert {"I/O not measured", "Ended It exited with success."} <= set(lines)
    assert "▁" * 30 in Page(tmp_path / "page").words
    found = report(*records, options=["--job", "012.3", "--since", "2025-03-01"])
    assert (found["runs"], found["previous"]) == (2, None)
    assert [run["last_worked"] for run in found["job_runs"]] == [START + 600, START + HOUR]


@pytest.mark.parametrize(
    ("fields", "line"),
    [
        ({"ending": "failure"}, "Ended It exited with a failure."),
        ({"ending": None}, "Ended unknown"),
        ({"cut_short": "monitor"}, "Ended unknown: the records stop while it was still running"),
        ({"cpu_seconds": None}, "Used an unknown part of 1 core"),
        ({"last_worked": None}, "Last worked It was not seen to work."),
        (
            {"last_worked": None, "timeline": {"step": 60, "cpu": None, "io": None}},
            "Last worked unknown",
        ),
        (
            {"rule": {**SITE_RULE, "waiver": "exempt", "output_timeout": 600}},
            "Rule under 1% over 30m, or no output for 10m (the site's default; the CPU limit was "
            "not enforced: exempt)",
        ),
    ],
)
def test_lines(story, fields, line):
    assert line in story(record_of([WORK], "12.3", **fields))


def test_a_run_with_gpus_has_their_use_and_their_rule(story):
    rule = {"timeout": 7200, "origin": "job", "enforced": True, "waiver": None}
    lines = story(gpu_run("12.3", "alice", (HOUR, 60), IDLE, IDLE, **rule))
    assert "GPUs 2, 20% busy on average over 3h" in lines
    assert "GPU rule under 1% over 2h (the job's own; it was enforced)" in lines


def test_gpus_without_figures_or_a_rule_are_not_called_idle(story):
    lines = story(gpu_run("12.3", "alice"))
    assert [line for line in lines if line.startswith("GPU")] == ["GPUs 2, not measured"]


def test_a_split_run_has_a_timeline_for_each_monitor(story):
    first = record_of([WORK], "12.3", cut_short="monitor")
    lines = story(record_of([(600, 0)], "12.3", before=first), first)
    assert sum(line.startswith("CPU ") for line in lines) == 2
    assert "Last worked 2025-03-01 01:00:00, 10m before the end" in lines


def test_what_the_first_release_did_not_record_is_unknown(command):
    lines = [" ".join(line.split()) for line in command(HISTORY, "--job", "103.0")[1].splitlines()]
    assert {"Timeline unknown", "Last worked unknown", "Diagnosis unknown"} <= set(lines)


def test_users_text_stays_text(story, tmp_path):
    hostile = "<script>\x1b[2J\n"
    fields = dict.fromkeys(("global_job_id", "owner", "accounting_group", "command"), hostile)
    fields["diagnosis"] = dict.fromkeys(HUNG, hostile)
    assert "".join(story(record_of([WORK], "12.3", **fields))).isprintable()
    assert "script" not in Page(tmp_path / "page").tags


def test_a_job_without_a_record_and_a_bad_id(command):
    status, output, _ = command(HISTORY, "--job", "9.9")
    assert status == 1 and output.startswith("No run of job 9.9 is among the records")
    status, _, error = command(HISTORY, "--job", "12")
    assert status == 2 and "is not a job id such as 12.3" in error
