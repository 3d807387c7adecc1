"""The summary, CSV, --measured and the options."""

import csv
import io
import json
import sys

import pytest

from htcondor_lowcpu.cli import terminal
from htcondor_lowcpu.cli.audit import schedd_history
from htcondor_lowcpu.cli.errors import CommandError

from .records import HOUR, Log, history, job_ad, json_lines

DOUBLED = {"NumShadowStarts": 2, "CumulativeRemoteUserCpu": 3000.0 + HOUR}


def rows(out):
    return list(csv.DictReader(io.StringIO(out)))


def words(out):
    return [line.split() for line in out.splitlines()]


def test_the_summary_groups_by_finding_and_node(audit):
    sampled = (
        job_ad(n, cpu=HOUR, CpusUsage=0.0, LastRemoteHost=f"s@n{n % 30}") for n in range(600)
    )
    doubled = (job_ad(n, LastRemoteHost="slot1@bad", **DOUBLED) for n in (901, 902))
    result = audit(history(*sampled, *doubled, job_ad(), job_ad(cpu=None)), options=())
    assert result.status == 1
    assert result.out.startswith("604 jobs: 2 with faults, 601 with other findings, 1 clean.")
    assert "without 1 job whose CPU is unknown" in result.out
    for row in "double-counted 2 2.0", "usage-mismatch 600 600", "bad double-counted 2 2.0":
        assert row.split() in words(result.out)
    assert ["unchecked", "1", "?"] in words(result.out)
    assert result.out.count("CpusUsage is copied") == 1
    assert len(result.out.splitlines()) < 45


def test_the_summary_of_a_log_has_a_row_per_run(audit):
    log = (
        Log().execute(0, "n1").upload(50).evict(100, 90).execute(200, "n2").terminate(300, 50, 140)
    )
    lines = [" ".join(line) for line in words(audit(log, options=()).out)]
    assert lines[-2:] == ["7.0 1 n1 100 90 0.90 1 evicted", "7.0 2 n2 100 50 0.50 0 exited 0"]
    by_run = rows(audit(log, options=["--csv", "--runs"]).out)
    assert [(row["run"], row["cpu_seconds"]) for row in by_run] == [("1", "90"), ("2", "50")]


def test_csv_leaves_unknown_blank_and_keeps_the_proc_number(audit):
    (row,) = rows(audit(history(job_ad(cpu=0, CpusUsage=2.0, ProcId=10)), options=["--csv"]).out)
    assert (row["job"], row["cluster"], row["proc"]) == ("12.10", "12", "10")
    assert (row["cpu_seconds"], row["findings"], row["core_hours_at_stake"]) == (
        "",
        "lost-cpu",
        "2",
    )


@pytest.mark.parametrize(
    "owner, cell",
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("a;=1", "a;'=1"),
        ("a\r\n=1", "a??=1"),
        ('é, "x"', 'é, "x"'),
    ],
)
def test_users_text_stays_text(audit, owner, cell):
    text = json_lines(job_ad(Owner=owner))
    assert rows(audit(text, options=["--csv"]).out)[0]["owner"] == cell
    assert audit(text).job["owner"] == owner


def test_no_escape_reaches_the_terminal(audit):
    text = json_lines(job_ad(cpu=0, LastRemoteHost="s@\x1b[2Jn1"), job_ad(cpu="\x1b]0;x\x07"))
    result = audit(text, options=())
    assert "?[2Jn1" in result.out and "?]0;x?" in result.err
    assert "\x1b" not in result.out + result.err


def test_progress_is_shown_on_a_terminal(audit, monkeypatch):
    ticks = iter(range(1000))
    monkeypatch.setattr(terminal.time, "monotonic", lambda: next(ticks))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Reading input0: line 1, 100%" in audit(history(job_ad())).err


def monitor_record(cpu, **changes):
    return {
        "version": 1,
        "job": "12.0",
        "global_job_id": job_ad()["GlobalJobId"],
        "owner": "alice",
        "command": "simulate",
        "machine": "node1.example.org",
        "slot": "slot1_3",
        "cores": 1,
        "start": 1_700_000_000,
        "end": 1_700_003_600,
        "wall_seconds": 3600,
        "cpu_seconds": cpu,
        "source": "cgroup2",
        "state_seconds": {},
        "stalled_seconds": 0,
        "rule": {"timeout": 1800, "limit": 1, "origin": "site", "enforced": False, "waiver": None},
        **dict.fromkeys(["held", "would_hold", "joined_late"], False),
        "cut_short": None,
        "windows": {},
        "processes": [],
        **changes,
    }


@pytest.fixture
def measure(audit, tmp_path):
    def run(content, *monitor_records, options=("--json",)):
        (tmp_path / "runs").write_text("".join(json.dumps(r) + "\n" for r in monitor_records))
        return audit(content, options=[*options, "--measured", "runs"])

    return run


NAMESAKE = {"global_job_id": "other#12.0#5"}
MEASURED = {
    "one run": ([monitor_record(3010)], (3010, 1, True)),
    "monitor restart": (
        [monitor_record(1000, cut_short="monitor"), monitor_record(3010, joined_late=True)],
        (3010, 1, True),
    ),
    "two runs": ([monitor_record(10), monitor_record(20, start=1_700_009_000)], (30, 2, True)),
    "monitor stopped": ([monitor_record(1000, cut_short="monitor")], (1000, 1, False)),
    "not measurable": ([monitor_record(None)], (None, 1, False)),
    "another access point's job": ([monitor_record(5, **NAMESAKE)], (None, 0, False)),
}


@pytest.mark.parametrize("case", MEASURED)
def test_the_monitors_figures_are_set_beside_the_job(measure, case):
    monitor_records, expected = MEASURED[case]
    job = measure(history(job_ad()), *monitor_records).job
    assert (job["measured_cpu_seconds"], job["measured_runs"], job["measured_complete"]) == expected
    assert job["cpu_seconds"] == 3000


def test_a_logged_job_is_matched_by_where_it_ran(measure):
    log = Log(12).execute(0).terminate(HOUR, 3000)
    elsewhere = monitor_record(5, machine="node2", **NAMESAKE)
    assert measure(log, monitor_record(3010), elsewhere).job["measured_cpu_seconds"] == 3010
    assert (
        measure(log, monitor_record(3010), monitor_record(5, **NAMESAKE)).job["measured_runs"] == 0
    )


def test_the_summary_sets_the_three_figures_side_by_side(measure):
    out = measure(history(job_ad(**DOUBLED)), monitor_record(3010), options=()).out
    assert ["12.0", "3,000", "6,600", "3,010", "3,600", "0.83", "double-counted"] in words(out)
    assert "disagree on 0 jobs" in out
    assert "disagree on 1 job" in measure(history(job_ad()), monitor_record(9000), options=()).out


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--json", "--csv"], "choose one"),
        (["--runs"], "--csv"),
        (["-limit", "0"], "-limit must be"),
        (["-constraint", "true"], "not for files"),
        (["--measured", "absent"], "cannot read absent"),
    ],
)
def test_bad_options_are_refused_with_their_cause(audit, options, cause):
    result = audit(history(job_ad()), options=options)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


def test_since_takes_a_job_a_date_or_an_expression():
    assert schedd_history.stop_at("12.10") == "ClusterId == 12 && ProcId == 10"
    assert schedd_history.stop_at("12") == "ClusterId == 12"
    assert schedd_history.stop_at("2025-01-01T00:00+00:00") == "EnteredCurrentStatus < 1735689600"
    assert schedd_history.stop_at("QDate < 5") == "QDate < 5"
    for unusable in "01/02/2025", "last week":
        with pytest.raises(CommandError, match="not a job id, a date"):
            schedd_history.stop_at(unusable)
