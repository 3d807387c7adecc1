"""A file that is read after ours replaces part of the policy. No job may be evicted for it."""

import pytest

from ...pool.pool import LOG, Pool
from ...pool.watch import HELD, Watch

LOCAL = "/etc/condor/condor_config.local"
# What the file sets, and the knob that then keeps a stalled job from being held.
CASES = [
    ("WANT_HOLD = false", "WANT_HOLD"),
    ("WANT_HOLD = MY.Memory < 0\nPREEMPT = false", "WANT_HOLD"),
    ("WANT_HOLD = false\nMAXJOBRETIREMENTTIME = 0\nWANT_SUSPEND = false", "WANT_HOLD"),
    ("MAXJOBRETIREMENTTIME = 3600", "MAXJOBRETIREMENTTIME"),
    ("PREEMPT_VANILLA = false", "PREEMPT_VANILLA"),
    ("WANT_SUSPEND_VANILLA = true", "WANT_SUSPEND_VANILLA"),
    ("PREEMPT = false\nWANT_SUSPEND = true", None),
    ("MAXJOBRETIREMENTTIME = 0", None),
    ("WANT_HOLD_SUBCODE = 7\nWANT_HOLD_REASON = undefined", None),
]


@pytest.mark.parametrize("kind", ["23-plain", "25-cgroups"])
def test_a_stalled_job_is_held_or_left_alone(kind):
    with Pool.of_kind(kind, "POLLING_INTERVAL = 1", start=False) as pool:
        pool.write(LOCAL, CASES[0][0])
        pool.start()
        watch, name = Watch(pool), None
        for number, (knobs, obstacle) in enumerate(CASES):
            pool.write(LOCAL, knobs)
            pool.reread_config()
            if name is None:
                watch.submit(name := f"hung{number}", "hang", LowCPUTimeout=6)
            if obstacle:
                said = f"this node's configuration overrides {obstacle}"
                watch.until(
                    f"the slot to blame {obstacle}",
                    lambda n=name, s=said: (
                        watch.values(n, "LowCPURuleProblem", "Stalled")[-1:] == [s]
                    ),
                )
                watch.during(3)
                watch.assert_undisturbed(name)
                assert f"cannot enforce: {said}" in pool.read(LOG)
                assert pool.history() == []
                check = pool.run("condor_lowcpu check", check=False)
                assert (check.returncode, LOCAL in check.stdout) == (1, True)
            else:
                watch.until_held(name)
                assert len(set(watch.values(name, "JobStart"))) == 1
                name = None
        assert {watch.status(name) for name in watch.ids} == {HELD}
        watch.until("the records", lambda: len(pool.history()) == len(watch.ids))
        assert all(record["held"] for record in pool.history())
