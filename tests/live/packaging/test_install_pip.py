"""A pool that an ordinary user runs from a pip install, as a pilot or a personal pool is."""

import sys

import pytest

from ...packaging.tools import build, run
from ...pool import records
from ...pool.machine import wait_for
from ...pool.pool import POOL_CONFIG, Pool
from ...pool.router import EDITING_ROUTER
from ...pool.watch import COMPLETED, Watch

BASE = "/home/alice/pool"
VENV = "/home/alice/my venv"
CONFIG = f"""
include : /etc/condor/condor_config
LOCAL_CONFIG_DIR = {BASE}/config.d
LOG = {BASE}/log
SPOOL = {BASE}/spool
EXECUTE = {BASE}/execute
RUN = $(LOG)
LOCK = $(LOG)
SEC_DEFAULT_AUTHENTICATION = required
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
ALLOW_READ = alice@*
ALLOW_WRITE = alice@*
ALLOW_DAEMON = alice@*
ALLOW_NEGOTIATOR = alice@*
{POOL_CONFIG}
{records.CONFIG}
{EDITING_ROUTER}
LOWCPU_ENFORCE = all
LOWCPU_DEFAULT_TIMEOUT = 12
LOWCPU_DEFAULT_LIMIT = 3
"""


class PersonalPool(Pool):
    def run(self, command, user=None, **options):
        return super().run(command, "alice", env={"CONDOR_CONFIG": f"{BASE}/config"}, **options)

    def slots(self, *attributes):
        return super().slots(*attributes, address_file=f"{BASE}/log/.startd_address")


@pytest.fixture
def wheels(tmp_path):
    """Ours, and a pip for the pool's machine, which has none and cannot fetch one."""
    run(sys.executable, "-m", "pip", "download", "--dest", tmp_path / "pip", "pip")
    (pip,) = (tmp_path / "pip").iterdir()
    return pip, build("wheel", tmp_path)


def test_a_personal_pool_holds_a_hung_job(wheels):
    with PersonalPool("25", install=False, start=False) as pool:
        for wheel in wheels:
            pool.copy(wheel, f"/tmp/{wheel.name}")
        pip, ours = (f"/tmp/{wheel.name}" for wheel in wheels)
        pool.run(["python3", "-m", "venv", "--without-pip", "--system-site-packages", VENV])
        install = [f"{VENV}/bin/python", f"{pip}/pip", "install", "--no-index", ours]
        pool.run(install)
        pool.run(["mkdir", "-p", *(f"{BASE}/{d}" for d in ("config.d", "log", "spool", "execute"))])
        pool.write(f"{BASE}/config", CONFIG)
        pool.path("/var/log/condor").chmod(0o777)  # For the event log.
        pool.run(f"'{VENV}/bin/condor_lowcpu' config > {BASE}/config.d/zz-lowcpu.conf")
        pool.start()

        watch = Watch(pool)
        watch.submit("worker", "work:5:3600")
        watch.submit("hung", "NOTE hang", {}, log="hung.log")
        routed = pool.submit("exit:0", Routed="false")
        assert pool.wait_for_status(routed, COMPLETED)["LowCPULimit"] == 3
        watch.until_held("hung")
        watch.assert_held_for_a_stall("hung")
        watch.assert_undisturbed("worker")
        assert "This job will be held if it uses under 3%" in pool.read("/home/alice/hung.log")
        owners = pool.run(
            "ps -o user= -C condor_master,condor_startd,condor_starter,condor_lowcpu_k"
        ).stdout
        assert set(owners.split()) == {"alice"}

        log = f"{BASE}/log/LowCPULog"
        pool.run([*install, "--no-deps", "--force-reinstall"])
        wait_for("the new monitor", lambda: pool.read(log).count("started, pid") == 2)
