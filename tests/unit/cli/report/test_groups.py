"""report by machine, cause and place, within a period, and what the holds ended."""

import random

import pytest

from htcondor_lowcpu.cli.report.groups import against_its_share

from .page import Page
from .records import HOUR, IDLE, START, WORK, record_of

BUSY, HUNG = record_of([WORK]), record_of([WORK, IDLE])
SERVER = "10.1.4.7:1094"


def run(like, job, cause=None, place=None, **fields):
    diagnosis = cause and {"cause": cause, "place": place, "text": f"python waits ({cause})"}
    return {
        **like,
        "job": f"{job}.0",
        "global_job_id": f"ap#{job}",
        "diagnosis": diagnosis,
    } | fields


@pytest.fixture
def shown(command, tmp_path):
    """The last history's lines on a terminal, and the words of its page."""

    def show():
        output = command(tmp_path / "history", "--html", tmp_path / "page")[1]
        return [" ".join(line.split()) for line in output.splitlines()], Page(
            tmp_path / "page"
        ).words

    return show


def test_jobs_that_hung_on_one_server_are_one_line(report, shown):
    hung = [
        run(HUNG, n, "network", SERVER, owner=f"user{n % 6}", machine=f"node{n % 9}")
        for n in range(41)
    ]
    again = {**hung[0], "start": START + 1, "cores": 2, "held": True, "cut_short": "hold"}
    others = run(HUNG, 50, "file", "/data"), run(HUNG, 51, "lock", "/data"), run(HUNG, 52, "novel")
    found = report(*hung, again, *others, HUNG, run(BUSY, 60))
    assert found["by_place"][0] == {
        **{"place": SERVER, "causes": ["network"], "jobs": 41, "owners": 6, "machines": 9},
        **{"stalled_runs": 42, "held_runs": 1, "stalled_core_hours": 43},
        **{"example": "0.0", "text": "python waits (network)"},
    }
    assert [(row["place"], row["causes"]) for row in found["by_place"][1:]] == [
        ("/data", ["file", "lock"])
    ]
    causes = {row["cause"]: row["stalled_runs"] for row in found["by_cause"]}
    assert causes == {"network": 42, "file": 1, "lock": 1, "novel": 1, None: 1}
    assert found["stalls"][0]["diagnosis"] == {**again["diagnosis"], "stack": []}
    lines, page = shown()
    assert f"{SERVER} 41 6 9 1 43.0 network" in lines
    assert "(not recorded) 1 1 1 0 1.0 1.0" in lines
    for words in f"41 jobs of 6 owners stalled on {SERVER}.", "Stalls by cause", "file, lock":
        assert words in "\n".join(lines) and words in page


def test_a_peer_that_is_only_suspected_is_not_stated_as_fact(report, shown):
    report(*(run(HUNG, n, "maybe-network", SERVER) for n in range(2)))
    assert f"2 jobs of 1 owner may have stalled on {SERVER}." in shown()[0]


def test_histories_without_a_diagnosis_get_no_table_of_causes(report, shown):
    assert report(HUNG)["stalls"][0]["diagnosis"] is None
    assert "Stalls by cause" not in shown()[1]


def test_the_holds_ended_only_the_idle_hours_of_held_runs(report, shown):
    held = {"held": True, "cut_short": "hold"}
    found = report(
        run(HUNG, 1, "sleep", cores=4, **held),
        run(HUNG, 2, "sleep", cores=2),
        run(BUSY, 3, "silent", cores=8, stalled_seconds=HOUR, **held),
        run(BUSY, 4, "silent", cores=8, **held),
    )
    assert (found["stalled_runs"], found["held_runs"]) == (4, 3)
    assert (found["stalled_core_hours"], found["held_idle_core_hours"]) == (6, 4)
    assert found["days"][0]["stalled_core_hours"] == found["owners"][0]["stalled_core_hours"] == 6
    causes = {r["cause"]: (r["held_runs"], r["stalled_core_hours"]) for r in found["by_cause"]}
    assert causes == {"sleep": (1, 6), "silent": (2, None)}
    lines, page = shown()
    assert "silent 2 1 1 2 - 4.0 python waits (silent)" in lines
    assert "The holds ended stalls that had taken 4.0 core-hours." in lines and "taken 4.0" in page


def test_a_split_run_has_its_last_diagnosis(report):
    first = run(HUNG, 1, "network", SERVER, cut_short="monitor")
    last = run(BUSY, 1, joined_late=True, end=HUNG["end"] + HOUR, wall_seconds=3 * HOUR)
    assert [row["place"] for row in report(last, first)["by_place"]] == [SERVER]


def test_a_black_hole_stands_out_and_a_large_machine_does_not(report, shown):
    sizes = {"large": (400, 20), "hole": (20, 15), "small": (20, 2), "clean": (20, 0)}
    found = report(
        *(
            run(HUNG if n < stalled else BUSY, n, machine=name)
            for name, (runs, stalled) in sizes.items()
            for n in range(runs)
        )
    )
    names = "machine", "runs", "stalled_runs", "expected_stalled_runs", "stands_out"
    assert [[row[name] for name in names] for row in found["by_machine"]] == [
        ["hole", 20, 15, 1.0, True],
        ["large", 400, 20, 113.3, False],
        ["small", 20, 2, 1.6, False],
        ["clean", 20, 0, 1.7, False],
    ]
    lines, page = shown()
    assert "hole 20 15 1.0 0 15.0 far more than its share" in lines
    assert "Far more runs stalled on hole than" in page and "far more than its share" in page


def test_chance_alone_seldom_marks_a_machine():
    rng, marked = random.Random(1), 0
    for _ in range(100):
        stalls = [sum(rng.random() < 0.03 for _ in range(30)) for _ in range(200)]
        marked += any(
            against_its_share(n, 30, sum(stalls), 6000, 200)["stands_out"] for n in stalls
        )
    assert marked <= 5


@pytest.mark.parametrize(
    "figures, expected, stands_out",
    [((9, 9, 9, 9, 1), None, False), ((2, 2, 2, 9000, 9), 0, False), ((5, 5, 5, 10, 2), 0, True)],
)
def test_few_runs(figures, expected, stands_out):
    assert list(against_its_share(*figures).values()) == [expected, stands_out]


def test_adjoining_periods_share_no_run(report, command):
    records = [run(BUSY, n, end=START + 12 * HOUR * n) for n in range(6)]
    periods = ["--until", "2025-03-02"], ["--since", "2025-03-02", "--until", "2025-03-03 12:00"]
    assert [report(*records, options=period)["runs"] for period in periods] == [2, 3]
    status, _, error = command("--since", "7d", "--until", "14d", "-")
    assert status == 2 and "--until must be later" in error


def test_jobs_that_may_have_hung_on_a_server_are_not_added_to_those_that_did(report, shown):
    report(*(run(HUNG, n, "network" if n < 4 else "maybe-network", SERVER) for n in range(11)))
    said = f"7 jobs of 1 owner may have stalled on {SERVER}. 4 jobs of 1 owner stalled on {SERVER}."
    assert said in shown()[0]
