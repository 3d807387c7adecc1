import fcntl
import os

import pytest

from ..pool import pool, roots


@pytest.fixture(scope="session", autouse=True)
def pool_available():
    try:
        roots.require_machine()
        for series in roots.SUITES:
            roots.root_for(series)
    except roots.PoolUnavailable as problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the live tests, as {problem}")


@pytest.fixture(scope="session", autouse=True)
def one_rpm(pool_available, tmp_path_factory):
    """The first worker builds the RPM for all of them."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    rpm = shared / "lowcpu.rpm"
    with open(shared / "lowcpu.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not rpm.exists():
            rpm.write_bytes(pool.built_rpm())
    pool.Pool.rpm = rpm.read_bytes()
