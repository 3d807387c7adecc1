"""The administrator's guide's examples, taken from the page and run as they stand."""

import re

import pytest

from ...pool.machine import wait_for
from ...pool.pool import CHECKOUT, PAYLOAD, Pool
from ...pool.watch import REMOVED, Watch

NAMES = ("admin-guide", "access-points")
PAGES = "".join((CHECKOUT / f"docs/{name}.md").read_text() for name in NAMES)
BLOCKS = re.findall(r"(?ms)^```\w*\n(.*?)^```", PAGES)
SITE_FILE = "/etc/condor/config.d/50-lowcpu.conf"
ONE_HOST = """
sudo() { "$@"; }
set -e
"""


def block(start):
    (found,) = [each for each in BLOCKS if each.startswith(start)]
    return found


@pytest.mark.parametrize("kind", ["23", "25"])
def test_from_recording_to_enforcing(kind):
    with Pool(kind, install=False) as pool:

        def configure(lines):
            pool.write(SITE_FILE, pool.read(SITE_FILE) + lines)
            return pool.run(ONE_HOST + block("sudo condor_reconfig")).stdout

        watch = Watch(pool)
        watch.submit("worker", "work:5:9999")
        watch.submit("asked", "hang")
        physics = {"AcctGroup": '"physics"'}
        watch.submit("set_nothing", "hang", physics)
        watch.submit("no_group", "hang", {})
        watch.submit("monitoring", "hang", physics, user="bob")
        pool.copy(pool.path(PAYLOAD), "/opt/pilot_study.sh")
        watch.submit("study", "hang", physics, executable="/opt/pilot_study.sh")
        pool.run("rpm -i --nodeps /root/lowcpu.rpm")
        too_soon = pool.run("condor_lowcpu check", check=False).stdout
        assert too_soon.endswith("This node will not work: 1 error.\n")
        assert "Run condor_reconfig." in too_soon

        said = configure(block("LOWCPU_ENFORCE = none"))
        assert "This node will work." in said
        assert "silent" not in said
        watch.until_state("asked", "Stalled")
        watch.assert_undisturbed("asked")
        pool.run(["condor_rm", watch.ids["asked"]])
        wait_for("its record", pool.history)
        suggest, weekly = (each for each in BLOCKS if each.startswith("condor_lowcpu report"))
        assert "No rule is suggested" in pool.run(ONE_HOST + suggest, check=False).stdout
        assert "1 run stalled" in pool.run(ONE_HOST + weekly).stdout
        assert pool.path("/root/report.html").exists()

        rule = block("# The records have").replace("1800", "8")
        rule += block("LOWCPU_EXEMPT = $(LOWCPU_STANDARD")
        rule += "LOWCPU_OUTAGE_GRACE = 0\n" + block("LOWCPU_OUTAGE_CLOSES") + block("LOWCPU_MAX")
        configure(rule.replace("monitoring", "bob") + block("LOWCPU_ENFORCE = all"))
        watch.until_held("set_nothing")
        for name, waiver in (("monitoring", "exempt"), ("study", "exempt"), ("no_group", None)):
            watch.until_state(name, "Stalled")
            assert watch.seen[name][-1].get("LowCPURuleWaiver") == waiver
            watch.assert_undisturbed(name)
        configure(
            block("LOWCPU_EXEMPT = $(LOWCPU_IS")
            + block("LOWCPU_DEFAULT_TIMEOUT = if").replace("7200", "9")
        )
        watch.until_held("study")
        assert "over the last 9s (site default: 5%)" in watch.ads["study"]["HoldReason"]
        watch.assert_undisturbed("worker")

        pool.run(f"kill {pool.monitor_pid()}")  # As after an upgrade: the next comes in 5 s.
        assert pool.run("condor_lowcpu check").stdout.endswith("This node will work.\n")

        pool.run(["condor_rm", "-all"])
        pool.reconfigure(block("SYSTEM_").replace("86400", "15") + "PERIODIC_EXPR_INTERVAL = 1")
        job = watch.submit("overdue", "hang", LowCPUTimeout=6)
        watch.until("a hold", lambda: watch.holds("overdue"))
        pool.run(block("condor_release"))
        assert pool.wait_for_status(job, REMOVED)["NumHolds"] == 2
