"""The command where output fails, where it is interrupted, and where there are no bindings."""

import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from .audit.records import Log, history, job_ad
from .report.records import HOUR, record_of, write

COMMAND = [sys.executable, str(Path(__file__).resolve().parents[3] / "bin/condor_lowcpu")]


@pytest.fixture
def shell(tmp_path):
    """Run the command with some words of shell after it, beside an input of each kind."""
    write(tmp_path / "runs", record_of([(HOUR, 0)]))
    (tmp_path / "ads").write_text(history(job_ad()))
    (tmp_path / "log").write_text(str(Log().execute(0).terminate(99, 80)))
    for name in "runs", "ads":
        (tmp_path / f"torn-{name}").write_text((tmp_path / name).read_text() + "torn\n")

    def run(words, **options):
        command = ["sh", "-c", f'exec "$@" {words}', "sh", *COMMAND]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    return run


@pytest.mark.parametrize("output, cause", [(">&-", "is closed"), (">/dev/full", "No space")])
@pytest.mark.parametrize("words", ["audit ads", "audit --csv ads", "report runs"])
def test_standard_output_that_fails(shell, words, output, cause):
    done = shell(f"{words} {output}")
    (message,) = done.stderr.splitlines()
    assert done.returncode == 2 and cause in message


@pytest.mark.parametrize("errors", ["2>&-", "2>/dev/full"])
@pytest.mark.parametrize("words", ["audit --json torn-ads", "report --json torn-runs"])
def test_standard_error_that_fails_costs_no_result(shell, words, errors):
    done, usual = shell(f"{words} {errors}"), shell(words)
    assert "skipped" in usual.stderr
    assert (done.returncode, done.stdout) == (0, usual.stdout)


@pytest.mark.parametrize("errors", ["2>&-", "2>/dev/full"])
def test_standard_error_that_fails_ends_no_trial(shell, errors):
    done = shell(f"try sh -c 'echo mine; exit 7' {errors}")
    assert (done.returncode, done.stdout) == (7, "mine\n")


@pytest.mark.parametrize(
    "words, cause",
    [
        ("explain twelve", "is not a job id"),
        ("-pool here status", "the subcommand comes first"),
        ("status -constraint '(('", "is not a ClassAd expression"),
    ],
)
def test_a_bad_argument_is_named_in_one_line(shell, words, cause):
    done = shell(words, env={**os.environ, "CONDOR_CONFIG": "ONLY_ENV"})
    (message,) = done.stderr.splitlines()
    assert done.returncode == 2 and cause in message


def test_report_reads_a_torn_copy_from_a_pipe(shell, tmp_path):
    with subprocess.Popen(["gzip", "-c", tmp_path / "torn-runs"], stdout=subprocess.PIPE) as gzip:
        done = shell("report -", stdin=gzip.stdout)
    assert "standard input, line 2: skipped" in done.stderr and "1 run of 1 owner" in done.stdout


def test_a_page_that_cannot_be_written_leaves_the_previous_one(shell, tmp_path):
    (tmp_path / "page").write_text("<p>last week")
    before = sorted(tmp_path.iterdir())
    done = shell(
        "report --html page runs",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert done.returncode == 2 and "cannot write page" in done.stderr
    assert (tmp_path / "page").read_text() == "<p>last week"
    assert sorted(tmp_path.iterdir()) == before


def test_a_new_page_keeps_the_link_and_the_mode(shell, tmp_path):
    (tmp_path / "page").touch(0o600)
    (tmp_path / "link").symlink_to("page")
    assert shell("report --html link runs").returncode == 0
    assert "alice" in (tmp_path / "page").read_text()
    assert (tmp_path / "page").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("subcommand", ["report", "audit"])
def test_ctrl_c_is_a_death_by_the_signal(tmp_path, subcommand):
    os.mkfifo(tmp_path / "pipe")
    child = subprocess.Popen(
        [*COMMAND, subcommand, tmp_path / "pipe"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with open(tmp_path / "pipe", "w"):  # This waits until the command reads.
        child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=60)[1] == b""
    assert child.returncode == -signal.SIGINT


@pytest.fixture
def no_bindings(tmp_path):
    for name in "classad", "classad2", "htcondor", "htcondor2":
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    return {**os.environ, "PYTHONPATH": str(tmp_path)}


@pytest.mark.parametrize(
    "words, field, value",
    [
        ("try --json true", "exit_status", 0),
        ("report --json --html page runs", "stalled_runs", 1),
        ("audit --json ads", "cpu_seconds", 3000),
        ("audit --json log", "cpu_seconds", 80),
    ],
)
def test_a_laptop_needs_no_bindings(shell, no_bindings, words, field, value):
    done = shell(words, env=no_bindings)
    assert (done.returncode, json.loads(done.stdout)[field]) == (0, value)


def test_an_expression_does(shell, no_bindings):
    done = shell("audit -", input="ClusterId = 1\nRemoteUserCpu = 1 + 1\n", env=no_bindings)
    assert done.returncode == 2 and "install HTCondor's Python bindings" in done.stderr
