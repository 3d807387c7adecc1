"""What became of the jobs that were held."""

import pytest

from .records import HOUR, IDLE, START, WORK, record_of, write


def run(job, hour, *phases, **fields):
    when = {"start": START + hour * HOUR, "end": START + (hour + len(phases)) * HOUR}
    return record_of(phases, job, machine=f"node{hour}", cores=2, **when, **fields)


def held(job, hour, **fields):
    return run(job, hour, WORK, IDLE, cut_short="hold", **fields)


RUNS = [
    *(held("1.0", 0), held("1.0", 3), run("1.0", 30, WORK, ending="success")),
    *(held("2.0", 0), held("2.0", 3)),
    *(run("3.0", 0, WORK, ending="success"), held("3.0", 3)),
    *(held("4.0", 0, owner="bob"), run("4.0", 3, WORK, owner="bob", ending="failure")),
    run("2.0", 9, WORK, ending="success", global_job_id="another access point"),
]


@pytest.mark.parametrize("order", [1, -1])
def test_each_job_is_followed_to_its_later_runs(report, order):
    holds = report(*RUNS[::order])["holds"]
    fates = ("jobs", "later_succeeded", "stalled_again", "not_run_again", "ended_otherwise")
    assert [holds[name] for name in fates] == [4, 1, 1, 1, 1]
    assert holds["rerun_core_hours"] == 4 * 2 * 2
    assert [(row["owner"], row["jobs"]) for row in holds["workloads"]] == [("alice", 3), ("bob", 1)]


def test_a_run_after_the_period_still_tells_a_jobs_fate(report):
    holds = report(*RUNS, options=["--until", "2025-03-01T03:00"])["holds"]
    assert (holds["jobs"], holds["later_succeeded"], holds["stalled_again"]) == (3, 1, 1)


def test_the_first_screen_has_the_holds_and_says_what_files_lack(command, tmp_path):
    opening = command(write(tmp_path / "history", *RUNS))[1].partition("OWNER")[0]
    assert "Running jobs are missing" in opening
    assert "Of 4 jobs held, 1 later succeeded, 1 stalled again" in opening


def test_any_timeout_is_judged_by_the_nearest_shorter_window(command, report, tmp_path):
    hung = record_of([WORK, (5 * HOUR, 0)])
    chosen = report(hung, options=["--timeout", "6h"])["what_if"]["chosen"]
    assert (chosen["asked_timeout"], chosen["timeout"], chosen["held"]) == (6 * HOUR, 4 * HOUR, 1)
    assert "6h is judged by 4h" in command("--timeout", "6h", tmp_path / "history")[1]
