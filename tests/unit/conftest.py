import os
import tempfile

import pytest

from ..pool import roots
from .fake_node import FakeNode


@pytest.fixture
def node(tmp_path):
    node = FakeNode(tmp_path)
    yield node
    node.close()


@pytest.fixture
def cgroup():
    """A real one of version 2."""
    if os.geteuid() != 0 or not roots.cgroup2_mount():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this needs root and cgroup v2")
    with tempfile.TemporaryDirectory(prefix="lowcpu-test-") as name:
        directory = roots.cgroup2_mount() / os.path.basename(name)
        directory.mkdir()
        yield directory
        directory.rmdir()
