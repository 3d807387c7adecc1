"""A startd that is held up while it sends a hold to the starter, as on an overloaded node."""

import time

import pytest

from ...pool.pool import Pool
from ...pool.watch import Watch

START_LOG = "/var/log/condor/StartLog"
COMMAND_TIMEOUT = 20


@pytest.mark.parametrize("kind", ["25-plain", "23-plain"])
def test_a_job_whose_hold_times_out_runs_again_and_is_held_at_its_next_stall(kind):
    with Pool.of_kind(kind) as pool:
        watch = Watch(pool)
        watch.submit("hung", "work:5:frozen hang")
        watch.until_running("hung")
        starter, startd = watch.starter("hung"), pool.daemon_pid("startd")

        # The startd begins its command, and is stopped before the starter can answer.
        pool.run(["kill", "-STOP", starter])
        watch.note("frozen")
        watch.until("the command", lambda: "WANT_HOLD is TRUE" in pool.read(START_LOG))
        pool.slots("Name")  # Its answer shows that it has sent what it could.
        pool.run(["kill", "-STOP", startd])
        pool.run(["kill", "-CONT", starter])
        time.sleep(COMMAND_TIMEOUT + 5)
        pool.run(["kill", "-CONT", startd])

        watch.until_held("hung")
        watch.assert_held_for_a_stall("hung")
        assert "so killing it" in pool.read(START_LOG)
        assert len(watch.events("hung", "ExecuteEvent")) == 2
