"""The monitor's memory over a simulated month: 256 jobs with 24 h windows, coming and going."""

import random
import re
from pathlib import Path
from types import SimpleNamespace

import htcondor_lowcpu.monitor.main  # noqa: F401 (The real monitor has all of this loaded.)
from htcondor_lowcpu.condor import ads
from htcondor_lowcpu.condor.attributes import View
from htcondor_lowcpu.condor.settings import Settings
from htcondor_lowcpu.condor.startd import Size
from htcondor_lowcpu.core.ledger import Ledger
from htcondor_lowcpu.core.rule import Rule
from htcondor_lowcpu.core.sample import UNWATCHED, Look, Slot
from htcondor_lowcpu.history.record import record
from htcondor_lowcpu.history.writer import HistoryWriter
from htcondor_lowcpu.measure.job import Reading
from htcondor_lowcpu.measure.services import ServiceMeter
from htcondor_lowcpu.measure.starters import Starter
from htcondor_lowcpu.monitor.run import Run
from htcondor_lowcpu.publish.publisher import Publisher

from ..unit.runs import job_with
from .target import verdict

DAY, STEP = 86400, 60  # No structure holds more at a shorter step.
SETTINGS = Settings(sample_interval=STEP)


class SteadyJob:
    meter, has_login, has_doubtful_child = None, False, False

    service = ServiceMeter(None)
    io = SimpleNamespace(stop=lambda: None, files=None)

    def __init__(self, slot, rng, now):
        self.starter = Starter(slot, 1, now)
        self.reading = Reading(True, STEP * rng.choice([0.012, 1, 8]))
        self.end = now + rng.uniform(600, 4 * DAY)

    def read(self, _now):
        return self.reading

    def has_ended(self):
        return False

    def look(self, *_):
        return Look()

    def read_io(self, *_):
        return UNWATCHED

    def outside_cpu(self):
        return 0.0

    def processes(self):
        return []


def resident_megabytes():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def main():
    ads.bindings()
    rng, runs, sizes, ended = random.Random(1), {}, {}, 0
    size, history = Size(), HistoryWriter()
    size.note(256)
    history.write_to("")
    publisher = Publisher(lambda ad: None, size, 0)
    names = [f"slot1_{number}" for number in range(256)]
    for now in range(0, 30 * DAY + 1, STEP):
        for name in names:
            run = runs.get(name)
            if run is None:
                ledger = Ledger(Rule(DAY, 1), SETTINGS.timing, now)
                run = runs[name] = Run(SteadyJob(name, rng, now), ledger)
                run.learn(
                    now, Slot("host", f"{now}.0", f"ap#{now}.0", now, 1, job_with(Rule(DAY, 1)))
                )
            run.sample(now)
            run.decide(now)
            if now >= run.job.end:
                history.add(record(name, runs.pop(name).ledger, run.tally, now, 0))
                history.flush()
                ended += 1
        publisher.publish({name: View(run.ledger, 0) for name, run in runs.items()}, now, SETTINGS)
        if now in (3 * DAY, 10 * DAY, 30 * DAY):
            sizes[now // DAY] = resident_megabytes()
            print(f"day {now // DAY}: {sizes[now // DAY]:.1f} MB after {ended:,} runs")
    verdict("memory on day 30", sizes[30], 40, "MB")
    verdict("day 30 against day 10", sizes[30] / sizes[10], 1.02)


if __name__ == "__main__":
    main()
