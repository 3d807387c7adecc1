"""Upgrading from the last release's RPM and deb, under running jobs."""

import json
import re

import pytest

from ...packaging.tools import build
from ...pool.machine import wait_for
from ...pool.pool import HISTORY, HOME, LOG, TRANSFERRED, Pool
from ...pool.watch import Watch
from ...released.commit import sources
from .packages import NEXT_VERSION, SITE_FILE, append, install, monitors, next_release

STORE = "/var/spool/condor/lowcpu_output"
CORPORATE = "bob@corp.example"


def keep_a_copy(watch, name, user):
    talks = watch.pool.script("talks", "echo the last line; exec sleep 9999")
    job = {"executable": talks, "output": "out", "LowCPUTimeout": 75, **TRANSFERRED}
    watch.submit(name, user=user, **job)


def can_read(watch, name, user):
    read = f"cat {STORE}/{watch.ids[name]}-*/stdout"
    return watch.pool.run(read, user, check=False).stdout == "the last line\n"


def commands(pool, program):
    lines = pool.run("ps -eww -o args=").stdout.splitlines()
    return [line.partition(program)[2].strip() for line in lines if f"-I {program}" in line]


@pytest.mark.parametrize("kind", ["25-rpm", "25-deb", "23-rpm", "23-deb"])
def test_jobs_settings_copies_and_history_outlast_an_upgrade_from_the_release(kind, tmp_path):
    series, form = kind.split("-")
    old, new = build(form, tmp_path / "first", sources(tmp_path)), next_release(form, tmp_path)
    with Pool(series, False, install=False, start=False) as pool:
        install(pool, old)
        append(pool.path(SITE_FILE), "LOWCPU_DEFAULT_LIMIT = 7\n")
        site_file = pool.read(SITE_FILE)
        pool.start()
        watch, owners = Watch(pool), {"kept": "alice"}
        if series == "25":  # 23.9 runs no job of such an account.
            pool.run(["useradd", "--badname", "--create-home", CORPORATE])
            owners["corporate"] = CORPORATE
        for name, user in owners.items():
            keep_a_copy(watch, name, user)
        watch.until_held(*owners)
        assert series != "25" or can_read(watch, "corporate", "bob")
        watch.submit("worker", "work:5:3600")
        watch.submit("idler", "hang", {})
        for name in ("before", "after"):
            watch.submit(f"hangs {name} the reconfig", f"work:5:{name} hang")
        watch.until_running(*watch.ids)
        wait_for("the held runs' records", lambda: len(pool.history()) == len(owners))
        history, helper = pool.read(HISTORY), pool.instances(f"{HOME}/cron/inspector")

        # The startd goes on with the release's policy until the reconfig.
        install(pool, new)
        watch.note("before")
        wait_for("the new monitor", lambda: f"monitor {NEXT_VERSION} started" in pool.read(LOG))
        watch.until_held("hangs before the reconfig")
        wait_for(
            "a new helper", lambda: pool.instances(f"{HOME}/cron/inspector") not in ([], helper)
        )
        pool.reread_config()
        watch.note("after")
        watch.until_held("hangs after the reconfig")
        wait_for("one keeper", lambda: commands(pool, f"{HOME}/cron/keep") == ["--master"])

        for name in ("hangs before the reconfig", "hangs after the reconfig"):
            assert watch.reason(name).count("Job used ") == 1
        for name in ("worker", "idler"):
            watch.assert_undisturbed(name)
        assert watch.states("worker")[-1] == "Working"
        assert watch.values("idler", "LowCPURuleLimit")[-1] == 7
        assert monitors(pool) == [str(pool.monitor_pid())]
        passing = "the helper failed: it is not running|kept output: .* waiting for the keeper"
        assert not re.findall(f"PROBLEM: (?!{passing}).*", pool.read(LOG))
        assert "sleeps on a timer" in watch.reason("hangs after the reconfig")
        assert pool.read(SITE_FILE) == site_file
        pool.run("condor_lowcpu check")

        for name, user in owners.items():
            wait_for(f"{user} to be let in", lambda n=name, u=user: can_read(watch, n, u))
            assert not can_read(watch, name, "bob")
            kept = pool.lowcpu("explain", watch.ids[name], user=user)["kept_output"]
            assert kept["last_lines"][0]["lines"] == ["the last line"]

        held = len(owners) + 2
        wait_for("the records", lambda: sum(record["held"] for record in pool.history()) == held)
        assert pool.read(HISTORY).startswith(history)
        report = pool.run(f"condor_lowcpu report --json {HISTORY}")
        totals = json.loads(report.stdout)
        assert (totals["runs"], totals["held_runs"], report.stderr) == (held + 2, held, "")
        (allowed,) = pool.lowcpu("allow", watch.ids["kept"], "--timeout", "6h")["jobs"]
        assert allowed["outcome"] == "released"
