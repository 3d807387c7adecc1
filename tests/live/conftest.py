import os

import pytest

from ..pool import roots


@pytest.fixture(scope="session", autouse=True)
def pool_available():
    try:
        roots.require_machine()
        for series in roots.SUITES:
            roots.root_for(series)
    except roots.PoolUnavailable as problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No test pool: {problem}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a pool must share a worker: group them by module and kind of pool."""
    for item in items:
        fixtures = item._fixtureinfo.name2fixturedefs
        if any(each[-1].scope == "module" for each in fixtures.values()):
            kind = getattr(item, "callspec", None) and item.callspec.params.get("kind")
            item.add_marker(pytest.mark.xdist_group(f"{item.path.stem}-{kind or ''}"))
