"""The last release's sources, from this repository's history."""

import os
import subprocess

import pytest

from ..packaging.tools import CHECKOUT, run

RELEASE = "bb7b3de"  # 1.2.0
GIT = ("git", "-c", f"safe.directory={CHECKOUT}", "-C", CHECKOUT)  # Root may not own the clone.


def sources(directory):
    if subprocess.run([*GIT, "cat-file", "-e", RELEASE]).returncode:
        missing = f"commit {RELEASE} is not in this checkout: use a full clone"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)
    run(*GIT, "archive", "--prefix=released/", "-o", directory / "released.tar", RELEASE)
    run("tar", "-xf", "released.tar", cwd=directory)
    return directory / "released"
