"""What people paste into mails and tickets."""

import textwrap

import pytest

from . import records
from .records import job_ad
from .samples import ADS, ANSWERS, FORMS

NAMES = "NumJobStarts NumShadowStarts RemoteUserCpu CumulativeRemoteUserCpu RemoteWallClockTime"
ROWS = "1.0 1 2 3000.0 4000.0 3600.0\n2.0 1 1 3000.0 3000.0 3600.0\n3.0 1 1 2.0 2.0 3600.0\n"
BEFORE = "Hi,\n\nwhy do RemoteUserCpu and CumulativeRemoteUserCpu differ for 1 job of these 3?\n\n"
AFTER = (
    "\nShould we bill by Owner or by job then\nand is RemoteUserCpu or CpusUsage right?\n\nSam\n"
)


@pytest.mark.parametrize("form", FORMS)
def test_prose_around_the_data_may_name_attributes(audit, form):
    result = audit(BEFORE + FORMS[form](*ADS) + AFTER)
    assert (result.status, result.answers) == (1, ANSWERS)


@pytest.mark.parametrize("form", FORMS)
def test_replies_may_quote_one_another(audit, form):
    assert audit(textwrap.indent(FORMS[form](*ADS), " > > ", bool)).answers == ANSWERS


@pytest.mark.parametrize("form", [records.long_form, records.xml, records.spreadsheet])
def test_a_fence_may_share_its_line_with_the_data(audit, form):
    assert audit(f"```{form(*ADS).rstrip()}```\n").answers == ANSWERS


def test_a_mailer_may_break_long_lines(audit):
    requirements = " && ".join(["(TARGET.Disk >= RequestDisk)", "RequestCpus == 99"] * 20)
    lines = [f"Requirements = {requirements}", f'Iwd = "{"/far" * 20}"']
    for width in range(70, 81):
        broken = "".join(
            textwrap.fill(each, width, break_long_words=False) + "\n" for each in lines
        )
        result = audit(records.long_form(*ADS).replace("\nOwner", f"\n{broken}Owner"))
        assert (result.answers, result.err) == (ANSWERS, "")


def test_a_heading_may_have_markup_and_units(audit):
    table = (
        "| **ID** | `RemoteUserCpu` | RemoteWallClockTime (s) |\n|--|--|--|\n| 1.0 | 5 | 900 |\n"
    )
    assert audit(table).answers == [("1.0", 5, ["idle"])]


def test_prose_may_touch_an_ad_and_parts_may_be_left_out(audit):
    ad = records.long_form(ADS[2]).replace("\nOwner", "\n[...]\nOwner").rstrip()
    assert audit(f"Here it is:\n{ad}\nAny idea, anyone?\n").answers == ANSWERS[2:]


def test_configuration_above_a_table_is_not_an_ad(audit):
    assert audit("START = true\nNUM_CPUS = 4\n\n" + records.autoformat(*ADS)).answers == ANSWERS


@pytest.mark.parametrize(
    "command, delimiter",
    [
        (f"$ condor_history -af:j {NAMES}", " "),
        (f"[root@ap ~]# condor_q -const 'a > 1' -autoformat:jt {NAMES} -limit 3 | head", "\t"),
        (f"condor_history -f history.1 -af:jt {NAMES} 2>/dev/null", "    "),
        (f"I ran `condor_history -af:j {NAMES}` and got:", " "),
        (f'I ran "condor_history -af:j {NAMES}" and got:', " "),
        ("condor_history -af:j " + NAMES.replace(" ", " -af "), " "),
        ("condor_history" + f" ID {NAMES}".replace(" ", " -format '%v ' "), " "),
        (f"`condor_history -af:j, {NAMES}`", ", "),
        ("condor_history \\\n  -af:j " + NAMES.replace(" Cum", " \\\n  Cum"), " "),
        ("condor_history -af:j " + NAMES.replace(" Cum", "\nCum"), " "),
        (f"condor_history -af:j {NAMES}\nID {NAMES}", " "),
    ],
)
def test_the_command_names_the_columns(audit, command, delimiter):
    assert audit(f"{BEFORE}{command}\n{ROWS.replace(' ', delimiter)}{AFTER}").answers == ANSWERS


def test_each_command_names_its_own_columns(audit):
    first = "$ condor_history -af ClusterId RemoteUserCpu RemoteWallClockTime\n1 700 900\n"
    second = "$ condor_history -af ClusterId RemoteWallClockTime RemoteUserCpu\n2 900 5\n"
    assert audit(first + second).answers == [("1", 700, []), ("2", 5, ["idle"])]


@pytest.mark.parametrize("tail", [" | awk '{print $3, $1}'", " ProcId"])
def test_rows_that_are_not_the_commands_are_refused(audit, tail):
    result = audit(f"$ condor_history -af:j {NAMES}{tail}\n{ROWS}")
    assert (result.status, result.out) == (2, "")


@pytest.mark.parametrize(
    "typed, delimiter, seconds",
    [
        ("2+03:04:05", " ", 183845),
        ("2+03:04", " ", 183840),
        ("51:04:05", ",", 183845),
        ("2 days 03:04:05", ",", 183845),
        ("4:05", " ", 245),
    ],
)
def test_cpu_time_may_be_written_as_a_duration(audit, typed, delimiter, seconds):
    assert (
        audit(f"ID{delimiter}RemoteUserCpu\n1.0{delimiter}{typed}\n").job["cpu_seconds"] == seconds
    )


def test_a_spreadsheets_short_time_is_not_guessed(audit):
    result = audit("ID,RemoteUserCpu\n1.0,4:05\n")
    assert result.status == 2 and "hours or minutes" in result.err


FORMAT = """SELECT
   ClusterId AS JOB PRINTAS JOB_ID
   interval(RemoteWallClockTime) AS "  RAN FOR" WIDTH 9
   interval(RemoteUserCpu) AS USED
   RemoteSysCpu/60 AS RemoteSysCpu
"""
TABLE = "JOB   RAN FOR     USED RemoteSysCpu\n4.1   1:00:00    55:00 7\n4.2 1+00:00:00       9 7\n"


@pytest.mark.parametrize(
    "text", [f"{FORMAT}\n{TABLE}", f"{TABLE}\n{FORMAT}"], ids=["above", "below"]
)
def test_a_print_format_says_what_its_headings_mean(audit, text):
    assert audit(text).answers == [("4.1", 3300, []), ("4.2", 9, ["idle"])]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SELECT\n", ""),
        ("SELECT\n", "SELECT NOSUMMARY\n   Owner WIDTH 8\n"),
        ("interval(RemoteUserCpu)", "interval( int(RemoteUserCpu) )"),
        ("AS RemoteSysCpu\n", "AS RemoteSysCpu\nWHERE JobStatus == 4\nSUMMARY NONE\n"),
        ("RemoteSysCpu/60 AS", 'Cmd AS "RAN FOR X"\n   RemoteSysCpu/60 AS'),
    ],
)
def test_a_print_format_as_people_write_it_is_neither_refused_nor_damage(audit, old, new):
    result = audit(f"{TABLE}\n{FORMAT.replace(old, new)}")
    assert result.answers == [("4.1", 3300, []), ("4.2", 9, ["idle"])]
    assert "skipped" not in result.err


@pytest.mark.parametrize("lines", [2, 300])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_cell_may_hold_an_ad(audit, lines, delimiter):
    nested = "\n[\n" + 'RequestCpus = 5;\n\nUrl = "a,b";\n' * lines + "]\n"
    ads = [{"Stats": nested, **ad, "More": nested} for ad in ADS]
    result = audit(records.spreadsheet(*ads, delimiter=delimiter))
    assert (result.answers, result.err) == (ANSWERS, "")


def test_a_quote_that_is_never_closed_costs_one_row(audit):
    result = audit('ID,Args,RemoteUserCpu\n1.0,x,4\n2.0,"y,5\n3.0,z,6\n4.0,"w,7\n5.0,v,8\n')
    assert [job["cpu_seconds"] for job in result.jobs] == [4, 6, 8]


def test_ads_through_grep_keep_their_own_attributes(audit):
    ads = [job_ad(1, cpu=2, wall=60), job_ad(2, cpu=2, wall=0, ActivationDuration=900), *ADS]
    result = audit(records.grepped(*ads))
    assert (result.answers, result.err) == ([("1.0", 2, []), ("2.0", 2, ["idle"]), *ANSWERS], "")


def test_ads_through_grep_need_no_ids_and_no_order(audit):
    text = "RemoteWallClockTime = 900\nRemoteUserCpu = {}\n" * 2
    assert audit(text.format(800, 1)).answers == [(None, 800, []), (None, 1, ["idle"])]


def test_ads_through_grep_may_exceed_a_records_limit(audit):
    ads = [job_ad(number, Env="x" * 30_000) for number in range(80)]
    assert len(audit(records.grepped(*ads)).jobs) == 80


def test_labels_may_be_on_lines_of_their_own(audit):
    text = (
        "ID = 8.1\nRemoteUserCpu = 1.0\nRemoteWallClockTime = 900.0\nLastRemoteHost = s1@n-2.org\n"
    )
    job = audit(text).job
    assert (job["job"], job["host"], job["findings"]) == ("8.1", "n-2.org", ["idle"])


MAIL = """Hello, is 7.1 right?

 ID   WHO    WHAT              DONE        CORES  LAST  MEM      CPU         WALL
 7.0  ann    sim -n 12 a b     3/4  09:15      4  3.90  1.5 GB   7:50:00     2:00:00
 7.1  ann    sim               ???             4  3.80  900 MB   0           2:00:00
 7.2  ann    sim 3/4 11:00     12/4 10:20      4  3.90  2.0 GB   7:50:00     soon

It had 4 cores for 2 hours, and shows no CPU at all.
Thank you

SELECT
  ClusterId AS " ID" PRINTAS JOB_ID
  Owner AS WHO
  Cmd AS WHAT PRINTAS JOB_DESCRIPTION
  CompletionDate AS DONE PRINTAS DATE
  CpusProvisioned AS CORES
  CpusUsage AS LAST
  MemoryUsage AS MEM PRINTAS READABLE_MB
  interval(RemoteUserCpu) AS CPU
  interval(RemoteWallClockTime) AS WALL
"""


def test_a_print_format_tells_the_words_of_each_column(audit):
    result = audit(MAIL)
    assert result.answers == [("7.0", 28200, []), ("7.1", None, ["lost-cpu"])]
    assert result.err.count("skipped the row") == 1 and "'soon'" in result.err
    assert "skipped 2 lines of text, from 'It had 4 cores" in result.err


@pytest.mark.parametrize("cpu", [1200, 5400])
def test_a_run_that_hung_has_all_its_cores_at_stake(audit, cpu):
    ad = job_ad(
        RemoteUserCpu=cpu,
        CumulativeRemoteUserCpu=cpu,
        RemoteWallClockTime=43200,
        RequestCpus=4,
        CpusUsage=0,
        JobStatus=3,
    )
    (detail,) = audit(records.long_form(ad)).job["details"]
    assert "worked and then hung" in detail["advice"]
    assert detail["core_hours_at_stake"] == pytest.approx(48 - cpu / 3600, abs=0.01)
