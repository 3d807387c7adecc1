"""Building packages from a copy of this checkout, and finding the tools that examine them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
PRODUCTS = {"rpm": "*.noarch.rpm", "deb": "*.deb", "wheel": "*.whl"}


def require(tool):
    if not shutil.which(tool):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
    return done.stdout


def copy_sources(target):
    sources = re.search(r"(?m)^SOURCES := (.*)", (CHECKOUT / "Makefile").read_text())[1].split()
    target.mkdir()
    run("cp", "-R", "Makefile", *sources, target, cwd=CHECKOUT)
    return target


def build(kind, dist, sources=CHECKOUT):
    run("make", "-C", sources, kind, f"DIST={dist}")
    (package,) = dist.glob(PRODUCTS[kind])
    return package
