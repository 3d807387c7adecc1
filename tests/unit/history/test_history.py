"""The run history: its format, reading it, writing it, and the ladder of windows."""

import errno
import gzip
import json
import os
import random
import resource
import signal
import subprocess
import sys

import pytest

from htcondor_lowcpu.history import rotating, writer
from htcondor_lowcpu.history.reader import HistoryError, read_records

# Sites keep such lines. Never change this one: every later release must read it.
VERSION_1 = (
    b'{"version":1,"job":"12.0","global_job_id":"ap.example.org#12.0#1740787100","owner":"alice",'
    b'"command":"simulate","machine":"node1.example.org","slot":"slot1_1","cores":4.0,'
    b'"start":1740787200,"end":1740788100,"wall_seconds":900,"cpu_seconds":299.5,'
    b'"source":"cgroup2","state_seconds":{"Working":360,"Low":540},"stalled_seconds":600,'
    b'"rule":{"timeout":600.0,"limit":1.0,"origin":"job","enforced":true,"waiver":null},'
    b'"held":true,"would_hold":true,"cut_short":"hold","joined_late":false,'
    b'"windows":{"300":{"lowest":0.0,"cpu_after":0.0,"dips":[[39.9,420,0.0,0.0],'
    b'[0.0,300,0.0,0.0]]}},"processes":[{"pid":812,"parent":811,"name":"python",'
    b'"state":"blocked on I/O","cpu_seconds":299.4,"memory_mb":210.4}]}\n'
)
RECORD = json.loads(VERSION_1)


def line(**fields):
    return json.dumps({**RECORD, **fields}, separators=(",", ":")).encode() + b"\n"


def jobs_in(*paths):
    warnings = []
    return [record["job"] for record in read_records(map(str, paths), warnings.append)], warnings


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.jsonl"


def test_version_1_is_read_for_ever(path):
    path.write_bytes(VERSION_1)
    assert list(read_records([str(path)], pytest.fail)) == [RECORD]


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(VERSION_1),
        b"\xef\xbb\xbf" + VERSION_1,
        b"\n \n" + VERSION_1.replace(b"\n", b"\r\n") + b"\n",
        VERSION_1.rstrip(),
        json.dumps(RECORD, sort_keys=True).encode(),
        line(added_later=[1], cpu_seconds=None, source=None),
    ],
    ids=["gzip", "bom", "blank-crlf", "no-newline", "sorted", "new-field"],
)
def test_other_forms_of_a_sound_file(path, content):
    path.write_bytes(content)
    assert jobs_in(path) == (["12.0"], [])


def test_standard_input_may_be_a_pipe_of_gzip():
    code = (
        "from htcondor_lowcpu.history.reader import read_records\n"
        "print(*(record['job'] for record in read_records(['-'], print)))"
    )
    data = gzip.compress(VERSION_1) + gzip.compress(line(job="13.0"))
    assert subprocess.check_output([sys.executable, "-c", code], input=data) == b"12.0 13.0\n"


def test_a_line_torn_anywhere_costs_only_itself(path):
    for length in range(1, len(VERSION_1) - 1, 7):
        path.write_bytes(line(job="1.0") + VERSION_1[:length] + b"\n" + line(job="3.0"))
        assert jobs_in(path) == (
            ["1.0", "3.0"],
            [f"{path}, line 2: skipped, as it is torn or damaged"],
        )


@pytest.mark.parametrize("content", [VERSION_1[:5], VERSION_1[:200], b"\0" * 4096])
def test_a_history_of_one_torn_line_is_still_a_history(path, content):
    path.write_bytes(content)
    assert jobs_in(path) == ([], [f"{path}, line 1: skipped, as it is torn or damaged"])


@pytest.mark.parametrize(
    "damaged",
    [
        line(owner=None),
        line(cores="4"),
        line(cores=-1),
        line(end=1e300),
        line(end=10**400),
        line(wall_seconds=float("nan")),
        line(held="false"),
        line(version="1"),
        line(rule=[]),
        line(state_seconds={"Low": None}),
        line(windows={"300": {"lowest": 0, "cpu_after": 0, "dips": [[0, 1]]}}),
        line(processes=[{"name": 5, "state": "sleeping"}]),
        VERSION_1.replace(b'"slot"', b'"plot"'),
        b"[1]\n",
        VERSION_1.rstrip() + VERSION_1[:50] + b"\n",
        b"[" * 100_000 + b"\n",
        b"\xff" * (3 << 20) + b"\n",
    ],
    ids=range(17),
)
def test_a_damaged_record_is_skipped_with_its_place(path, damaged):
    path.write_bytes(damaged + VERSION_1 + damaged)
    jobs, warnings = jobs_in(path)
    assert jobs == ["12.0"]
    assert [said.partition(": skipped")[0] for said in warnings] == [
        f"{path}, line 1",
        f"{path}, line 3",
    ]


def test_a_newer_version_is_named_and_not_guessed_at(path):
    path.write_bytes(line(version=2))
    assert jobs_in(path) == (
        [],
        [f"{path}, line 1: skipped, as its format version, 2, needs a newer release"],
    )


def test_many_warnings_become_a_count(path):
    path.write_bytes(VERSION_1 + b"{\n" * 1000)
    _, warnings = jobs_in(path)
    assert warnings[5:] == [f"{path}: 1,000 lines were skipped in all"]


def test_a_gzip_that_ends_early_gives_what_it_has(path):
    data = gzip.compress(b"".join(line(job=f"{n}.0") for n in range(500)))
    path.write_bytes(data[: len(data) // 2])
    jobs, warnings = jobs_in(path)
    assert 100 < len(jobs) < 500
    assert warnings == [f"{path}: the compressed data ends early, so records may be missing"]


@pytest.mark.parametrize(
    "content",
    [
        b"12/25 13:00:00 monitor started\n" * 500,
        b'{"name": "a package", "version": "1.0"}\n',
        json.dumps([RECORD]).encode(),
        json.dumps(RECORD, indent=2).encode(),
        VERSION_1.decode().encode("utf-16"),
        random.Random(1).randbytes(5000),
    ],
    ids=["log", "other-json", "array", "indented", "utf-16", "binary"],
)
def test_another_kind_of_file_is_refused_without_warnings(path, content):
    path.write_bytes(content)
    with pytest.raises(HistoryError, match=f"{path} is not a run history"):
        list(read_records([str(path)], pytest.fail))


def test_a_file_that_cannot_be_read_is_named(path):
    with pytest.raises(HistoryError, match=f"cannot read {path}: No such file"):
        jobs_in(path)
    with pytest.raises(HistoryError, match="Is a directory"):
        jobs_in(path.parent)
    path.write_bytes(gzip.compress(VERSION_1)[:10] + b"\xff" * 50)
    with pytest.raises(HistoryError, match=f"cannot read {path}: .*decompressing"):
        jobs_in(path)


def test_one_file_under_two_names_is_read_once(path):
    path.write_bytes(VERSION_1)
    link = path.with_name("link")
    link.symlink_to(path)
    assert jobs_in(path, link) == (
        ["12.0"],
        [f"{link} is a file that was read already; it counts once"],
    )


def append(path, *numbers, history=None):
    history = history or writer.HistoryWriter()
    for number in numbers:
        history.add({**RECORD, "job": f"{number}.0"})
    history.write_to(str(path))
    history.flush()


def test_users_text_stays_on_its_line(path):
    record = {**RECORD, "owner": 'a\n"\u2028\x1b[2J\udcff'}
    history = writer.HistoryWriter()
    history.add(record)
    history.write_to(str(path))
    history.flush()
    assert list(read_records([str(path)], pytest.fail)) == [record]


def test_a_record_after_a_torn_line_starts_afresh(path):
    path.write_bytes(VERSION_1 + VERSION_1[:100])
    append(path, 2)
    assert jobs_in(path)[0] == ["12.0", "2.0"]


def test_rotation_keeps_the_newest_records_whole_and_in_order(path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_BYTES", 3 * len(VERSION_1))
    append(path, *range(10, 41))
    oldest_first = sorted(path.parent.iterdir(), reverse=True)
    assert len(oldest_first) == 1 + writer.OLD_FILES
    assert all(file.stat().st_size <= writer.MAX_BYTES for file in oldest_first)
    assert jobs_in(*oldest_first) == ([f"{n}.0" for n in range(28, 41)], [])


def test_a_rotation_that_was_cut_short_costs_no_further_file(path):
    for suffix in ("", ".1", ".3", ".4"):
        path.with_name(path.name + suffix).write_text(f"was{suffix}\n")
    rotating.append_line(str(path), b"new", 5, 4)
    contents = [file.read_text().strip() for file in sorted(path.parent.iterdir())]
    assert contents == ["new", "was", "was.1", "was.3", "was.4"]


@pytest.mark.parametrize("room", [0, 100])
def test_a_full_disk_tears_nothing_and_loses_nothing(path, room):
    append(path, 1)
    before, history = path.read_bytes(), writer.HistoryWriter()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + room, limits[1]))
    try:
        with pytest.raises(OSError) as full:
            append(path, 2, 3, history=history)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert full.value.errno in (errno.ENOSPC, errno.EFBIG)
    assert path.read_bytes() == before
    append(path, 4, history=history)
    assert jobs_in(path) == (["1.0", "2.0", "3.0", "4.0"], [])


def test_only_the_newest_records_wait_for_a_disk(path):
    history = writer.HistoryWriter()
    with pytest.raises(FileNotFoundError):
        append(path / "missing", *range(2100), history=history)
    append(path, history=history)
    assert jobs_in(path)[0] == [f"{n}.0" for n in range(100, 2100)]
    assert os.listdir(path.parent) == [path.name]


def test_a_history_is_private_from_its_first_record(path):
    append(path, 1)
    assert path.stat().st_mode & 0o777 == 0o600


def test_files_that_everybody_could_read_become_private_and_a_groups_access_stays(path):
    modes = {
        path.with_name(path.name + n): m for n, m in {"": 0o644, ".2": 0o644, ".4": 0o640}.items()
    }
    for file, mode in modes.items():
        file.write_bytes(VERSION_1)
        file.chmod(mode)
    append(path)
    assert [file.stat().st_mode & 0o777 for file in modes] == [0o600, 0o600, 0o640]
    assert jobs_in(*modes) == (["12.0"] * 3, [])
