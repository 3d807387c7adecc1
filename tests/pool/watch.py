"""Run many jobs side by side, and gather what was recorded of them for short tests to inspect.

A watch reads on only while it waits for something. So what a scenario's watch holds does not depend
on the tests that have run since. A test that goes on with the pool makes a watch of its own.
"""

import time

from .machine import DEADLINE, wait_for
from .pool import LOG, PAYLOAD
from .records import Events, Published

# A payload that works takes five times this limit.
RULE = {"LowCPUTimeout": 12, "LowCPULimit": 1}
TIMEOUT, INTERVAL = RULE["LowCPUTimeout"], 2
QUEUED, RUNNING, REMOVED, COMPLETED, HELD, SUSPENDED = 1, 2, 3, 4, 5, 7
_STATUS_AFTER = {
    **dict.fromkeys(("SubmitEvent", "JobReleaseEvent", "JobEvictedEvent"), QUEUED),
    **dict.fromkeys(("ShadowExceptionEvent", "JobReconnectFailedEvent"), QUEUED),
    **dict.fromkeys(("ExecuteEvent", "JobUnsuspendedEvent"), RUNNING),
    "JobAbortedEvent": REMOVED,
    "JobTerminatedEvent": COMPLETED,
    "JobHeldEvent": HELD,
    "JobSuspendedEvent": SUSPENDED,
}
# With many slots, a monitor prints nothing for a few samples. After a longer gap it is behind.
_LONGEST_SILENCE = 10


class _ByName(dict):
    def __init__(self, look_up):
        self._look_up = look_up

    def __missing__(self, name):
        return self.setdefault(name, self._look_up(name))


class Watch:
    def __init__(self, pool):
        self.pool = pool
        self.ids = {}
        self.notes = {}  # The time of each, by its name.
        self.published, self._events = Published(), Events()
        # By case name: the ads that its monitor printed, and the job's own ad when first asked for.
        self.seen = _ByName(lambda name: self.published.ads[self.ids[name]])
        self.ads = _ByName(lambda name: pool.job(self.ids[name]))

    def submit(self, name, steps="", rule=RULE, **commands):
        """`NOTE` among the steps records the time under this case's name."""
        steps = steps.replace("NOTE", f"note:{name}")
        self.ids[name] = self.pool.submit(steps, **{**rule, **commands})
        return self.ids[name]

    def note(self, *names):
        """Record the time as a job's NOTE step would."""
        self.pool.run([PAYLOAD, *(f"note:{name}" for name in names)])

    def open_gate(self, name):
        wait_for(f"a job at the gate {name}", lambda: self.pool.path(f"/tmp/gate-{name}").exists())
        self.pool.run(f": > /tmp/gate-{name}")

    def pids(self, name):
        """The processes that have this case's NOTE among their steps, oldest first."""
        found = self.pool.run(["pgrep", "-f", f"payload .*note:{name}( |$)"]).stdout
        return sorted(map(int, found.split()))

    def starter(self, name):
        """The process id of the job's starter, as text."""
        slot = self.seen[name][-1]["Name"].partition("@")[0]
        return self.pool.run(["pgrep", "-of", f"^condor_starter .*-a {slot} "]).stdout.strip()

    # Waiting.

    def look(self):
        self._events.read(self.pool)
        self.published.read(self.pool)
        self.ads.clear()
        notes = self.pool.path("/tmp/notes").glob("*")
        self.notes = {note.name: note.stat().st_mtime for note in notes}

    def until(self, what, condition, seconds=DEADLINE):
        def probe():
            self.look()
            return condition()

        try:
            return wait_for(what, probe, seconds)
        except TimeoutError as timeout:
            raise TimeoutError(f"{timeout}\n{self.describe()}") from None

    def until_status(self, status, *names, seconds=DEADLINE):
        self.until(
            f"{names} to have status {status}",
            lambda: all(self.status(name) == status for name in names),
            seconds,
        )

    def until_held(self, *names, seconds=DEADLINE):
        self.until_status(HELD, *names, seconds=seconds)

    def until_running(self, *names):
        """Until each has been measured. A job that only has a slot still needs its schedd."""
        self.until(
            f"{names} to have a process",
            lambda: all(self.values(name, "LowCPUSource") for name in names),
        )

    def until_state(self, name, state):
        """Until the job has been in that state, now or earlier."""
        self.until(f"{name} to be {state}", lambda: state in self.states(name))

    def until_sampled(self, name, seconds):
        """Until the job's monitor has gone on for so long. For claims that nothing happens."""
        end = time.time() + seconds
        self.until(
            f"{name} to be sampled for {seconds} s",
            lambda: self.seen[name] and max(self._sample_times(name)) >= end,
        )

    def during(self, seconds):
        """The same, where no monitor's samples bear on the claim."""
        end = time.monotonic() + seconds
        self.until("time to pass", lambda: time.monotonic() > end, seconds + DEADLINE)

    # What was recorded.

    def events(self, name, kind=None):
        return [e for e in self._events.by_job[self.ids[name]] if kind in (None, e["MyType"])]

    def holds(self, name):
        return self.events(name, "JobHeldEvent")

    def reason(self, name):
        """Of the job's last hold, which must be for a stall."""
        self.assert_held_for_a_stall(name)
        return self.holds(name)[-1]["HoldReason"]

    def status(self, name):
        statuses = (_STATUS_AFTER.get(event["MyType"]) for event in reversed(self.events(name)))
        return next(filter(None, statuses), None)

    def states(self, name):
        """The states that the job went through, without repeats."""
        states = self.values(name, "LowCPUState")
        return [state for state, before in zip(states, [None, *states]) if state != before]

    def states_before_note(self, name):
        assert name in self.notes, self.describe()
        return {ad["LowCPUState"] for ad in self.seen[name] if ad["time"] < self.notes[name]}

    def values(self, name, attribute, state=None):
        in_state = (ad for ad in self.seen[name] if state in (None, ad["LowCPUState"]))
        return [ad[attribute] for ad in in_state if attribute in ad]

    def verdict(self, name):
        """The first ad that told the startd to hold the job, in the last run that was held."""
        held = [ad for ad in self.seen[name] if "LowCPUHeld" in ad]
        return next(ad for ad in held if ad["JobStart"] == held[-1]["JobStart"])

    def _sample_times(self, name):
        return self.published.times[self.seen[name][-1]["startd"]]

    def describe(self):
        cases = [
            f"{name} ({job}): status {self.status(name)}, {self.states(name)}, "
            f"{self.values(name, 'LowCPUReason')[-1:]} "
            f"{[hold.get('HoldReason') for hold in self.holds(name)]}"
            for name, job in self.ids.items()
        ]
        return "\n".join([*cases, self.pool.run(f"tail -n 60 {LOG}", check=False).stdout])

    # Claims.

    def assert_held_for_a_stall(self, name):
        codes = [(e.get("HoldReasonCode"), e.get("HoldReasonSubCode")) for e in self.holds(name)]
        assert codes[-1:] == [(21, 1701)], self.states(name)

    def assert_held_in_time(self, name, early=0, late=0):
        """The verdict came a window after the job's NOTE, give or take the monitor's own samples.

        It can be early because a little work may be left in a window that is under the limit.
        It can be late for as long as the monitor says that it is in doubt.
        """
        self.assert_held_for_a_stall(name)
        note, verdict = self.notes[name], self.verdict(name)["time"]
        times = sorted(self._sample_times(name))
        gaps = [b - a for a, b in zip(times, times[1:]) if b > note and a < verdict]
        behind = sum(gap for gap in gaps if gap > _LONGEST_SILENCE)
        latest = TIMEOUT + 2 * max(INTERVAL, *gaps) + behind + INTERVAL + late
        doubted = max([note, *self.values(name, "time", "Unknown")])
        assert verdict - note >= TIMEOUT - 2 * INTERVAL - 1 - early, self.states(name)
        assert verdict - doubted <= latest, (self.states(name), gaps)

    def assert_spared_as(self, name, state, **allowance):
        """It showed `state` and was never stalled until its NOTE, and was then held."""
        assert state in self.states_before_note(name), self.states(name)
        assert "Stalled" not in self.states_before_note(name), self.states(name)
        self.assert_held_in_time(name, **allowance)

    def assert_undisturbed(self, name):
        """Still in its first run. Evictions do not tell: a shadow may have met a dying claim."""
        assert (self.status(name), self.holds(name)) == (RUNNING, []), self.states(name)
        assert len(set(self.values(name, "JobStart"))) == 1
