"""What befalls a whole node: a step of its clock, a restart, a crash, a full log partition."""

import time

import pytest

from ..pool.pool import LOG
from ..pool.records import EVENT_LOG
from .guest import WINDOW, Guest, Watch

SAVED = "/var/log/condor/.lowcpu_windows"
EVENTS = "/var/spool/condor/events"
# After a restart, the schedd waits this long for a job's old starter.
LEASED = {"job_lease_duration": 90}


@pytest.fixture(scope="module")
def guest():
    with Guest("23-v2") as guest:
        yield guest


def test_a_step_of_the_clock_neither_hastens_nor_prevents_a_hold(guest):
    """After a step back, HTCondor's timers sleep until the clock has caught up. Ours do not."""
    watch, timeout, step = Watch(guest), 2 * WINDOW, 3 * WINDOW
    watch.submit("pauses", f"bursts:8:9999:{WINDOW / 2}")
    watch.submit("hung", "hang", LowCPUTimeout=timeout)
    watch.until_state("hung", "Low")
    guest.run(["date", f"--set={step} seconds"])
    watch.during(WINDOW / 3)
    caught_up = int(guest.run(["date", f"--set={-step} seconds", "+%s"]).stdout) + step
    watch.until_held("hung")
    watch.assert_held_for_a_stall("hung")
    stalled = watch.values("hung", "LowCPUSince", "Stalled")[0]
    assert timeout <= stalled - watch.values("hung", "JobStart")[0] <= timeout + WINDOW
    assert stalled <= watch.ads["hung"]["EnteredCurrentStatus"] <= caught_up + WINDOW
    watch.assert_undisturbed("pauses")
    assert "Stalled" not in watch.states("pauses")
    guest.run(["condor_rm", "-all"])


def test_after_a_restart_or_a_crash_a_job_gets_a_whole_new_window(guest):
    watch, timeout = Watch(guest), 10 * WINDOW
    watch.submit("hung", "hang", LowCPUTimeout=timeout, **LEASED)

    def until_quiet_in_run(number):
        quiet = lambda: set(watch.values("hung", "JobStart", "Low"))  # noqa: E731
        watch.until(f"run {number} to be Low", lambda: len(quiet()) == number)

    for number, upset in enumerate(
        [lambda: guest.run("systemctl restart condor"), guest.reboot], 1
    ):
        until_quiet_in_run(number)
        watch.until("a saved window", lambda: '"used"' in guest.read(SAVED))
        upset()
        guest.await_daemons()
    until_quiet_in_run(3)
    assert "from another boot" in guest.read(LOG)
    for slot in watch.seen["hung"]:
        if slot.get("LowCPUState") == "Low":
            assert slot["LowCPUStallTime"] >= slot["JobStart"] + timeout
    guest.run(["condor_rm", "-all"])


def test_a_full_log_partition_holds_no_working_job(guest):
    """HTCondor's daemons end themselves when they cannot log, before the hold or after it."""
    small = "mount -t tmpfs -o size=8M,mode=755,uid=condor tmpfs /var/log/condor"
    guest.run(f"systemctl stop condor && {small}")
    # The test goes by the event log, so that stays on the large partition.
    guest.run(["touch", EVENTS, EVENT_LOG], "condor")
    guest.run(["mount", "--bind", EVENTS, EVENT_LOG])
    guest.start()
    watch = Watch(guest)
    watch.submit("works", "work:7:9999", **LEASED)
    watch.submit("hangs", "work:7:full hang", **LEASED)
    watch.until_running("works", "hangs")
    assert "No space" in guest.run("cat /dev/zero > /var/log/condor/filler", check=False).stderr
    watch.note("full")
    time.sleep(1.5 * WINDOW)
    guest.run("rm /var/log/condor/filler")
    guest.start()
    watch.submit("later", "hang")
    watch.until_held("hangs", "later")
    watch.assert_held_for_a_stall("hangs")
    assert "NumHolds" not in watch.ads["works"]
    later = watch.ids["later"]
    watch.until("a record", lambda: any(r["held"] and r["job"] == later for r in guest.history()))
