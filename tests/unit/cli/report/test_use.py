"""What was reserved, used and left unused."""

import re

import pytest

from .page import Page
from .records import HOUR, IDLE, START, WORK, record_of

DAY = 24 * HOUR
PARTS = ("core_hours", "cpu_hours", "unused_core_hours", "unknown_core_hours", "efficiency_percent")
BLIND = {"cpu_seconds": None, "source": None, "state_seconds": {"Unknown": HOUR}}


def parts(figures):
    return [figures[name] for name in PARTS]


@pytest.fixture
def shown(command, tmp_path):
    def show(*options):
        output = command(tmp_path / "history", "--html", tmp_path / "page", *options)[1]
        return [" ".join(line.split()) for line in output.splitlines()]

    return show


def test_an_owner_who_never_stalls_can_waste_most(report, shown, tmp_path):
    found = report(
        record_of([WORK], "1.0", owner="greedy", cores=32, accounting_group="cms"),
        *(record_of([WORK], f"2.{n}", owner="greedy", accounting_group="cms") for n in range(4)),
        record_of([WORK, IDLE], "3.0", cores=2, machine="node2.example.org"),
    )
    assert parts(found) == [40, 6, 34, 0, 15]
    assert found["stalled_unused_core_hours"] == 2
    assert [parts(row) for row in found["by_machine"]] == [[4, 1, 3, 0, 25], [36, 5, 31, 0, 13.9]]
    assert [row["accounting_group"] for row in found["by_group"]] == ["cms", ""]
    lines = shown()
    assert lines[4] == (
        "The runs reserved 40.0 core-hours, used 6.0 and left 34.0 unused: a CPU efficiency of "
        "15%. Of the unused core-hours, 2.0 were in stalls."
    )
    assert lines[8:10] == ["greedy 5 36.0 5.0 31.0 14% 32 1.0", "alice 1 4.0 1.0 3.0 25% 2 0.5"]
    assert {"cms 5 36.0 5.0 31.0 14% 32 1.0", "(none) 1 4.0 1.0 3.0 25% 2 0.5"} <= set(lines)
    page = (tmp_path / "page").read_text()
    first_screen = page.partition("<details>")[0]
    for words in "CPU use of 2 machines of example.org", "<b>15%</b>", "uses 1.0 of 32 cores":
        assert words in first_screen
    assert "<table" not in re.sub(r"(?s)<details>.*?</details>", "", page)
    assert "Stalls by machine" not in page


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [4, 1, 3, 0, 25]),
        (BLIND, [4, None, None, 4, None]),
        ({"state_seconds": {"Unknown": 60, "Working": 3540}}, [4, 1, 3, 0, 25]),
        ({"state_seconds": {"Unknown": 1800, "Working": 1800}}, [4, 1, 1, 2, 50]),
        ({"joined_late": True, "state_seconds": {"Working": 1800}}, [4, 1, 3, 0, 25]),
        (
            {"joined_late": True, "state_seconds": {"Working": 1800}, "source": "processes"},
            [4, 1, 1, 2, 50],
        ),
    ],
)
def test_what_was_not_measured_is_not_unused(report, fields, expected):
    found = report(record_of([WORK], cores=4, **fields))
    assert parts(found) == parts(found["owners"][0]) == parts(found["by_machine"][0]) == expected


def test_unknown_use_is_shown_as_unknown(report, shown, tmp_path):
    report(record_of([WORK], **BLIND))
    assert "The runs reserved 1.0 core-hours, and their use is unknown." in shown()
    assert (tmp_path / "page").read_text().count("<b>unknown</b>") == 3
    report(record_of([WORK], **BLIND), record_of([WORK], "2.0", owner="bob"))
    assert "alice 1 1.0 unknown unknown unknown 1 unknown" in shown()
    assert shown()[4].endswith("The use of 1.0 is unknown, and counts as neither.")


def test_one_runs_excess_does_not_hide_anothers_waste(report, shown):
    found = report(record_of([(HOUR, 400)]), record_of([WORK], "2.0", cores=4))
    assert parts(found) == [5, 5, 3, 0, 100]
    assert shown()[4].endswith("Some runs took more cores than they reserved: 3.0 in all.")


def test_no_more_is_stalled_than_unused(report):
    found = report(record_of([(HOUR, 50)], stalled_seconds=HOUR))
    assert (found["stalled_core_hours"], found["stalled_unused_core_hours"]) == (1, 0.5)


def test_an_older_records_group_is_unknown(report, shown):
    old = record_of([IDLE])
    del old["accounting_group"]
    assert [row["accounting_group"] for row in report(old)["by_group"]] == [None]
    assert not any(line.startswith("Accounting") for line in shown())
    report(old, record_of([WORK], "2.0", accounting_group="cms"))
    assert "(unknown) 1 1.0 0 1.0 0% 1 <0.1" in shown()


def test_since_compares_with_the_period_before(report, shown, tmp_path):
    ends = {"1.0": DAY - 1, "2.0": DAY, "3.0": 3 * DAY - 1, "4.0": 3 * DAY, "5.0": 5 * DAY}
    records = [record_of([WORK], job, end=START + end, cores=4) for job, end in ends.items()]
    records.append(record_of([WORK], "6.0", end=START + 4 * DAY, owner="new"))
    period = "--since", "2025-03-04", "--until", "2025-03-06"
    found = report(*records, options=period)
    assert (found["runs"], found["what_if"]["runs"], found["previous"]["runs"]) == (2, 2, 2)
    lines = shown(*period)
    assert (
        "In the 2d before, 2 runs ending from 2025-03-02 to 2025-03-03 reserved 8.0 core-hours "
        "and left 6.0 unused: an efficiency of 25%."
    ) in lines
    assert {"alice 1 4.0 1.0 3.0 25% 4 1.0 6.0", "new 1 1.0 1.0 0 100% 1 1.0 no runs"} <= set(lines)
    assert "40%CPU efficiency; 25% in the period before" in Page(tmp_path / "page").words
    assert report(*records)["previous"] is None
    assert "so there is nothing to compare with." in shown("--since", "2025-03-01")[6]
