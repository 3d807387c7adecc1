import subprocess
import sys

import pytest

from .command import HERE


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """A directory with what the programs wait for, and a line of shell that names its ports."""
    directory = tmp_path_factory.mktemp("hangs")
    command = [sys.executable, HERE / "surroundings.py"]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as process:
        yield directory, process.stdout.readline()
        process.kill()
