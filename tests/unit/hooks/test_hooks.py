"""The real hook executables, run as HTCondor runs them."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[3]
JOB = b'Cmd = "/bin/x"\nJobUniverse = 5\nOwner = "alice"\n'
ROUTE = b'[ Name = "------"; TargetUniverse = 5 ]\n------\n'
DEFAULTS = b"LowCPUTimeout = 1800\nLowCPULimit = 1\n"
REQUEUE = b"HookStatusCode = 300\n"
BROKEN = "if junk junk\n"
ENDLESS = b"".join(b"A%d = A%d + A%d\n" % (n, n + 1, n + 1) for n in range(60)) + b"A60 = 1\n"


@pytest.fixture
def hook(tmp_path):
    def run(name, given, config="", home=CHECKOUT, arguments=(), under=()):
        file = tmp_path / "config"
        file.write_text(f"{config}\ninclude : {CHECKOUT}/cron/defaults.conf\n")
        return subprocess.run(
            [*under, sys.executable, "-I", home / "hooks" / name, *arguments],
            input=given,
            capture_output=True,
            env={"CONDOR_CONFIG": str(file), "PATH": f"{tmp_path}:{os.defpath}"},
            timeout=30,
        )

    return run


@pytest.fixture
def site_hook(tmp_path):
    def write(script):
        path = tmp_path / "site hook"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return f"LOWCPU_ENFORCE = all\nLOWCPU_CHAIN_PREPARE_JOB = {path}"

    return write


@pytest.mark.parametrize(
    ("extra", "config", "printed"),
    [
        (b"", "", DEFAULTS),
        (b"lowcputimeout = 0\n", "LOWCPU_ENFORCE = all", b"LowCPULimit = 1\n"),
        (b"LowCPULimit = 5\nLowCPUTimeout = undefined\n", "", b"LowCPUTimeout = 1800\n"),
        (b"RequestGPUs = 1\n", "LOWCPU_ENFORCE = all", b""),
        (b'Cmd = "/a/glidein_startup.sh"\n', "LOWCPU_ENFORCE = all", b""),
        (b"", "LOWCPU_ENFORCE = all\nLOWCPU_DEFAULT_LIMIT = junk", b""),
        (b"", BROKEN, b""),
    ],
)
def test_prepare_prints_what_the_job_lacks_and_says_nothing(hook, extra, config, printed):
    done = hook("prepare-job", JOB + extra, config)
    assert (done.returncode, done.stdout) == (0, printed)


def test_prepare_tells_a_job_that_did_not_ask(hook):
    assert hook("prepare-job", JOB, "LOWCPU_ENFORCE = all").stdout == DEFAULTS + (
        b'HookStatusMessage = "This job will be held if it uses under 1% of a core for 30m '
        b'(site default). To change that, set +LowCPUTimeout in the submit file; 0 opts out."\n'
    )


def test_both_hooks_give_a_gpu_job_the_gpu_defaults_alone(hook):
    job, config = (
        JOB + b"RequestGPUs = 1\n",
        "LOWCPU_DEFAULT_GPU_TIMEOUT = 2h\nLOWCPU_ENFORCE = all",
    )
    defaults = b"LowGPUTimeout = 7200\nLowGPULimit = 1\n"
    assert hook("prepare-job", job, config).stdout == defaults + (
        b'HookStatusMessage = "This job will be held if its GPUs are under 1% busy for 2h '
        b'(site default). To change that, set +LowGPUTimeout in the submit file; 0 opts out."\n'
    )
    named = b'LowCPUDefaulted = "LowGPUTimeout,LowGPULimit"\n'
    assert hook("translate-job", ROUTE + job, config).stdout == job + defaults + named


def test_prepare_reports_an_unusable_value_as_text(hook):
    lines = hook("prepare-job", JOB + b'LowCPUTimeout = "2\\" \x1b\xff"\n').stdout.splitlines()
    assert lines[0] == b"LowCPULimit = 1"
    assert lines[1].startswith(b"HookStatusMessage = \"LowCPUTimeout = '2")
    assert lines[1].isascii()
    assert (lines[1].count(b'"'), len(lines)) == (2, 2)


@pytest.mark.parametrize("junk", [b"", b"\xff\0\n==\n"])
def test_prepare_survives_junk(hook, junk):
    done = hook("prepare-job", junk)
    assert (done.returncode, done.stdout) == (0, b"")


def test_prepare_survives_an_expression_that_never_ends(hook):
    """Newer bindings give up on it themselves; with older ones the hook must."""
    done = hook("prepare-job", JOB + ENDLESS + b"LowCPULimit = A0\n")
    assert done.returncode == 0
    assert done.stdout == b"" or b"will not be held" in done.stdout


def test_a_chained_hook_gets_the_job_and_has_the_last_word(hook, site_hook):
    config = site_hook('cat; echo "Arguments = \\"$*\\""')
    printed = hook("prepare-job", JOB, config, arguments=["a", "b"]).stdout
    assert printed.startswith(DEFAULTS)
    assert printed.endswith(JOB + b'Arguments = "a b"\n')


@pytest.mark.parametrize(
    ("script", "status", "printed"),
    [
        ("echo A = 1; exit 7", 7, b"A = 1\n"),
        ("echo HookStatusCode = 301", 0, b"HookStatusCode = 301\n"),
        ("kill -TERM $$", -signal.SIGTERM, b""),
    ],
)
def test_a_chained_hooks_failure_is_its_own(hook, site_hook, script, status, printed):
    done = hook("chain-prepare-job", JOB, site_hook(script))
    assert (done.returncode, done.stdout) == (status, printed)


def test_a_job_does_not_run_without_the_hook_that_the_site_chained(hook):
    printed = hook("chain-prepare-job", JOB, "LOWCPU_CHAIN_PREPARE_JOB = /no/hook").stdout
    assert printed.startswith(REQUEUE)
    assert b"/no/hook: No such file" in printed


def test_translate_adds_the_defaults_and_changes_no_byte(hook):
    job = JOB + b'A = "C:\\"\nB = "\xff\r------\\"x"\nEnvironment = "%s"\n' % (b"x" * 1_000_000)
    done = hook("translate-job", ROUTE + job)
    assert done.stdout == job + DEFAULTS + b'LowCPUDefaulted = "LowCPUTimeout,LowCPULimit"\n'


@pytest.mark.parametrize(
    ("extra", "added"),
    [
        (b"LOWCPUTIMEOUT = 0\n", b'LowCPULimit = 1\nLowCPUDefaulted = "LowCPULimit"\n'),
        (b"LowCPUTimeout = 60\nLowCPULimit = 5\n", b""),
        (b"InteractiveJob = true\n", b""),
    ],
)
def test_translate_leaves_alone_what_it_must(hook, extra, added):
    assert hook("translate-job", ROUTE + JOB + extra).stdout == JOB + extra + added


def test_translate_passes_the_job_through_a_broken_config(hook):
    done = hook("translate-job", ROUTE + JOB, BROKEN)
    assert (done.returncode, done.stdout) == (0, JOB)


def test_the_hooks_survive_a_missing_library(hook, tmp_path):
    shutil.copytree(CHECKOUT / "hooks", tmp_path / "hooks")
    (tmp_path / "htcondor_lowcpu.py").write_text("raise ImportError")
    prepared = hook("prepare-job", JOB, home=tmp_path)
    translated = hook("translate-job", ROUTE + JOB, home=tmp_path)
    assert (prepared.returncode, prepared.stdout) == (0, b"")
    assert (translated.returncode, translated.stdout) == (0, JOB)


def test_the_sites_hook_runs_when_no_file_can_be_written(hook, site_hook):
    full = ["prlimit", "--fsize=0"]
    done = hook("chain-prepare-job", JOB, site_hook("cat"), under=full)
    assert (done.returncode, done.stdout) == (0, JOB)


@pytest.mark.parametrize(
    "module",
    [
        "__init__",
        "condor/ads",
        "condor/isolation",
        "condor/rules",
        "text",
        "hooks/advice",
        "hooks/prepare",
    ],
)
def test_no_broken_module_fails_a_job_or_skips_the_sites_hook(hook, site_hook, tmp_path, module):
    for directory in ("hooks", "htcondor_lowcpu"):
        shutil.copytree(CHECKOUT / directory, tmp_path / directory)
    (tmp_path / f"htcondor_lowcpu/{module}.py").write_text("raise AttributeError")
    config, tool = site_hook("cat"), tmp_path / "condor_config_val"
    for answer, printed in [(f"echo {tmp_path}/site hook", JOB), ("exit 1", REQUEUE)]:
        tool.write_text(f"#!/bin/sh\n{answer}\n")
        tool.chmod(0o755)
        done = hook("chain-prepare-job", JOB, config, home=tmp_path)
        assert (done.returncode, done.stdout[: len(printed)]) == (0, printed)


def test_a_python_that_lacks_a_function_holds_no_job(hook, site_hook, tmp_path):
    for directory in ("hooks", "htcondor_lowcpu"):
        shutil.copytree(CHECKOUT / directory, tmp_path / directory)
    (tmp_path / "htcondor_lowcpu/__init__.py").write_text("import os.path; del os.path.realpath")
    done = hook("chain-prepare-job", JOB, site_hook("cat"), home=tmp_path)
    assert (done.returncode, done.stdout) == (0, REQUEUE)


@pytest.mark.parametrize(
    "attribute", [b'NordugridQueue = "grid"', b"NordugridQueue = grid", b"harvesterID = 1"]
)
def test_a_pilot_is_known_by_what_its_gateway_adds(hook, attribute):
    """Where the queue's name is left unquoted, its value is undefined."""
    assert hook("prepare-job", JOB + attribute + b"\n", "LOWCPU_ENFORCE = all").stdout == b""
