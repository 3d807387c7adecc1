"""The shipped config under the real tools of HTCondor 23.0 and 24.0, which have no test pool."""

import fcntl
import json
import os
import subprocess
import sys
import time

import pytest

from htcondor_lowcpu.condor.settings import KNOBS

from ..pool.roots import CACHE
from .tools import CHECKOUT, require, run

HOOKS = "/usr/libexec/htcondor-lowcpu/hooks"
POLICY = ("PREEMPT", "WANT_SUSPEND", "MAXJOBRETIREMENTTIME", "WANT_HOLD", "WANT_HOLD_SUBCODE")
POLICY += ("WANT_HOLD_REASON", "PREEMPT_VANILLA", "WANT_SUSPEND_VANILLA")
HOLDS = ["true", "false", "-1", "true", "1701", '"Stalled."', "true", "false"]
SITE_POLICY = """
PREEMPT = MY.Hot || MY.Cold
WANT_SUSPEND = MY.Hot || MY.Cold
MAXJOBRETIREMENTTIME = 60 * 60
WANT_HOLD = MY.Hot
WANT_HOLD_SUBCODE = 7
WANT_HOLD_REASON = "Too hot."
"""
SITES_OWN = ["true", "true", "3600", "true", "7", '"Too hot."', "true", "true"]
JUNK = ["", "flase", "two words", 'so"on )', ") (", "1 +", "$(", "$(NONE)", ')ab"', "a:b,c", "é%"]


def conda_tools(version):
    """The directory of that version's tools, fetched now if they are not in the cache."""
    home = CACHE / f"htcondor-utils-{version}"
    if not (home / "ready").exists():
        require("micromamba")
        if not os.access(CACHE if CACHE.exists() else CACHE.parent, os.W_OK):
            reason = f"{CACHE} is not writable: set LOWCPU_POOL_CACHE"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        CACHE.mkdir(exist_ok=True)
        with open(f"{home}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (home / "ready").exists():
                run("rm", "-rf", home)
                channel = ("--override-channels", "-c", "conda-forge")
                run(
                    "micromamba", "create", "-qy", "-p", home, *channel, f"htcondor-utils={version}"
                )
                (home / "ready").touch()
    return home / "bin"


class Node:
    """The staged config files, read in the order that a packaged HTCondor reads them."""

    def __init__(self, version, root):
        self.tools, self.root = conda_tools(version), root
        self.site = root / "etc/condor/config.d/60-site.conf"
        run(sys.executable, CHECKOUT / "packaging/stage.py", root)
        last = self.site.with_name("zz-lowcpu.conf")
        last.write_text(last.read_text().replace(" /usr/", f" {root}/usr/"))
        directories = f"{root}/usr/share/condor/config.d,{self.site.parent}"
        (root / "config").write_text(f"LOG = /log\nLOCAL_CONFIG_DIR = {directories}\n")
        self.environment = {"CONDOR_CONFIG": str(root / "config")}

    def configure(self, site):
        self.site.write_text(f"{site}\n", encoding="utf-8")

    def tool(self, name, *arguments):
        return run(self.tools / name, *arguments, env=self.environment, errors="replace")

    def get(self, knob, subsystem="STARTD"):
        command = [self.tools / "condor_config_val", "-subsystem", subsystem, knob]
        done = subprocess.run(command, capture_output=True, text=True, env=self.environment)
        assert done.returncode == 0 or done.stderr.startswith("Not defined"), done.stderr
        return done.stdout.strip() or None

    def evaluate(self, ad, names):
        lines = "".join(f"{name} = {value}\n" for name, value in ad.items())
        (self.root / "ad").write_text(f'MyType = "Machine"\n{lines}')
        return (
            self.tool("condor_status", "-ads", self.root / "ad", "-af:tV", *names)
            .strip()
            .split("\t")
        )

    def policy(self, **changes):
        """What the policy knobs give for a slot with a fresh verdict, after those changes."""
        now = int(time.time())
        slot = {
            "Activity": "Busy",
            "Hot": True,
            "Cold": False,
            "JobId": "12.0",
            "JobStart": 1000,
            "LowCPURun": "12.0@1000",
            "LowCPUState": "Stalled",
            "LowCPUEnforced": True,
            "_condor_privLowCPUReason": "Stalled.",
            "LowCPUSampleTime": now - 3600,
            "LowCPUVerdictExpires": now + 3600,
            **changes,
        }
        ad = {name: json.dumps(value) for name, value in slot.items() if value is not None}
        knobs = [*POLICY, *(n for n in self.get("STARTD_ATTRS").split() if n.startswith("LowCPU"))]
        values = self.tool("condor_config_val", "-subsystem", "STARTD", *knobs).splitlines()
        # As in the startd, the monitor's ad for a slot overrides STARTD_ATTRS.
        return self.evaluate({**dict(zip(knobs, values)), **ad}, POLICY)

    def prepare_hook(self):
        """The keyword and the hook that a starter uses for a job that names no keyword."""
        keyword = self.get("STARTER_JOB_HOOK_KEYWORD", "STARTER")
        keyword = keyword or self.get("STARTER_DEFAULT_JOB_HOOK_KEYWORD", "STARTER")
        return keyword, keyword and self.get(f"{keyword}_HOOK_PREPARE_JOB", "STARTER")


@pytest.fixture(scope="module", params=["23.0", "24.0"])
def node(request, tmp_path_factory):
    node = Node(request.param, tmp_path_factory.mktemp("node"))
    assert f"$CondorVersion: {request.param}." in node.tool("condor_version")
    return node


def test_the_sites_knobs_win_over_the_defaults(node):
    node.configure('LOWCPU_DEFAULT_LIMIT = 5\nLOWCPU_EXEMPT = $(LOWCPU_EXEMPT) || Owner == "bob"')
    knobs = ("LOWCPU_ENFORCE", "LOWCPU_DEFAULT_TIMEOUT", "LOWCPU_DEFAULT_LIMIT", "LOWCPU_LOG")
    assert list(map(node.get, knobs)) == ["requested", "1800", "5", "/log/LowCPULog"]
    job = {"Exempt": node.get("LOWCPU_EXEMPT"), "Owner": '"alice"', "JobUniverse": 5}
    changes = [{}, {"Owner": '"bob"'}, {"RequestGPUs": 1}, {"Cmd": '"/a/glidein_startup.sh"'}]
    exempt = [node.evaluate({**job, **change}, ["Exempt"])[0] for change in changes]
    assert exempt == ["false", "true", "true", "true"]


def test_the_monitor_joins_the_sites_cron_jobs(node):
    node.configure("STARTD_CRON_JOBLIST = SITE")
    assert node.get("STARTD_CRON_JOBLIST").split() == ["SITE", "LOWCPU"]
    assert "'/usr/libexec/htcondor-lowcpu/cron/monitor'" in node.get("STARTD_CRON_LOWCPU_ARGS")
    assert node.get("STARTD_CRON_LOWCPU_METRICS") is None
    assert node.get("STARTD_CRON_LOWCPU_METRICS", "STARTER") == "SUM:CPUPercent, SUM:BusyCPUs"


@pytest.mark.parametrize("site", ["", SITE_POLICY, "use POLICY: ALWAYS_RUN_JOBS"])
def test_a_fresh_verdict_holds(node, site):
    node.configure(site)
    assert node.policy() == HOLDS


@pytest.mark.parametrize(
    "change",
    [
        {"LowCPUState": "Low"},
        {"LowCPUState": None},
        {"LowCPUEnforced": False},
        {"LowCPUVerdictExpires": 1},
        {"LowCPUSampleTime": 1 << 40},
        {"JobId": "13.0"},
        {"JobStart": 1001},
        {"Activity": "Suspended"},
    ],
    ids=str,
)
def test_anything_less_leaves_the_sites_policy(node, change):
    node.configure(SITE_POLICY)
    assert node.policy(**change) == SITES_OWN


@pytest.mark.parametrize("mode", ["none", "two words"])
def test_a_mode_that_does_not_hold_overrides_a_verdict(node, mode):
    node.configure(f"LOWCPU_ENFORCE = {mode}")
    assert node.policy()[:4] == ["false", "false", "0", "false"]


def test_including_the_wiring_a_second_time_does_no_harm(node):
    node.configure(f"{SITE_POLICY}include : {node.root}/usr/share/htcondor-lowcpu/wiring.conf")
    assert node.policy() == HOLDS
    assert node.policy(LowCPUState="Low") == SITES_OWN


@pytest.mark.parametrize(
    ("site", "expected"),
    [
        ("", (None, None)),
        ("LOWCPU_PREPARE_HOOK = true", (None, None)),
        ("LOWCPU_CHAIN_PREPARE_JOB = /site", ("LOWCPU", f"{HOOKS}/chain-prepare-job")),
        ("LOWCPU_CHAIN_PREPARE_JOB = /site\nLOWCPU_PREPARE_HOOK = Off", ("LOWCPU", "/site")),
        ("LOWCPU_CHAIN_PREPARE_JOB = /site\nLOWCPU_PREPARE_HOOK = a b", ("LOWCPU", "/site")),
    ],
)
def test_the_prepare_hook_is_wired_only_when_chained(node, site, expected):
    node.configure(site)
    assert node.prepare_hook() == expected


@pytest.mark.parametrize("prefix", ["", "STARTER."])
@pytest.mark.parametrize("knob", ["STARTER_JOB_HOOK_KEYWORD", "STARTER_DEFAULT_JOB_HOOK_KEYWORD"])
def test_a_site_keeps_its_hook_keyword(node, prefix, knob):
    site = f"{prefix}{knob} = SITE\nSITE_HOOK_PREPARE_JOB = /site\n"
    node.configure(site)
    assert node.prepare_hook() == ("SITE", "/site")

    site += "LOWCPU_CHAIN_PREPARE_JOB = $(SITE_HOOK_PREPARE_JOB)\n"
    node.configure(site)
    assert node.prepare_hook() == ("SITE", f"{HOOKS}/chain-prepare-job")
    assert node.get("LOWCPU_CHAIN_PREPARE_JOB", "TOOL") == "/site"

    node.configure(site + "LOWCPU_PREPARE_HOOK = false")
    assert node.prepare_hook() == ("SITE", "/site")


def test_the_router_and_the_schedd_add_defaults_only_when_asked(node):
    node.configure("JOB_TRANSFORM_NAMES = Site")
    assert node.get("JOB_ROUTER_HOOK_KEYWORD", "JOB_ROUTER") is None
    assert node.get("LOWCPU_HOOK_TRANSLATE_JOB", "JOB_ROUTER") == f"{HOOKS}/translate-job"
    assert node.get("PIPE_BUFFER_MAX", "JOB_ROUTER") == "4194304"
    assert node.get("JOB_TRANSFORM_NAMES", "SCHEDD").split() == ["Site", "LowCPURetries"]
    node.configure("LOWCPU_SUBMIT_DEFAULTS = Yes")
    assert "LowCPUDefaults" in node.get("JOB_TRANSFORM_NAMES", "SCHEDD").split()


@pytest.mark.parametrize(
    ("daemons", "added"),
    [("MASTER, startd", 1), ("MASTER SCHEDD STARTD_2", 0), ("STARTD LOWCPU_INSPECTOR", 1)],
)
def test_the_inspector_is_started_once_and_only_beside_a_startd(node, daemons, added):
    node.configure(f"DAEMON_LIST = {daemons}\nLOWCPU_INSPECT = yes")
    assert node.get("DAEMON_LIST", "MASTER").count("LOWCPU_INSPECTOR") == added


def test_start_is_extended_only_when_asked(node):
    node.configure("START = MY.Hot")
    assert node.get("START") == "MY.Hot"
    node.configure("START = MY.Hot\nLOWCPU_OUTAGE_CLOSES = on")
    slot = {"Hot": "true", "LowCPUMonitorTime": "time()", "LowCPUSampleInterval": 10}
    slots = [
        {**slot, "LowCPUOutage": value, "Start": node.get("START")} for value in ("true", "false")
    ]
    assert [node.evaluate(each, ["Start"]) for each in slots] == [["false"], ["true"]]


@pytest.mark.parametrize("knob", ["SLOT_TYPE_1_START", "SLOT_TYPE_10_START"])
def test_a_slot_types_start_is_extended_too(node, knob):
    node.configure(f"{knob} = MY.Hot || MY.Cold")
    assert node.get(knob) == "MY.Hot || MY.Cold"
    node.configure(f"{knob} = MY.Hot || MY.Cold\nLOWCPU_OUTAGE_CLOSES = on")
    assert node.get("SLOT_TYPE_2_START") is None
    slot = {"Hot": "true", "LowCPUMonitorTime": "time()", "LowCPUSampleInterval": 10}
    slots = [
        {**slot, "LowCPUOutage": value, "Start": node.get(knob)} for value in ("true", "false")
    ]
    assert [node.evaluate(each, ["Start"]) for each in slots] == [["false"], ["true"]]
    for junk in JUNK:
        node.configure(f"{knob} = {junk}\nLOWCPU_OUTAGE_CLOSES = on")
        assert "LowCPUOutage" in node.get("START"), junk


@pytest.mark.parametrize("knob", [*KNOBS, "LOWCPU_CHAIN_PREPARE_JOB"])
def test_junk_in_a_knob_is_not_fatal_and_reaches_no_policy_knob(node, knob):
    """The startd exits on a policy knob that it cannot parse."""
    node.configure("")
    sound = node.tool("condor_config_val", *POLICY)
    for junk in JUNK:
        node.configure(f"LOWCPU_CHAIN_PREPARE_JOB = /site\n{knob} = {junk}")
        assert node.tool("condor_config_val", *POLICY) == sound, junk
