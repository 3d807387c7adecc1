"""The order of a parallel run, and which tests share a worker.

Most live tests wait, and take a fifth of a core. Some keep many jobs busy, and fail if several of
their kind run at once on two cores. So these queue up in two lanes, each of which is one worker's
task. The other workers take the remaining tests, longest first, so that all end together.
"""

import pytest

# By the start of a test's id.
LANES = {
    # Nearly a core, all the time.
    "heavy": (
        "tests/live/measure/test_where_the_work_is.py",
        "tests/live/monitor/test_large_node.py",
        "tests/unit/",
    ),
    # Half a core, on average.
    "busy": (
        "tests/live/measure/test_containers.py",
        "tests/live/measure/test_io.py",
        "tests/live/monitor/test_holding.py",
        "tests/live/monitor/test_shared_nodes.py::test_a_starved_job",
        "tests/packaging/",
    ),
}
# Roughly how long one pool or one test lasts, by the first id that fits. Only the order matters.
SECONDS = {
    "tests/live/measure/test_busy_node.py": 160,
    "tests/live/cli/test_use_and_pool_check.py": 150,
    "tests/live/cli/test_report_and_try.py": 130,
    "tests/live/monitor/test_gpus.py": 110,
    "tests/live/helper/test_diagnosis.py": 140,
    "tests/live/cli/test_keep_and_allow.py": 130,
    "tests/hangs/test_hangs.py": 120,
    "tests/live/monitor/test_faults.py::test_a_monitor": 115,
    "tests/live/monitor/test_faults.py::test_daemons": 110,
    "tests/live/packaging/test_install.py::test_jobs_run": 110,
    "tests/live/condor/test_site_rules.py::test_a_node_in_an_outage": 100,
    "tests/live/monitor/test_silence.py": 90,
    "tests/live/packaging/test_deployments.py": 90,
    "tests/live/packaging/test_upgrade.py": 85,
    "tests/live/monitor/test_shared_nodes.py": 85,
    "tests/live/monitor/test_why_it_is_quiet.py": 80,
    "tests/live/cli/": 75,
    "tests/live/condor/test_enforcement.py::test_the_policy": 30,
    "tests/live/condor/": 70,
    "tests/live/hooks/": 30,
    "tests/live/packaging/test_install.py": 5,
    "tests/live/": 50,
    "tests/hangs/": 45,
}


def group(item):
    """Its lane, or else the pool that it shares with others of its file, if it does."""
    for lane, starts in LANES.items():
        if item.nodeid.startswith(starts):
            return lane
    fixtures = item._fixtureinfo.name2fixturedefs
    if any(each[-1].scope == "module" for each in fixtures.values()):
        kind = item.callspec.params.get("kind", "") if hasattr(item, "callspec") else ""
        return f"{item.path.stem}-{kind}"
    return None


def seconds(item):
    if group(item) in LANES:
        return float("inf")
    return next((time for start, time in SECONDS.items() if item.nodeid.startswith(start)), 0)


def arrange(items):
    """Within a group the order stays as it is: later tests may change the pool for good."""
    longest = {}
    for item in items:
        task = group(item) or item
        longest[task] = max(longest.get(task, 0), seconds(item))
    items.sort(key=lambda item: -longest[group(item) or item])


def mark(items):
    for item in items:
        if name := group(item):
            item.add_marker(pytest.mark.xdist_group(name))
