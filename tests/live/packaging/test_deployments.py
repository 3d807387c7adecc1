"""What real sites have beside one startd: a second one, a CE, a pilot, and strict security."""

import json
import sys

import pytest

from htcondor_lowcpu.cli.audit import schedd_history

from ...packaging.tools import build, run
from ...pool import records
from ...pool.machine import wait_for
from ...pool.pool import CHECKOUT, HOME, Pool
from ...pool.watch import Watch

SECOND_STARTD = """
START = TARGET.Where =?= "first"
STARTD2 = $(STARTD)
STARTD2_ARGS = -local-name S2
DAEMON_LIST = $(DAEMON_LIST) STARTD2
S2.STARTD_NAME = second
S2.STARTD_LOG = $(LOG)/StartLog2
S2.EXECUTE = /srv/second
S2.START = TARGET.Where =?= "second"
"""
SITE_FILE = """
LOWCPU_SUBMIT_DEFAULTS = true
LOWCPU_DEFAULT_TIMEOUT = 777
LOWCPU_EXEMPT = $(LOWCPU_EXEMPT) || Spared =?= true
"""
# As HTCondor-CE's: nothing of /etc/condor is read. It routes to the batch system's schedd.
CE = """
LOCAL_CONFIG_DIR = /etc/condor-ce/config.d
CONDOR_HOST = 127.0.0.1
NETWORK_INTERFACE = 127.0.0.1
UID_DOMAIN = ep.test
LOG = /srv/ce
SPOOL = /srv/ce
LOCK = /srv/ce
RUN = /srv/ce
LIBEXEC = /usr/libexec/condor
use SECURITY: recommended_v9_0
DAEMON_LIST = MASTER SCHEDD JOB_ROUTER
SHARED_PORT_PORT = 9619
SCHEDD_NAME = ce
JOB_ROUTER_SCHEDD2_NAME = ep.test
JOB_ROUTER_SCHEDD2_POOL = 127.0.0.1:9618
JOB_ROUTER_SCHEDD2_SPOOL = /var/spool/condor
JOB_ROUTER_POLLING_PERIOD = 1
JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES = false
JOB_ROUTER_ROUTE_NAMES = Local
JOB_ROUTER_ROUTE_Local @=end
    UNIVERSE vanilla
    REQUIREMENTS true
@end
"""
PILOT = "/home/bob/glide"
# As a glidein's: a tarball of daemons, and a token as its only credential.
PILOT_CONFIG = f"""
RELEASE_DIR = {PILOT}
LIBEXEC = $(SBIN)
LOG = {PILOT}/log
LOCK = $(LOG)
EXECUTE = {PILOT}/execute
PROCD_ADDRESS = $(LOG)/procd_address
DAEMON_LIST = MASTER STARTD
COLLECTOR_HOST = 127.0.0.1:9618
CCB_ADDRESS = $(COLLECTOR_HOST)
NETWORK_INTERFACE = 127.0.0.1
NETWORK_HOSTNAME = ep2.test
FILESYSTEM_DOMAIN = ep2.test
SHARED_PORT_PORT = 0
RUNBENCHMARKS = false
NUM_CPUS = 4
STARTD_DETECT_GPUS =
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS
SEC_TOKEN_DIRECTORY = {PILOT}/tokens
SEC_USE_FAMILY_SESSION = false
ALLOW_READ = condor@*
START = TARGET.Where =?= "pilot"
WANT_SUSPEND_VANILLA = False
LOWCPU_SAMPLE_INTERVAL = 2
{records.RECORD_ADS}"""
IN_PILOT = {"CONDOR_CONFIG": f"{PILOT}/config"}


@pytest.fixture(scope="module")
def pool():
    with Pool("23", False, SECOND_STARTD, start=False) as pool:
        pool.run("install -d -o condor /srv/second /srv/ce")
        pool.write("/etc/condor/config.d/50-lowcpu.conf", SITE_FILE)
        pool.start()
        yield pool


def check(pool, *arguments, user="root", env=None):
    """The findings about the monitor that are not fine."""
    done = pool.run(["condor_lowcpu", "check", "--json", *arguments], user, check=False, env=env)
    found = [f for f in json.loads(done.stdout)["findings"] if f["level"] != "ok"]
    return "\n".join(f"{f['level']}: {f['message']}" for f in found if f["subject"] != "cgroups")


def start_pilot(pool, wheels):
    """With what docs/pilots.md says to bring."""
    python = pool.run(["python3", "-c", "import sys; print(*sys.version_info[:2], sep='.')"])
    ours = build("wheel", wheels)
    options = ["--only-binary=:all:", f"--python-version={python.stdout.strip()}"]
    run(sys.executable, "-m", "pip", "download", "--dest", wheels, *options, "pip", ours)
    pool.run(f"mkdir -p {PILOT} && cd {PILOT} && mkdir log execute sbin tokens", "bob")
    pool.copy(wheels, f"{PILOT}/lowcpu")
    pool.write(f"{PILOT}/config", PILOT_CONFIG)
    pool.copy(CHECKOUT / "examples/pilot.sh", f"{PILOT}/pilot.sh")
    pool.run(
        f"cd {PILOT} && cp /usr/sbin/condor_master /usr/sbin/condor_start[de]* sbin && "
        "cp /usr/sbin/condor_procd /usr/libexec/condor/condor_shared_port sbin && "
        "cp /usr/bin/condor_status /usr/bin/condor_config_val lowcpu && "
        "condor_token_create -identity condor@ep.test > tokens/pool && chmod 600 tokens/pool && "
        "chown -R bob ."
    )
    pool.run(f"cd {PILOT} && sh pilot.sh lowcpu && sbin/condor_master", "bob", env=IN_PILOT)


@pytest.fixture(scope="module")
def watch(pool, tmp_path_factory):
    start_pilot(pool, tmp_path_factory.mktemp("wheels"))
    watch = Watch(pool)
    # The first slot of each startd has the same name, and the opposite kind of job.
    watch.submit("first_works", "work:5:9999", Where='"first"')
    for place in ("second", "pilot"):
        watch.submit(f"{place}_hangs", "NOTE hang", Where=f'"{place}"')
        watch.submit(f"{place}_works", "work:5:9999", Where=f'"{place}"')
    watch.until_held("second_hangs", "pilot_hangs")
    return watch


@pytest.mark.parametrize(("place", "host"), [("second", "second@ep.test"), ("pilot", "ep2.test")])
def test_each_startd_has_its_own_jobs_judged(watch, place, host):
    watch.assert_held_in_time(f"{place}_hangs")
    watch.assert_undisturbed("first_works")
    working = watch.ads[f"{place}_works"]
    assert (working.get("NumHolds"), working["RemoteHost"].partition("@")[2]) == (None, host)


def test_a_pilot_takes_stacks_without_any_root(watch):
    (stacks,) = set(watch.values("pilot_hangs", "LowCPUStacks"))
    assert stacks.startswith("payload (process ") and "|  Py_BytesMain in python" in stacks


@pytest.mark.parametrize("place", ["first", "second", "pilot"])
def test_each_startd_has_a_table_of_its_own(watch, place):
    job = watch.ids[f"{place}_works"]
    find = ["condor_status", "-const", f'JobId == "{job}"', "-af", "MyAddress"]
    address = wait_for("the collector", lambda: watch.pool.run(find).stdout.strip())
    watch.until_state(f"{place}_works", "Working")
    ask = ["condor_status", "-direct", address, *find[1:4], "LowCPUSampleTime", "LowCPUReason"]
    time, _, reason = watch.pool.run(ask).stdout.strip().partition(" ")

    def printed():
        return [ad for ad in watch.seen[f"{place}_works"] if ad["time"] == int(time)]

    assert reason in [ad["LowCPUReason"] for ad in watch.until("its row", printed)]


def test_check_and_once_need_the_second_startds_address_file(watch):
    pool = watch.pool
    pool.reconfigure("")
    assert "warning: This startd writes no address file" in check(pool, "-local-name", "S2")
    manual = (CHECKOUT / "docs/install.md").read_text().splitlines()
    pool.reconfigure("\n".join(line for line in manual if line.startswith("S2.")))
    wait_for("the address file", pool.path("/var/log/condor/.second_address").exists)
    wait_for("its own log", pool.path("/var/log/condor/LowCPULog.S2").exists)
    assert check(pool, "-local-name", "S2") == ""
    for options, name in (("--local-name S2", "second_works"), ("", "first_works")):
        ads = pool.run(f"{HOME}/cron/monitor --once {options}", "condor").stdout
        assert f'LowCPURun = "{watch.ids[name]}@' in ads


def test_a_pilot_without_the_tools_says_so(watch):
    pool, log = watch.pool, f"{PILOT}/log/LowCPULog"
    pid = pool.read(log).rpartition("started, pid ")[2].split()[0]
    pool.run(f"rm {PILOT}/lowcpu/condor_* {log} && kill {pid}")
    said = "no job will be held until the configuration can be read: cannot run condor_config_val"
    wait_for("the log line", lambda: pool.path(log).exists() and said in pool.read(log))


def timeout_at_submit(pool, **attributes):
    return pool.job(pool.submit(hold="true", **attributes)).get("LowCPUTimeout")


def test_a_ce_adds_the_sites_defaults(pool):
    pool.reconfigure("LOWCPU_SUBMIT_DEFAULTS = false")
    wait_for("the batch schedd to add nothing itself", lambda: timeout_at_submit(pool) is None)
    ce = {"CONDOR_CONFIG": "/etc/condor-ce/condor_config"}
    pool.write(ce["CONDOR_CONFIG"], CE)
    example = (CHECKOUT / "examples/htcondor-ce.conf").read_text()
    pool.write("/etc/condor-ce/config.d/zz-lowcpu.conf", example)
    pool.run("condor_master", env=ce)
    wait_for("the CE", lambda: pool.run("condor_q", env=ce, check=False).returncode == 0)
    job = 'executable = /bin/true\nMY.Where = "first"\nqueue\nMY.Spared = true\nqueue\n'
    pool.run("condor_submit -", "alice", input=job, env=ce)

    def routed():
        query = "-const 'RoutedFromJobId =!= undefined' -af RoutedFromJobId LowCPUTimeout"
        lines = set(pool.run(f"condor_q -all {query}; condor_history {query}").stdout.splitlines())
        return len(lines) == 2 and lines

    assert wait_for("the routed jobs", routed) == {"1.0 777", "1.1 undefined"}
    assert check(pool, env=ce) == ""


def test_the_schedd_takes_a_job_of_arc_for_a_pilot(pool):
    pool.reconfigure("")
    wait_for("the reconfig", lambda: timeout_at_submit(pool) == 777)
    for queue in ('"grid"', "grid"):
        assert timeout_at_submit(pool, NordugridQueue=queue) is None


def test_the_audit_knows_the_schedds_history_limit(pool):
    limit = pool.run("condor_config_val HISTORY_HELPER_MAX_HISTORY").stdout
    assert int(limit) == schedd_history._USUAL_CAP


def test_check_asks_the_startd_as_the_monitor(pool):
    pool.reconfigure("")
    assert check(pool) == ""
    assert "warning: Whether the startd answers" in check(pool, user="alice")

    # HTCondor's tools skip such a file without a word.
    pool.run("chmod 600 /etc/condor/config.d/50-lowcpu.conf")
    assert "error: The monitor's user reads other LOWCPU_* settings" in check(pool)
    pool.run("chmod 644 /etc/condor/config.d/50-lowcpu.conf")

    # Only root can sign itself a token.
    tokens = "STARTD.SEC_READ_AUTHENTICATION_METHODS = IDTOKENS"
    pool.reconfigure(f"STARTD.SEC_READ_AUTHENTICATION = REQUIRED\n{tokens}")
    refused = "error: The startd does not answer the monitor's user, so no job can be judged"
    # A daemon keeps its old policy for READ until it gets a command of another level.
    ping = 'condor_ping -addr "$(head -1 /var/log/condor/.startd_address)" WRITE'
    wait_for("check to be refused", lambda: pool.run(ping) and refused in check(pool))
    assert refused in check(pool, user="condor")
    assert pool.slots("Name")
    pool.reconfigure("")
    wait_for("check to be let in again", lambda: pool.run(ping) and refused not in check(pool))
