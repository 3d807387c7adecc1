"""report --suggest, with its lines evaluated as a node would."""

import re

import pytest

from htcondor_lowcpu.condor import ads

from .records import HOUR, START, WORK, record_of, write

NAMES = [
    "a.b",
    "c++",
    "$(LOG)",
    "$ENV(HOME)",
    'q"uote',
    "back\\",
    "x\nSTART = 0",
    "数据",
    "a, b #c",
]
STEADY, HUNG = record_of([WORK], ending="success"), record_of([WORK, (20 * HOUR, 0)])


def pausing(minutes, **fields):
    return record_of([WORK, (60 * minutes, 0), WORK], ending="success", **fields)


def week(*kinds, repeats=10):
    """Each kind of run comes back all through the period, among many that only work."""
    runs = [*kinds, HUNG, *[STEADY] * 12] * repeats
    return [
        {**run, "start": START + n * HOUR, "end": START + (n + 30) * HOUR}
        for n, run in enumerate(runs)
    ]


@pytest.fixture
def suggest(command, tmp_path):
    def of(records):
        status, lines, _ = command("--suggest", write(tmp_path / "history", *records))
        knobs = [line for line in lines.replace("\\\n", "").splitlines() if line[0] != "#"]

        def timeout(owner="alice", program="simulate"):
            assert knobs[0] == "LOWCPU_DEFAULT_LIMIT = 1" and len(knobs) == 2
            job = ads.bindings().ClassAd({"Owner": owner, "Cmd": f"/home/{program}"})
            return ads.evaluate(knobs[1].removeprefix("LOWCPU_DEFAULT_TIMEOUT = "), job)

        return status, lines, timeout

    return of


def test_only_the_work_that_pauses_gets_longer(suggest):
    status, lines, timeout = suggest(week(pausing(70, owner="bob", command="fit"), pausing(7)))
    assert (status, timeout("bob", "fit")) == (0, 4 * HOUR)
    assert {timeout(), timeout("bob"), timeout("alice", "fit"), timeout("bob", "refit")} == {1800}
    assert "- With its exceptions: 0 false holds; 97.5 core-hours gained." in lines
    assert "- A flat 30m: 5 false holds; 97.5 core" in lines
    # Five times 16 hours, and the 1% of a window that may still be work.
    assert "- A flat 4h: 0 false holds; 80.2 core" in lines


def test_the_trial_does_not_know_the_later_runs_but_the_rule_does(suggest):
    newcomer = pausing(70, owner="new", end=START + 999 * HOUR)
    _, lines, timeout = suggest([*week(), newcomer])
    assert "With its exceptions: 1 false hold;" in lines and timeout("new") == 4 * HOUR


def test_work_that_paused_beyond_every_window_gets_no_default(suggest):
    _, lines, timeout = suggest(week(pausing(600, command="relay")))
    assert timeout(program="relay") == 0 and "0 means no default" in lines


def test_a_command_that_many_owners_share_takes_one_line(suggest):
    owners = [pausing(40, owner=f"user{n}", command="fetch") for n in range(30)]
    _, lines, timeout = suggest(week(*owners, repeats=4))
    assert (lines.count(" ? "), timeout("user7", "fetch"), timeout("user7")) == (1, 2 * HOUR, 1800)


@pytest.mark.parametrize("count", [5, 30], ids=["each a surprise", "too many to list"])
def test_pauses_of_unrelated_work_raise_the_default(suggest, count):
    others = [pausing(40, owner=f"user{n}", command=f"own{n}", start=n) for n in range(count)]
    again = [{**run, "start": 99} for run in others] * (count > 20)
    _, lines, timeout = suggest([*week(), *others, *again])
    assert timeout() >= HOUR and lines.count(" ? ") <= 20


@pytest.mark.parametrize("name", [*NAMES, "", "n" * 100], ids=repr)
def test_names_stay_text(suggest, name):
    _, lines, timeout = suggest(week(pausing(70, owner=name, command=name)))
    assert timeout(name, name) == 4 * HOUR
    assert {timeout(name, "aXb"), timeout("模型", name), timeout()} == {1800}
    assert not re.search(r"\$\w*\(|\\.", lines)


def test_too_few_runs_give_no_rule(suggest):
    status, lines, _ = suggest(week(repeats=7))
    assert status == 1 and "91 runs" in lines and "too few" in lines
    assert {line[0] for line in lines.splitlines()} == {"#"}
