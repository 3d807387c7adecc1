"""`try` sees work in a mapping, in a handed file and in a service of the same user."""

import json
import subprocess
import sys
import time

import pytest

from ..pool import local_work
from .command import TRY

PROGRAM = [sys.executable, local_work.__file__]


@pytest.fixture
def tried(tmp_path):
    def trial(job, seconds):
        command = [*TRY, "--timeout", "4", "--limit", "2", "--", *PROGRAM, job, ".", str(seconds)]
        return json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)

    with subprocess.Popen([*PROGRAM, "serve", "."], cwd=tmp_path) as service:
        while service.poll() is None and not (tmp_path / "port").exists():
            time.sleep(0.05)
        yield trial
        service.kill()


@pytest.mark.parametrize("name", local_work.WORKING)
def test_a_working_program_is_excused(tried, name):
    found = tried(name, 9)
    assert not found["would_hold"] and local_work.WORKING[name][0] in found["excused_seconds"]


@pytest.mark.parametrize("name", [*local_work.HUNG, "idle_service"])
def test_a_program_that_only_resembles_one_is_held(tried, name):
    found = tried(name, 40)
    assert found["would_hold"]
    assert ("at the other end, is idle" in found["diagnosis"]["text"]) == (name == "idle_service")
