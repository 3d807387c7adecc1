"""Every kind of file, as people keep it, and what is said about those that cannot be read."""

import gzip
import json
import os
import subprocess
import sys
import tracemalloc

import pytest

from htcondor_lowcpu.cli.audit import formats, source

from .records import history, job_ad, json_array, json_lines
from .samples import ADS, ANSWERS, FORMS

PROMPT = "[alice@ap ~]$ condor_history -af:h ClusterId ProcId RemoteUserCpu\n"
HABITS = {
    "clean": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "crlf and bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "latin-1": lambda text: text.encode("latin-1"),
    "double spaced": lambda text: "\n" + text.replace("\n", "\n\n"),
    "indented": lambda text: "  " + text.replace("\n", " \n  "),
    "no last newline": lambda text: text.rstrip("\n"),
    "quoted in a reply": lambda text: "> > " + text.replace("\n", "\n> > "),
    "from a web page": lambda text: text.replace(" ", "\xa0"),
    "fenced": lambda text: "```text\n" + text.rstrip("\n") + "\n```\n",
    "prompt": lambda text: PROMPT + text,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_keep_it_gives_the_clean_answer(audit, form):
    result = audit(*(habit(FORMS[form](*ADS)) for habit in HABITS.values()))
    assert (result.status, result.answers) == (1, ANSWERS * len(HABITS))
    assert all("é" in (job["owner"] or job["host"]) for job in result.jobs[::3])
    (note,) = result.err.splitlines()
    assert "ignored 1 line above the data, from '[alice@ap ~]$ condor_history" in note


@pytest.mark.parametrize("form", ["history", "long", "json", "af", "csv"])
def test_letter_case_does_not_matter(audit, form):
    text = FORMS[form](*ADS)
    assert audit(text.lower(), text.upper()).answers == ANSWERS * 2


@pytest.mark.parametrize("form", FORMS)
def test_the_answer_does_not_depend_on_where_blocks_end(audit, monkeypatch, form):
    monkeypatch.setattr(source, "_BLOCK", 7)
    monkeypatch.setattr(formats, "MAX_RECORD", 700)
    result = audit(FORMS[form](*ADS))
    assert (result.answers, result.err) == (ANSWERS, "")


@pytest.mark.parametrize("form", ["history", "long"])
def test_a_stray_blank_line_does_not_split_an_ad(audit, form):
    assert audit(FORMS[form](*ADS).replace("\nProcId", "\n\nProcId")).answers == ANSWERS


@pytest.mark.parametrize("form", ["history", "long", "json", "af", "csv"])
def test_outputs_can_follow_one_another(audit, form):
    result = audit(FORMS[form](ADS[0]) + FORMS[form](*ADS[1:]))
    assert (result.answers, result.err) == (ANSWERS, "")


@pytest.mark.parametrize("form", ["history", "long", "jsonl", "csv"])
def test_a_prompt_between_outputs_costs_no_job(audit, form):
    first = FORMS[form](ADS[0])
    result = audit(first + PROMPT + FORMS[form](*ADS[1:]))
    assert result.answers == ANSWERS
    assert f"line {len(first.splitlines()) + 1}: skipped" in result.err


def test_standard_input_is_read_and_may_be_gzipped():
    command = [sys.executable, "bin/condor_lowcpu", "audit", "--json"]
    done = subprocess.run(
        command,
        input=gzip.compress(history(*ADS).encode()),
        capture_output=True,
        cwd=os.path.join(os.path.dirname(__file__), "../../../.."),
    )
    assert done.returncode == 1
    assert [json.loads(line)["job"] for line in done.stdout.splitlines()] == ["1.0", "2.0", "3.0"]


def test_expressions_are_evaluated(audit):
    ad = job_ad(cpu="CPU")
    texts = (
        history(ad).replace('"CPU"', "50 * 60"),
        json_array(ad).replace("CPU", "\\/Expr(50 * 60)\\/"),
    )
    assert audit(*texts).answers == [("12.0", 3000, [])] * 2


@pytest.mark.parametrize(
    "delimiter, typed, cpu",
    [
        (",", '"8,113,250"', 8113250),
        (",", '"5,639"', 5639),
        (",", "8.11E+06", 8110000),
        (";", "8.113.250,5", 8113250.5),
        (";", "5639,0", 5639),
        (";", "5\xa0639", 5639),
        (";", "", None),
    ],
)
def test_numbers_may_be_written_as_spreadsheets_do(audit, delimiter, typed, cpu):
    text = f"Job ID{delimiter}remote_user_cpu\n12.10{delimiter}{typed}\n"
    assert audit(text).answers == [("12.10", cpu, ["unchecked"])]


def test_a_number_that_could_be_read_two_ways_is_not_guessed(audit):
    result = audit("ClusterId;RemoteUserCpu\n1;5.639\n2;7\n")
    assert [job["cpu_seconds"] for job in result.jobs] == [7]
    assert "line 2" in result.err and "thousands or decimals" in result.err


def test_a_table_of_user_time_alone_says_so(audit):
    names = "NumJobStarts NumShadowStarts RemoteUserCpu CumulativeRemoteUserCpu RemoteWallClockTime"
    result = audit(f"{names}\n1 2 8113250 12396682 1036767\n")
    assert result.answers == [(None, 8113250, ["double-counted"])]
    assert "no RemoteSysCpu column, so CPU is user time only" in result.err


def test_cells_may_have_spaces_or_line_breaks(audit):
    aligned = (
        "ClusterId Args       RemoteUserCpu\n1         -n 5 -v    70\n2                    80\n"
    )
    quoted = 'ClusterId,Args,RemoteUserCpu\n1,"-n\n5",70\n2,,80\n'
    assert [job["cpu_seconds"] for job in audit(aligned, quoted).jobs] == [70, 80] * 2


def test_a_row_whose_columns_have_slipped_is_not_guessed(audit):
    result = audit("ClusterId Args RemoteUserCpu\n1 --count 5 70\n2 x 80\n")
    assert [job["cpu_seconds"] for job in result.jobs] == [80]
    assert "line 2" in result.err and "-af:ht" in result.err


@pytest.mark.parametrize(
    "form, good, bad",
    [
        ("history", "0.875", "0.8junk"),
        ("history", "0.875", '"high"'),
        ("history", "0.875", "0.875\n\0\0\0"),
        ("history", "0.875", '0.875\nArgs = "torn'),
        ("long", "0.875", "0.875\nno attribute"),
        ("json", "0.875", "0.8junk"),
        ("json", "0.875", "[1]"),
        ("jsonl", "0.875}", ""),
        ("minified", "0.875", "junk"),
        ("af", "0.875", "junk"),
        ("csv", "0.875", "0.875,1,2"),
        ("csv", "0.875", "#DIV/0!"),
    ],
)
def test_a_damaged_record_is_placed_and_the_rest_are_read(audit, form, good, bad):
    text = FORMS[form](*ADS)
    line = text[: text.index(good)].count("\n") + 1 + bad.count("\n")
    result = audit(text.replace(good, bad))
    assert (result.status, result.answers) == (1, ANSWERS[::2])
    (warning,) = result.err.splitlines()
    if bad == "[1]":
        line = text[: text.rindex("{", 0, text.index(good))].count("\n") + 1
    assert f"line {line}" in warning


def test_a_torn_write_does_not_take_the_next_job_with_it(audit):
    result = audit(history(ADS[0]).partition("NumJobStarts")[0] + history(*ADS[1:]))
    assert result.answers == ANSWERS[1:]
    assert "line 1:" in result.err


def test_a_record_that_is_cut_off_is_not_judged(audit):
    result = audit(history(*ADS).rpartition("CumulativeRemoteUserCpu")[0])
    assert result.answers == ANSWERS[:2]
    assert "cut off" in result.err


def test_a_gzip_file_that_is_cut_off_gives_what_it_has(audit):
    result = audit(gzip.compress(history(*ADS).encode())[:-8])
    assert (result.status, result.answers) == (2, ANSWERS)
    assert "the rest cannot be read" in result.err


def test_hundreds_of_damaged_records_make_few_lines(audit):
    result = audit(json_lines(ADS[1]) + "{torn\n" * 300 + json_lines(ADS[2]), options=())
    assert len(result.err.splitlines()) == 11
    assert "290 more damaged records, at lines 12, 13" in result.err
    assert "2 jobs" in result.out and "Skipped 300 damaged records" in result.out


@pytest.mark.parametrize(
    "content, cause",
    [
        ("12 0 3000.0 0.0\n13 0 2.0 0.0\n", "-af:h"),
        (PROMPT + "12 0 3000.0\n", "-af:h"),
        ("ClusterId ProcId Owner\n1 0 alice\n", "no RemoteUserCpu column"),
        (" ID     OWNER   SUBMITTED   RUN_TIME\n 1.0 alice 6/2 08:00 0+00:01:11\n", "-long"),
        ('<?xml version="1.0"?>\n<classads>\n', "XML"),
        ("[\n  ClusterId = 1;\n  ProcId = 0;\n]\n", "new ClassAd syntax"),
        ('Name = "slot1"\nMemory = 5\n\n', "neither ClusterId nor RemoteUserCpu"),
        ('{"version":1,"state_seconds":{}}\n', "--measured"),
        ("NAME CPU_TIME\n7.0 0+01:00:00\n", "print format"),
        ("Job      Host            Start Time  Evict Time\n7.0 n1 6/2 08:00\n", "condor_userlog"),
        ("06/02/25 08:00:00 (7.0) (311): Job 7.0 exited with status 0\n", "a daemon's log"),
        ("2025-06-02 08:00:00.120 (pid:9) Shadow pid 31 for job 7.0\n", "a daemon's log"),
        (b"PK\x03\x04\0\0", "save it as CSV"),
        (b"\x7fELF\0\0", "not text"),
        ("Jun  2 08:00:00 ap condor_shadow[9]: Job 7.0 exited 0\n", "a daemon's log"),
        ("1748851200 (7.0) (311): RemoteSysCpu = 1 RemoteUserCpu = 3\n", "a daemon's log"),
        ("history.1:ClusterId = 7\nhistory.1:RemoteUserCpu = 5.0\n", "grep -h"),
        ("7 5.0\n\nThat is condor_history -af ClusterId RemoteUserCpu\n", "put above them"),
        ("We ran 3 jobs on 4 nodes.\n", "neither job ads nor job events"),
        ("Dear all,\n", "neither job ads nor job events"),
    ],
)
def test_a_refusal_names_the_cause_and_other_files_are_read(audit, content, cause):
    result = audit(content, history(*ADS))
    assert (result.status, result.answers) == (2, ANSWERS)
    assert cause in result.err


def test_a_missing_file_is_named(audit):
    result = audit(options=["absent"])
    assert (result.status, result.out) == (2, "")
    assert "absent: No such file" in result.err


@pytest.mark.parametrize("content", ["", "[\n]\n", "ClusterId,RemoteUserCpu\n"])
def test_no_jobs_is_no_fault(audit, content):
    result = audit(content, options=())
    assert (result.status, result.out) == (0, "No jobs were read.\n")


@pytest.mark.parametrize("form", ["history", "long", "json", "csv", "log"])
def test_a_record_past_the_limit_is_refused(audit, form):
    huge = "x" * (2 * source.MAX_RECORD + 10)
    text = FORMS[form](ADS[0], ADS[1], {**ADS[2], "Args": huge})
    result = audit(text + huge if form == "log" else text)
    assert result.status == 2
    assert result.answers[:2] == ANSWERS[:2]
    assert "over the limit of 2 MB" in result.err


def test_memory_does_not_grow_with_the_file(audit):
    def peak(jobs):
        text = history(job_ad(Environment="x" * 50_000)).encode() * jobs
        tracemalloc.start()
        try:
            assert f"{jobs} jobs" in audit(text, options=()).out
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400) < 1.2 * peak(100)
