"""pip installs, and what `condor_lowcpu config` says of them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from htcondor_lowcpu.condor.wiring import EXECUTABLES

from .tools import CHECKOUT, copy_sources, require, run

JOB = 'Cmd = "/bin/x"\nJobUniverse = 5\n'
DEFAULTS = "LowCPUTimeout = 1800\nLowCPULimit = 1\n"


def test_an_install_from_a_git_url_works_without_the_repository(tmp_path):
    require("git")
    sources, venv = copy_sources(tmp_path / "sources"), tmp_path / "venv"
    git = ("git", "-C", sources, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *arguments)
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", f"git+{sources.as_uri()}")
    shutil.rmtree(sources)

    command = tmp_path / "linked"  # As pipx leaves it.
    command.symlink_to(venv / "bin/condor_lowcpu")
    config, answer = run(command, "config"), json.loads(run(command, "config", "--json"))
    assert answer["config"] == config
    for macro, path in answer["executables"].items():
        assert Path(path).parent == venv / "bin"
        assert f"\n{macro} = {path}\n" in config

    def output(macro, *arguments, given="", site=""):
        (tmp_path / "config").write_text(site + config)
        environment = {"CONDOR_CONFIG": str(tmp_path / "config"), "PATH": os.defpath}
        return run(answer["executables"][macro], *arguments, input=given, env=environment, cwd="/")

    assert "--once" in output("LOWCPU_MONITOR", "--help")
    assert output("LOWCPU_PREPARE_JOB", given=JOB) == DEFAULTS
    chain = "LOWCPU_CHAIN_PREPARE_JOB = /bin/cat\n"
    assert output("LOWCPU_CHAINING_PREPARE_JOB", given=JOB, site=chain) == DEFAULTS + JOB
    assert output("LOWCPU_TRANSLATE_JOB", given=f"[]\n------\n{JOB}").startswith(JOB + DEFAULTS)


def config_of(home):
    command = [sys.executable, "-I", home / "bin/condor_lowcpu", "config"]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_checkout_names_its_own_executables():
    printed = config_of(CHECKOUT).stdout
    for executable in EXECUTABLES:
        assert f"\n{executable.macro} = {CHECKOUT / executable.path}\n" in printed


@pytest.mark.parametrize(
    ("name", "damage", "advice"),
    [
        ("a", "rm hooks/translate-job", "translate-job is missing"),
        ("a", "chmod o+w hooks", "chmod o-w"),
        ("a", "chmod o+w hooks/prepare-job", "chmod o-w"),
        ("$(HOME)", ":", "install under a path without"),
        ("it's", ":", "install under a path without"),
        ("a\nb", ":", "install under a path without"),
    ],
)
def test_config_that_would_fail_jobs_is_not_printed(tmp_path, name, damage, advice):
    home = copy_sources(tmp_path / name)
    run("sh", "-c", damage, cwd=home)
    done = config_of(home)
    assert (done.returncode, done.stdout) == (2, "")
    assert advice in done.stderr
