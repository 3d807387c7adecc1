"""LOWCPU_ENFORCE, later files that replace part of the policy, and verdicts to be ignored."""

import time

import pytest

from ...pool.machine import wait_for
from ...pool.pool import LOG, Pool
from ...pool.watch import HELD, RUNNING, Watch

TIMEOUT = 6
SITE = f"""
LOWCPU_DEFAULT_TIMEOUT = {TIMEOUT}
LOWCPU_DEFAULT_LIMIT = 3
LOWCPU_ENFORCE = none
POLLING_INTERVAL = 1
START = TARGET.Replayed =!= true
"""
ASKS = {"LowCPUTimeout": TIMEOUT}
BAD_KNOBS = {
    'LOWCPU_ENFORCE = al"l )': "LOWCPU_ENFORCE = al'l ) is not none, requested or all",
    "LOWCPU_ENFORCE = all\nLOWCPU_EXEMPT = ) on": "LOWCPU_EXEMPT = ) on is not a ClassAd",
}
LOCAL = "/etc/condor/condor_config.local"
# What that file sets, and the knob that then keeps a stalled job from being held.
OBSTACLES = {
    "WANT_HOLD = false": "WANT_HOLD",
    "MAXJOBRETIREMENTTIME = 3600": "MAXJOBRETIREMENTTIME",
    "WANT_HOLD = MY.Memory < 0\nPREEMPT = false": "WANT_HOLD",
    "PREEMPT_VANILLA = false": "PREEMPT_VANILLA",
    "WANT_HOLD = false\nMAXJOBRETIREMENTTIME = 0\nWANT_SUSPEND = false": "WANT_HOLD",
    "WANT_SUSPEND_VANILLA = true": "WANT_SUSPEND_VANILLA",
}
HARMLESS = """
PREEMPT = false
WANT_SUSPEND = true
MAXJOBRETIREMENTTIME = 0
WANT_HOLD_SUBCODE = 7
WANT_HOLD_REASON = undefined
"""
# On this node a stand-in for the monitor publishes verdicts that the real one would have withdrawn.
REPLAY = "LOWCPU_MONITOR = /opt/replay\nLOWCPU_ENFORCE = all\nSTART = TARGET.Replayed =?= true\n"
IGNORED = {
    "earlier_job": {"job": "99.0"},
    "earlier_run": {"start_shift": -30},
    "expired": {"time_shift": -1000},
    "future": {"time_shift": 1000},
}


@pytest.fixture(scope="module", params=["25-cgroups", "23-plain"])
def kind(request):
    return request.param


def statuses(watch):
    return {name: watch.status(name) for name in watch.ids}


def change_the_mode(pool):
    """The watch has the jobs' statuses under each setting."""
    watch = Watch(pool)
    watch.submit("asked", "hang", ASKS)
    watch.submit("set_nothing", "hang", {})
    watch.submit("exempt", "hang", {}, GlideinName='"x"')
    for name in watch.ids:
        watch.until_state(name, "Stalled")
    watch.monitor, watch.under = pool.monitor_pid(), {}
    for knobs, complaint in BAD_KNOBS.items():
        pool.reconfigure(knobs)
        wait_for("a complaint", lambda complaint=complaint: complaint in pool.read(LOG))
        watch.until_sampled("exempt", TIMEOUT)
        watch.under[knobs] = statuses(watch)
    for mode, name in (("requested", "asked"), ("all", "set_nothing")):
        pool.reconfigure(f"LOWCPU_ENFORCE = {mode}")
        watch.until_held(name)
        watch.until_sampled("exempt", 2)
        watch.under[mode] = statuses(watch)
    return watch


def override_the_policy(pool):
    watch = Watch(pool)
    watch.checked = {}
    for knobs, obstacle in OBSTACLES.items():
        pool.write(LOCAL, knobs)
        pool.reread_config()
        if not watch.ids:
            watch.submit("hung", "hang", ASKS)
        blamed = [f"this node's configuration overrides {obstacle}"]
        watch.until(
            f"the slot to blame {obstacle}",
            lambda blamed=blamed: (
                watch.values("hung", "LowCPURuleProblem", "Stalled")[-1:] == blamed
            ),
        )
        watch.checked[knobs] = pool.run("condor_lowcpu check", check=False)
    watch.while_overridden = watch.status("hung")
    pool.write(LOCAL, HARMLESS)
    pool.reread_config()
    watch.until_held("hung")
    return watch


def replay_verdicts(pool):
    watch, log = Watch(pool), "/srv/replay/log"
    pool.script("replay", "exec tail -n +1 -F /tmp/ads")
    node = pool.add_node("replay", REPLAY)
    for name in (*IGNORED, "fresh", "too_late"):
        watch.submit(name, "hang", Replayed="true")
    watch.until_status(RUNNING, *watch.ids)

    def slots():
        return {s.get("JobId"): s for s in pool.slots(address_file=f"{log}/.startd_address")}

    def publish(name, job=None, start_shift=0, time_shift=0):
        slot, now = slots()[watch.ids[name]], int(time.time()) + time_shift
        with pool.path("/tmp/ads").open("a") as ads:
            ads.write(
                f'SlotName = "{slot["Name"]}"\nLowCPUState = "Stalled"\nLowCPUEnforced = true\n'
                f'LowCPURun = "{job or slot["JobId"]}@{slot["JobStart"] + start_shift}"\n'
                f"LowCPUSampleTime = {now}\nLowCPUVerdictExpires = {now + 600}\n- {name}\n"
            )

    for name, flaw in IGNORED.items():
        publish(name, **flaw)
    publish("fresh")
    watch.until_held("fresh")
    pool.run("echo LOWCPU_ENFORCE = none >> /srv/replay/local; condor_reconfig", env=node)
    late = watch.ids["too_late"]
    wait_for("the new mode", lambda: slots()[late]["LowCPUMode"] == "none")
    publish("too_late")
    wait_for("the verdict", lambda: slots()[late].get("LowCPUState") == "Stalled")
    watch.during(4)
    watch.shown = {name: slots()[watch.ids[name]]["LowCPUState"] for name in (*IGNORED, "too_late")}
    return watch


@pytest.fixture(scope="module")
def scenes(kind):
    with Pool.of_kind(kind, SITE) as pool:
        scenes = {"replay": replay_verdicts(pool), "modes": change_the_mode(pool)}
        scenes["overridden"] = override_the_policy(pool)
        scenes["last_monitor"] = pool.monitor_pid()
        pool.run("condor_off -startd")
        yield scenes


@pytest.mark.parametrize(
    ("setting", "held"),
    [
        *((knobs, []) for knobs in BAD_KNOBS),
        ("requested", ["asked"]),
        ("all", ["asked", "set_nothing"]),
    ],
)
def test_the_mode_follows_a_reconfig_and_a_bad_knob_holds_nothing(scenes, setting, held):
    found = scenes["modes"].under[setting]
    assert found == {name: HELD if name in held else RUNNING for name in found}


def test_a_reconfig_keeps_the_monitor_and_its_windows(scenes):
    watch = scenes["modes"]
    assert "(site default: 3%)" in watch.reason("set_nothing")
    assert watch.states("set_nothing").count("Stalled") == 1
    assert scenes["last_monitor"] == watch.monitor


def test_the_monitor_exits_with_its_startd(scenes):
    process = scenes["modes"].pool.path(f"/proc/{scenes['last_monitor']}")
    wait_for("the monitor to exit", lambda: not process.exists())


@pytest.mark.parametrize("knobs", OBSTACLES)
def test_a_job_that_half_of_the_policy_would_evict_is_left_alone(scenes, knobs):
    watch = scenes["overridden"]
    assert (watch.while_overridden, len(set(watch.values("hung", "JobStart")))) == (RUNNING, 1)
    said = f"cannot enforce: this node's configuration overrides {OBSTACLES[knobs]}"
    assert said in watch.pool.read(LOG)
    assert (watch.checked[knobs].returncode, LOCAL in watch.checked[knobs].stdout) == (1, True)


def test_it_is_held_once_only_harmless_knobs_are_overridden(scenes):
    watch = scenes["overridden"]
    assert [hold["HoldReasonSubCode"] for hold in watch.holds("hung")] == [7]
    assert [record["held"] for record in watch.pool.records_of(watch.ids["hung"])] == [True]


def test_the_policy_acts_only_on_a_fresh_verdict_for_this_run(scenes):
    watch = scenes["replay"]
    assert set(watch.shown.values()) == {"Stalled"}
    assert [name for name in watch.ids if watch.status(name) != RUNNING] == ["fresh"]
