import time
from collections import Counter

import pytest

collect_ignore = ["vm"]  # Only make test-vm, which names it, runs that.
# With the repeats on HTCondor 23, these are what make test-all adds to make test.
EXTRA = ("tests/packaging/", "tests/live/packaging/", "tests/live/monitor/test_large_node.py")


class Progress:
    """A line a minute, since a live test shows nothing until it ends. Then what was skipped."""

    def __init__(self, terminal):
        self.terminal, self.began, self.minutes, self.done = terminal, time.monotonic(), 0, 0

    def pytest_sessionstart(self, session):
        self.session = session

    def pytest_runtest_logfinish(self):
        self.done += 1
        if (minutes := int(time.monotonic() - self.began) // 60) > self.minutes:
            self.minutes, total = minutes, self.session.testscollected
            self.terminal.write(f"\n{minutes} min: {self.done:,} of {total:,} tests are done\n")

    def pytest_unconfigure(self):
        """One line for each reason, after pytest's own summary. The commonest reason comes last."""
        reasons = Counter(report.longrepr[2] for report in self.terminal.stats.get("skipped", []))
        for reason, count in reversed(reasons.most_common()):
            self.terminal.line(f"Skipped {count}: {reason.removeprefix('Skipped: ')}", yellow=True)


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the groups of most tests.
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if terminal and not hasattr(config, "workerinput"):
        config.pluginmanager.register(Progress(terminal))


def kind_of(item):
    """The kind of pool that a live test asks for. It begins with the HTCondor series."""
    return str(item.callspec.params.get("kind", "")) if hasattr(item, "callspec") else ""


def group_of(item):
    """The tests of one scenario share its pool, and so a worker. The unit tests take one core."""
    return "unit" if item.nodeid.startswith("tests/unit/") else f"{item.path.stem}-{kind_of(item)}"


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Mark before the marks are read. Each group must be in one piece, or its pool starts twice."""
    for item in items:
        is_repeat = item.nodeid.startswith("tests/live/") and kind_of(item).startswith("23")
        if is_repeat or item.nodeid.startswith(EXTRA):
            item.add_marker(pytest.mark.extra)
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    result = yield
    items.sort(key=group_of, reverse=True)
    return result
