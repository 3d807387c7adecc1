"""Jobs whose work shows only in a mapping, in a handed file, or in another user's service."""

from pathlib import Path

import pytest

from ...pool import io_jobs, local_work
from ...pool.machine import wait_for
from ...pool.pool import LOG, Pool
from ...pool.watch import TIMEOUT, Watch

PROGRAM, SECONDS = "python3 /opt/local_work.py", 2.5 * TIMEOUT
SPARED = {
    **{name: cause for name, (cause, _) in local_work.WORKING.items()},
    "to_a_job": "local-service",
}


@pytest.fixture(scope="module", params=["25-cgroups", "23-plain"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, "LOWCPU_OUTAGE_GRACE = 0") as pool:
        pool.write("/opt/local_work.py", Path(local_work.__file__).read_bytes())
        pool.run("mkdir -m 777 /tmp/busy /tmp/idle /tmp/job")
        watch = Watch(pool)
        for place in ("busy", "idle"):
            pool.spawn(f"{PROGRAM} serve /tmp/{place}", "bob")
        io_jobs.submit(watch, "server", f"exec {PROGRAM} serve /tmp/job", rule={})
        for place in ("busy", "idle", "job"):
            wait_for("a service", pool.path(f"/tmp/{place}/port").exists)
        for name in local_work.WORKING:
            io_jobs.submit(watch, name, f"{PROGRAM} {name} /tmp/busy {SECONDS}\nNOTE")
        io_jobs.submit(watch, "to_a_job", f"{PROGRAM} unix /tmp/job {SECONDS}\nNOTE")
        for name in local_work.HUNG:
            io_jobs.submit(watch, name, f"exec {PROGRAM} {name} /tmp/busy 600")
        io_jobs.submit(watch, "idle_service", f"exec {PROGRAM} idle_service /tmp/idle 600")
        watch.until_held(*watch.ids.keys() - {"server"})
        yield watch


@pytest.mark.parametrize("name", SPARED)
def test_a_job_is_spared_until_its_work_ends(watch, name):
    """A busy service counts until the next search finds that the job no longer waits for it."""
    watch.assert_spared_as(name, "Excused", early=TIMEOUT / 2, late=2)
    assert SPARED[name] in watch.values(name, "LowCPUCause", "Excused")


def test_the_reason_names_the_busy_service(watch):
    reasons = watch.values("tcp", "LowCPUReason", "Excused")
    assert "Job is quiet but excused: it waits for python3, which is busy on this node." in reasons


def test_a_job_whose_service_is_idle_is_held_and_told_so(watch):
    assert "; python3, at the other end, is idle" in watch.reason("idle_service")


@pytest.mark.parametrize("name", local_work.HUNG)
def test_an_open_connection_or_a_synced_log_shelters_nothing(watch, name):
    assert "sleeps on a timer" in watch.reason(name)
    assert "local-service" not in watch.values(name, "LowCPUCause")


def test_the_helper_has_no_problem(watch):
    assert "PROBLEM" not in watch.pool.read(LOG)
