"""LOWCPU_ENFORCE, reconfiguration, and what the policy makes of verdicts that it must ignore."""

import time

import pytest

from ...pool.machine import wait_for
from ...pool.pool import LOG, Pool
from ...pool.watch import HELD, RUNNING, Watch

DEFAULTS = "LOWCPU_DEFAULT_TIMEOUT = 12\nLOWCPU_DEFAULT_LIMIT = 3\nPOLLING_INTERVAL = 1\n"


@pytest.fixture(params=["23-plain", "25-cgroups"])
def kind(request):
    return request.param


def test_the_modes_follow_a_reconfig_without_losing_windows(kind):
    with Pool.of_kind(kind, DEFAULTS + "LOWCPU_ENFORCE = none") as pool:
        watch = Watch(pool)
        watch.submit("asked", "hang")
        watch.submit("set_nothing", "hang", {})
        watch.submit("exempt", "hang", {}, GlideinName='"x"')
        for name in watch.ids:
            watch.until_state(name, "Stalled")
        monitor = pool.monitor_pid()

        for bad in ['LOWCPU_ENFORCE = al"l )', "LOWCPU_ENFORCE = all\nLOWCPU_EXEMPT = ) on"]:
            problems = pool.read(LOG).count("PROBLEM")
            pool.reconfigure(bad)
            wait_for("a complaint", lambda n=problems: pool.read(LOG).count("PROBLEM") > n)
            watch.during(4)
        assert "LOWCPU_ENFORCE = al'l ) is not none, requested or all" in pool.read(LOG)
        assert "LOWCPU_EXEMPT = ) on is not a ClassAd expression" in pool.read(LOG)
        assert [watch.status(name) for name in watch.ids] == [RUNNING] * 3

        pool.reconfigure("LOWCPU_ENFORCE = requested")
        watch.until_held("asked")
        watch.during(3)
        watch.assert_undisturbed("set_nothing")

        pool.reconfigure("LOWCPU_ENFORCE = all")
        watch.until_held("set_nothing")
        watch.during(3)
        watch.assert_undisturbed("exempt")
        assert "(site default: 3%)" in watch.ads["set_nothing"]["HoldReason"]
        assert watch.states("set_nothing").count("Stalled") == 1
        assert pool.monitor_pid() == monitor

        pool.run("condor_off -startd")
        wait_for("the monitor to exit", lambda: not pool.path(f"/proc/{monitor}").exists())


def test_the_policy_acts_only_on_a_fresh_verdict_for_this_run(kind):
    """A stand-in for the monitor publishes verdicts that the real one would have withdrawn."""
    with Pool.of_kind(kind, DEFAULTS, start=False) as pool:
        pool.write("/opt/replay", "#!/bin/sh\nexec tail -n +1 -F /tmp/ads\n", 0o755)
        pool.write("/etc/condor/config.d/zzz.conf", "LOWCPU_MONITOR = /opt/replay")
        pool.start()
        watch = Watch(pool)
        cases = ["earlier_job", "earlier_run", "expired", "future", "fresh", "too_late"]
        for name in cases:
            watch.submit(name, "hang")
        watch.until("all to run", lambda: all(watch.seen[name] for name in cases))

        def publish(name, job=None, start_shift=0, time_shift=0):
            slot, now = watch.seen[name][-1], int(time.time()) + time_shift
            with pool.path("/tmp/ads").open("a") as ads:
                ads.write(
                    f'SlotName = "{slot["Name"]}"\nLowCPUState = "Stalled"\nLowCPUEnforced = true\n'
                    f'LowCPURun = "{job or slot["JobId"]}@{slot["JobStart"] + start_shift}"\n'
                    f"LowCPUSampleTime = {now}\nLowCPUVerdictExpires = {now + 100}\n- {name}\n"
                )
            watch.until_state(name, "Stalled") if name != "fresh" else watch.until_held(name)

        publish("earlier_job", job="99.0")
        publish("earlier_run", start_shift=-30)
        publish("expired", time_shift=-200)
        publish("future", time_shift=200)
        publish("fresh")
        pool.reconfigure("LOWCPU_ENFORCE = none")
        watch.until("the new mode", lambda: watch.seen["too_late"][-1]["LowCPUMode"] == "none")
        publish("too_late")
        watch.during(4)
        assert [name for name in cases if watch.status(name) != RUNNING] == ["fresh"]
        assert watch.status("fresh") == HELD
