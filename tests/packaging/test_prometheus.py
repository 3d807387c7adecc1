"""The metrics and the example alerts, under Prometheus's own tool."""

import json
import re
import shutil

import pytest

from ..unit.cli.slots import POOL, printed
from .tools import CHECKOUT, require, run

RULES = CHECKOUT / "examples/alerts.yml"


@pytest.fixture(scope="module")
def promtool(tmp_path_factory):
    """Unpacked and not installed, because some of Debian's packages of it start a server."""
    if shutil.which("promtool"):
        return "promtool"
    require("apt-get")
    home = tmp_path_factory.mktemp("promtool")
    # Before Debian 13 it had no package of its own.
    run("sh", "-c", "apt-get download promtool || apt-get download prometheus", cwd=home)
    run("dpkg-deb", "--extract", *home.glob("*.deb"), home)
    return home / "usr/bin/promtool"


@pytest.mark.parametrize("pool", [POOL, []], ids=["busy", "empty"])
def test_the_metrics_are_well_formed(promtool, pool):
    run(promtool, "check", "metrics", input=printed(pool) + "\n")


@pytest.mark.parametrize(
    ("pool", "clock", "firing"),
    [
        (
            POOL,
            "0+120x240",
            set(re.findall(r"alert: (\w+)", RULES.read_text())) - {"LowCPUMetricsStale"},
        ),
        (POOL[2:3], "0+120x240", set()),
        (POOL[2:3], "0+0x240", {"LowCPUMetricsStale"}),
    ],
    ids=["troubled", "healthy", "stale"],
)
def test_the_alerts_fire_on_these_very_metrics(promtool, tmp_path, pool, clock, firing):
    run(promtool, "check", "rules", RULES)
    samples = dict(re.findall(r"(?m)^(lowcpu.*) (\S+)$", printed(pool)))
    values = {series: f"{amount}+0x240" for series, amount in samples.items()}
    values["lowcpu_query_timestamp_seconds"] = clock
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "7h",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing],
    }
    given = [{"series": series, "values": each} for series, each in values.items()]
    test = {"interval": "2m", "input_series": given, "promql_expr_test": [check]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    run(promtool, "test", "rules", tmp_path / "test.yml")
