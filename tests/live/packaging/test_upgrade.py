"""Upgrading from the last release's RPM and deb, under running jobs."""

import json
import re

import pytest

from ...packaging.tools import build
from ...pool.machine import wait_for
from ...pool.pool import HISTORY, LOG, Pool
from ...pool.watch import Watch
from ...released.commit import sources
from .packages import NEXT_VERSION, SITE_FILE, append, install, monitors, next_release


@pytest.mark.parametrize("kind", ["25-rpm", "23-deb"])
def test_jobs_settings_and_history_outlast_an_upgrade_from_the_release(kind, tmp_path):
    series, form = kind.split("-")
    old, new = build(form, tmp_path / "first", sources(tmp_path)), next_release(form, tmp_path)
    with Pool(series, install=False, start=False) as pool:
        install(pool, old)
        append(pool.path(SITE_FILE), "LOWCPU_DEFAULT_LIMIT = 7\n")
        site_file = pool.read(SITE_FILE)
        pool.start()
        watch = Watch(pool)
        watch.submit("worker", "work:12:3600")
        watch.submit("idler", "hang", {})
        watch.submit("hung before", "hang")
        for name in ("hangs before the reconfig", "hangs after it"):
            watch.submit(name, f"work-until:12:{name.split()[1]} hang")
        watch.until_held("hung before")
        wait_for("the held run's record", pool.history)
        assert not watch.values("hung before", "LowCPUVersion")  # The release has none.
        history = pool.read(HISTORY)

        # The startd goes on with the release's policy until the reconfig.
        install(pool, new)
        watch.note("before")
        wait_for("the new monitor", lambda: f"monitor {NEXT_VERSION} started" in pool.read(LOG))
        watch.until_held("hangs before the reconfig")
        pool.reread_config()
        watch.note("after")
        watch.until_held("hangs after it")

        for name in ("hung before", "hangs before the reconfig", "hangs after it"):
            watch.assert_held_for_a_stall(name)
            assert watch.ads[name]["HoldReason"].count("Job used ") == 1
        for name in ("worker", "idler"):
            watch.assert_undisturbed(name)
        assert watch.states("worker")[-1] == "Working"
        assert watch.values("idler", "LowCPURuleLimit")[-1] == 7
        assert monitors(pool) == [str(pool.monitor_pid())]
        # Only the reconfig starts the helper.
        assert not re.search("PROBLEM: (?!the helper failed: it is not running)", pool.read(LOG))
        assert "sleeps on a timer" in watch.ads["hangs after it"]["HoldReason"]
        assert pool.path(HISTORY).stat().st_mode & 0o777 == 0o600
        assert pool.read(SITE_FILE) == site_file
        pool.run("condor_lowcpu check")

        wait_for("the records", lambda: sum(record["held"] for record in pool.history()) == 3)
        assert pool.read(HISTORY).startswith(history)
        report = pool.run(f"condor_lowcpu report --json {HISTORY}")
        totals = json.loads(report.stdout)
        assert (totals["runs"], totals["held_runs"], report.stderr) == (5, 3, "")
