"""Whatever a history's fields hold, `report` uses the record or skips it with a warning."""

import copy
import functools
import json
import math
import operator
import random

import pytest

from htcondor_lowcpu.cli.main import main
from htcondor_lowcpu.history.reader import read_records

from .records import HOUR, SITE_RULE, gpu_run, record_of, write

SOUND = record_of(
    [(600, 100), (HOUR, 0), (120, 50)],
    rule={**SITE_RULE, "output_timeout": 600, "io_limit": 1000},
    diagnosis={"cause": "network", "place": "10.1.4.7:1094", "text": "python has had nothing"},
    gpu=gpu_run("1.0", "alice", (HOUR, 0), timeout=600)["gpu"],
)
ABSENT = object()
JUNK = [ABSENT, None, True, False, 0, -1, 1e300, 10**400, math.nan, math.inf, "", "x", "\ud800"]
JUNK += [[], {}, [[]], [math.nan], {"x": math.nan}]


def places(value, place=()):
    inner = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if type(value) is list
        else ()
    )
    for key, each in inner:
        yield (*place, key)
        yield from places(each, (*place, key))


def damaged(record, place, junk):
    record = copy.deepcopy(record)
    holder = functools.reduce(operator.getitem, place[:-1], record)
    if junk is ABSENT:
        del holder[place[-1]]
    else:
        holder[place[-1]] = junk
    return record


def report(tmp_path, capsys, *records):
    history = write(tmp_path / "history", *records)
    options = ["report", "--all-runs", "--top", "99", "--html", str(tmp_path / "page"), history]
    assert main(options) == main([*options, "--job", "1.0"]) == 0
    capsys.readouterr()
    assert main([*options, "--json"]) == 0
    out, err = capsys.readouterr()
    return json.loads(out, parse_constant=pytest.fail), err


def test_each_field_may_hold_anything(tmp_path, capsys):
    rng = random.Random(1)
    for place in places(SOUND):
        windows = place[place.index("windows") :] if "windows" in place else ()
        if windows[1:2] not in ((), ("1800",)):
            continue
        records = [
            damaged({**SOUND, "slot": f"slot{n}", "joined_late": rng.random() < 0.3}, place, junk)
            for n, junk in enumerate(JUNK)
        ]
        found, err = report(tmp_path, capsys, SOUND, *records)
        assert (found["records"] <= len(records)) == ("skipped" in err), place


@pytest.mark.parametrize(
    "place, junk",
    [
        (("rule", "waiver"), []),
        (("rule", "output_timeout"), "10m"),
        (("gpu", "rule", "timeout"), "2h"),
        (("gpu", "rule", "limit"), None),
        (("diagnosis",), []),
        (("diagnosis", "cause"), None),
        (("diagnosis", "place"), 0),
        (("diagnosis", "text"), ["x"]),
        (("accounting_group",), 7),
        (("last_worked",), "noon"),
        (("rule", "io_limit"), "1 kB/s"),
        (("timeline", "cpu", 0), -1),
        (("timeline", "cpu", 1), "9x9"),
        (("cut_short",), 0),
        (("held",), 1.0),
        (("processes",), {}),
        (("processes", 0, "memory_mb"), math.nan),
        (("processes", 0, "later"), [math.inf]),
    ],
)
def test_a_field_of_the_wrong_kind_costs_its_record(tmp_path, capsys, place, junk):
    found, err = report(tmp_path, capsys, SOUND, damaged(SOUND, place, junk))
    assert found["records"] == 1
    assert "line 2: skipped, as one of its fields has an impossible value" in err


def test_unknown_fields_are_ignored(tmp_path, capsys):
    later = {**SOUND, "new": {"a": [None]}, "rule": {**SOUND["rule"], "new": []}}
    later["diagnosis"] = {**SOUND["diagnosis"], "new": math.nan}
    assert report(tmp_path, capsys, later) == report(tmp_path, capsys, SOUND)


def test_an_endless_line_is_refused(capsys):
    assert main(["report", "/dev/zero"]) == 2
    assert "not a run history" in capsys.readouterr().err


def test_the_reader_takes_the_tests_records_as_sound(tmp_path):
    record, warnings = record_of([(HOUR, 100), (HOUR, 0)]), []
    assert list(read_records([write(tmp_path / "h", record)], warnings.append)) == [record]
    assert warnings == []
