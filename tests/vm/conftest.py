import platform
import shutil

import pytest

from ..pool import roots


@pytest.fixture(scope="session", autouse=True)
def guests_available():
    roots.require_machine()
    assert platform.machine() == "x86_64", "the guests' roots can be built only on x86_64"
    assert shutil.which("qemu-system-x86_64"), "install the package qemu-system-x86"
