"""The keeper as one of the master's daemons, from an install to a shutdown."""

import re
from types import SimpleNamespace

import pytest

from ...pool.machine import wait_for
from ...pool.pool import HOME, LOG, Pool
from ...pool.watch import Watch

KEEPER = f"{HOME}/cron/keep"
MASTER_LOG = "/var/log/condor/MasterLog"
# Only root can sign itself a token.
TOKENS_ONLY = """
COLLECTOR.SEC_READ_AUTHENTICATION = REQUIRED
COLLECTOR.SEC_READ_AUTHENTICATION_METHODS = IDTOKENS
"""
# A keeper works only beside a schedd.
SECOND_MASTER = (
    f"cp /bin/sleep /tmp/condor_schedd; /tmp/condor_schedd 30 & {KEEPER} --master ''; wait"
)


@pytest.fixture(scope="module", params=["25", "23"])
def kind(request):
    return request.param


def keepers(pool, user="condor"):
    """The ids of each, and of its parent."""
    rows = pool.run(f"ps -ww -U {user} -o pid=,ppid=,args=", check=False).stdout.splitlines()
    return [tuple(row.split()[:2]) for row in rows if f"{KEEPER} --master" in row]


def queries(pool):
    return len(re.findall("Query info.*LowCPUHoldTime", pool.read("/var/log/condor/CollectorLog")))


def output_findings(pool):
    return [f for f in pool.lowcpu("check", user="root")["findings"] if f["subject"] == "output"]


@pytest.fixture(scope="module")
def scene(kind):
    with Pool(kind, False, "MASTER_BACKOFF_CONSTANT = 1", install=False) as pool:
        watch = Watch(pool)
        scene = SimpleNamespace(pool=pool, master=pool.daemon_pid("master"))
        scene.schedds = [pool.daemon_pid("schedd")]
        pool.install()
        pool.reread_config()
        scene.checked = output_findings(pool)
        scene.first = keepers(pool)
        scene.schedds.append(pool.daemon_pid("schedd"))
        watch.during(12)
        scene.queries_without_a_job = queries(pool)
        watch.submit("job", "hang", {})
        wait_for("a query", lambda: queries(pool))

        ((stopped, _),) = scene.first
        pool.killed.append(stopped)
        pool.run(["kill", "-STOP", stopped])
        pool.spawn(["timeout", "30", pool.script("master", SECOND_MASTER)], "condor")
        wait_for("a second keeper to give way", lambda: "another keeper has" in pool.read(LOG))
        ids = pool.run("echo $(id -u bob).$(id -g bob)").stdout.strip()
        daemons = "DAEMON_LIST = MASTER SCHEDD LOWCPU_KEEPER"
        other = pool.add_node("ids", f"CONDOR_IDS = {ids}\n{daemons}", owner="bob")
        wait_for("its store", pool.path("/srv/ids/spool/lowcpu_output").exists)
        scene.with_ids = keepers(pool, "bob")
        pool.run("condor_off -fast -master", env=other, check=False)
        scene.next = wait_for(
            "a new keeper",
            lambda: [k for k in keepers(pool) if k[1] == scene.master and k[0] != stopped],
            pause=2,
        )

        pool.run("condor_restart -fast -schedd")
        watch.until("a reconnect", lambda: watch.events("job", "JobReconnectedEvent"))
        pool.run("condor_rm -all")
        pool.write("/etc/condor/config.d/70-change.conf", TOKENS_ONLY)
        collector = pool.daemon_pid("collector")
        pool.run("condor_restart -fast -collector")
        wait_for(
            "a new collector",
            lambda: pool.daemon_pid("collector", check=False) not in ("", collector),
        )
        wait_for("it to answer root", lambda: not pool.run("condor_status", check=False).returncode)
        scene.refused = output_findings(pool)

        pool.run("condor_off -peaceful -master")
        wait_for("the shutdown", lambda: not pool.path(f"/proc/{scene.master}").exists())
        yield scene


def test_a_reconfig_starts_it_as_user_condor_and_the_schedd_runs_on(scene):
    assert [parent for _, parent in scene.first] == [scene.master]
    assert scene.schedds[0] == scene.schedds[1]
    assert [finding["level"] for finding in scene.checked] == ["ok"]


def test_where_condor_ids_is_set_it_takes_those(scene):
    assert len(scene.with_ids) == 1


def test_it_asks_no_collector_while_no_job_runs(scene):
    assert scene.queries_without_a_job == 0


def test_one_that_is_stopped_is_replaced(scene):
    assert len(scene.next) == 1
    assert f"LOWCPU_KEEPER (pid {scene.first[0][0]}) died due to signal 9" in scene.pool.read(
        MASTER_LOG
    )


def test_the_schedd_ends_cleanly_at_a_fast_and_at_a_peaceful_shutdown(scene):
    endings = re.findall(r"The SCHEDD \(pid \d+\) (.*)", scene.pool.read(MASTER_LOG))
    assert endings == ["exited with status 0"] * 2


def test_check_asks_the_collector_as_the_keepers_user(scene):
    (finding,) = scene.refused
    assert finding["level"] == "warning" and "cannot ask the collector" in finding["message"]
