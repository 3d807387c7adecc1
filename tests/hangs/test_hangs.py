"""`try` names the right wait of real programs that hang."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from . import kinds
from .command import HERE, TRY

KINDS = {**kinds.SHELL, **kinds.PYTHON, **kinds.COMPILED}


def build(name, directory):
    command = {
        "c": ["cc", "-pthread", "-o", "hangs", HERE / "hangs.c"],
        "java": ["javac", "-d", ".", HERE / "Hangs.java"],
    }.get(name.partition("_")[0])
    if command and not shutil.which(command[0]):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{command[0]} is not installed")
    if command and not (directory / {"cc": "hangs", "javac": "Hangs.class"}[command[0]]).exists():
        subprocess.run(command, cwd=directory, check=True)


@pytest.mark.parametrize("name", KINDS)
def test_the_wait_is_named(place, name):
    (directory, ports), (line, cause, words) = place, KINDS[name]
    build(name, directory)
    script = directory / "job.sh"
    script.write_text(f"#!/bin/sh\n{ports}PYTHON={sys.executable}\n{line}\n")
    script.chmod(0o755)
    options = ["--timeout", "2.5", "--limit", "2", "--io-limit", "false"]
    done = subprocess.run(
        [*TRY, *options, script], cwd=directory, capture_output=True, text=True, timeout=100
    )
    found = json.loads(done.stdout)["diagnosis"]
    assert re.match(rf"\d+ process(es)?, {words}", found["text"]), found
    assert found["cause"] == cause
    assert found["text"] in done.stderr
