"""Real programs that move data are spared; those that only seem to are held."""

import json

import pytest

from ...pool.io_jobs import AGENT, ENDLESS, HUNG, SECONDS, SHORT_CONNECTIONS, WORKING, serve, submit
from ...pool.pool import Pool
from ...pool.watch import TIMEOUT, Watch

STREAM = "exec curl -so /dev/null localhost:8000/stream/999"
UNTRACED = {"serves_locally", "udp"}
NOT_SAVED = {
    "needs_four_cores": {"LowCPULimit": 400},
    "io_does_not_count": {"LowCPUIOLimit": "false"},
    "under_its_own_limit": {"LowCPUIOLimit": '"1 MB/s"'},
}


@pytest.fixture(scope="module", params=["25-plain", "23-cgroups"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, "LOWCPU_OUTAGE_GRACE = 0") as pool:
        serve(pool)
        watch = Watch(pool)
        for name, script in WORKING.items():
            submit(watch, name, f"{script}\nNOTE")
        for name, script in HUNG.items():
            submit(watch, name, script)
        for name, attributes in NOT_SAVED.items():
            submit(watch, name, STREAM, **attributes)
        watch.until_held(*HUNG, *NOT_SAVED)
        # Without a counter these cannot be told from another job's, and so would shelter others.
        submit(watch, "short_connections", f"{SHORT_CONNECTIONS}\nNOTE")
        submit(watch, "bystander", "NOTE")
        pool.spawn(AGENT)
        for name in UNTRACED:
            submit(watch, name, ENDLESS[name][1])
        watch.until_held(*watch.ids.keys() - UNTRACED)
        yield watch


@pytest.mark.parametrize("name", [*WORKING, "short_connections"])
def test_a_job_is_spared_until_its_io_ends(watch, name):
    watch.assert_spared_as(name, "Excused", early=TIMEOUT / 2, late=2)
    own = "io" if watch.pool.cgroups else "shared-io"
    causes = {"slow_files": {"io", "slow-files"}, "rsync": {"io", own}}.get(name, {own})
    assert causes & set(watch.values(name, "LowCPUCause", "Excused"))


@pytest.mark.parametrize("name", sorted(UNTRACED))
def test_traffic_that_no_open_connection_shows_spares_a_job_with_or_without_a_counter(watch, name):
    watch.assert_undisturbed(name)
    source = "counter" if watch.pool.cgroups else "sockets"
    assert watch.values(name, "LowCPUIOSource", "Excused")[-1] == source


def test_the_rate_is_published_and_recorded(watch):
    assert 50_000 < max(watch.values("download", "RecentIORate", "Excused")[1:]) < 150_000
    (record,) = watch.pool.records_of(watch.ids["download"])
    assert record["io_bytes"] == pytest.approx(100_000 * SECONDS, rel=0.3)


@pytest.mark.parametrize("name", [*HUNG, *NOT_SAVED, "bystander"])
def test_a_job_without_enough_real_traffic_is_held(watch, name):
    watch.assert_held_for_a_stall(name)


@pytest.mark.parametrize(("option", "held"), [("1000", False), ("false", True), ("1MB/s", True)])
def test_try_predicts_the_same(watch, option, held):
    command = f"curl -sm {60 if held else 5} -o /dev/null localhost:8000/stream/99"
    line = (
        f"condor_lowcpu try --json --kill --timeout 2 --limit 20 --io-limit {option} -- {command}"
    )
    assert json.loads(watch.pool.run(line, check=False).stdout)["would_hold"] == held
