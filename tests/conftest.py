from collections import Counter


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip. pytest's own summary would repeat it for every test."""
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in Counter(report.longrepr[2] for report in skipped).items():
        terminalreporter.line(f"Skipped {count}: {reason.removeprefix('Skipped: ')}", yellow=True)
