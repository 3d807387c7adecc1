"""Run many jobs side by side and keep what their slots showed, for short tests to inspect."""

import time
from collections import defaultdict

from .machine import wait_for
from .pool import PAYLOAD

RULE = {"LowCPUTimeout": 12, "LowCPULimit": 3}
TIMEOUT, INTERVAL = RULE["LowCPUTimeout"], 2
# What the product promises between a hang and its hold.
HOLD_WITHIN = TIMEOUT + INTERVAL + 15
RUNNING, COMPLETED, HELD = 2, 4, 5


class Watch:
    def __init__(self, pool):
        self.pool = pool
        self.ids = {}
        self.seen = defaultdict(list)  # Slot ads by case name, each with "time" added.
        self.ads = {}  # Job ads by case name, as last seen in the queue.
        self.notes = {}

    def submit(self, name, steps="", rule=RULE, **commands):
        """`NOTE` among the steps records the time under this case's name."""
        steps = steps.replace("NOTE", f"note:{name}")
        self.ids[name] = self.pool.submit(steps, **{**rule, **commands})
        return self.ids[name]

    def note(self, name):
        """Record the time as a job's NOTE step would."""
        self.pool.run([PAYLOAD, f"note:{name}"])

    def open_gate(self, name):
        self.pool.run(f": > /tmp/gate-{name}", "alice")

    def pids(self, name):
        """The processes that have this case's NOTE among their steps, oldest first."""
        found = self.pool.run(["pgrep", "-f", f"payload .*note:{name}( |$)"]).stdout
        return sorted(map(int, found.split()))

    def starter(self, name):
        """The process id of the job's starter, as text."""
        slot = self.seen[name][-1]["Name"].partition("@")[0]
        return self.pool.run(["pgrep", "-of", f"^condor_starter .*-a {slot} "]).stdout.strip()

    def states_before_note(self, name):
        assert name in self.notes, self.describe()
        return {s.get("LowCPUState") for s in self.seen[name] if s["time"] < self.notes[name]}

    def look(self):
        names = {job: name for name, job in self.ids.items()}
        slots = [slot for slot in self.pool.slots() if slot.get("JobId") in names]
        for slot in slots:
            self.seen[names[slot["JobId"]]].append({**slot, "time": time.time()})
        self.ads.update({names[job]: ad for job, ad in self.pool.jobs().items() if job in names})
        notes = self.pool.path("/tmp/notes").glob("*")
        self.notes = {note.name: note.stat().st_mtime for note in notes}

    def until(self, what, condition, seconds=150):
        def probe():
            self.look()
            return condition()

        try:
            wait_for(what, probe, seconds, pause=1)
        except TimeoutError as timeout:
            raise TimeoutError(f"{timeout}\n{self.describe()}") from None

    def until_held(self, *names, seconds=150):
        held = lambda: all(self.status(name) == HELD for name in names)  # noqa: E731
        self.until(f"{names} to be held", held, seconds)

    def until_running(self, *names):
        """Until each has been measured. A job that only has a slot still needs its schedd."""
        measured = lambda: all(self.values(name, "LowCPUSource") for name in names)  # noqa: E731
        self.until(f"{names} to have a process", measured)

    def until_state(self, name, state):
        self.until(f"{name} to be {state}", lambda: self.states(name)[-1:] == [state])

    def during(self, seconds):
        """For claims that something does not happen, which no event can end."""
        end = time.monotonic() + seconds
        self.until("time to pass", lambda: time.monotonic() > end, seconds + 60)

    def status(self, name):
        return self.ads.get(name, {}).get("JobStatus")

    def states(self, name):
        """The states that the job's slot went through, without repeats."""
        states = []
        for slot in self.seen[name]:
            if slot.get("LowCPUState") and [slot["LowCPUState"]] != states[-1:]:
                states.append(slot["LowCPUState"])
        return states

    def values(self, name, attribute, state=None):
        return [
            slot[attribute]
            for slot in self.seen[name]
            if slot.get(attribute) is not None and state in (None, slot.get("LowCPUState"))
        ]

    def describe(self):
        cases = [
            f"{name} ({job}): status {self.status(name)}, {self.states(name)}, "
            f"{self.values(name, 'LowCPUReason')[-1:]} "
            f"{self.ads.get(name, {}).get('HoldReason', '')}"
            for name, job in self.ids.items()
        ]
        log = self.pool.run("tail -n 60 /var/log/condor/LowCPULog", check=False).stdout
        return "\n".join([*cases, log])

    def assert_held_for_a_stall(self, name):
        ad = self.ads[name]
        assert (ad["JobStatus"], ad.get("HoldReasonCode")) == (HELD, 21), self.states(name)
        assert ad["HoldReasonSubCode"] == 1701

    def assert_held_in_time(self, name, early=0, late=0):
        """Held after its NOTE: no sooner than a window that is nearly all idle, and as promised."""
        self.assert_held_for_a_stall(name)
        delay = self.ads[name]["EnteredCurrentStatus"] - self.notes[name]
        assert TIMEOUT - 2 * INTERVAL - early <= delay <= HOLD_WITHIN + late, delay

    def assert_spared_as(self, name, state, **allowance):
        """It showed `state` and was never stalled until its NOTE, and was then held."""
        assert state in self.states_before_note(name), self.states(name)
        assert "Stalled" not in self.states_before_note(name), self.states(name)
        self.assert_held_in_time(name, **allowance)

    def assert_undisturbed(self, name):
        """Still in its first run. Shadows do not tell: one may have been sent to a dying claim."""
        ad = self.ads[name]
        assert (ad["JobStatus"], ad.get("NumHolds")) == (RUNNING, None), ad.get("HoldReason")
        assert len(set(self.values(name, "JobStart"))) == 1
