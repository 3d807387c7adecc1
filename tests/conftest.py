import time
from collections import Counter

import pytest

from . import schedule

collect_ignore = ["vm"]  # Only make test-vm, which names it, runs that.


class Progress:
    """A line a minute, since a live test shows nothing until it ends."""

    def __init__(self, terminal):
        self.terminal, self.began, self.minutes, self.done = terminal, time.monotonic(), 0, 0

    def pytest_sessionstart(self, session):
        self.session = session

    def pytest_runtest_logfinish(self):
        self.done += 1
        if (minutes := int(time.monotonic() - self.began) // 60) > self.minutes:
            self.minutes, total = minutes, self.session.testscollected
            self.terminal.write(f"\n{minutes} min: {self.done:,} of {total:,} tests are done\n")


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the groups of most tests.
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if terminal and not hasattr(config, "workerinput"):
        config.pluginmanager.register(Progress(terminal))


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Mark before xdist reads the marks, and sort after pytest has sorted by fixture."""
    live = any(item.nodeid.startswith("tests/live/") for item in items)
    if not (live and hasattr(config, "workerinput")):
        return (yield)
    schedule.mark(items)
    result = yield
    schedule.arrange(items)
    return result


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip. pytest's own summary would repeat it for every test."""
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in Counter(report.longrepr[2] for report in skipped).items():
        terminalreporter.line(f"Skipped {count}: {reason.removeprefix('Skipped: ')}", yellow=True)
