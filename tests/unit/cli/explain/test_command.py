"""The command, with a schedd of the test's own."""

import json
import subprocess
import sys

PROGRAM = """
import sys
from unittest import mock
from htcondor_lowcpu.cli import daemons
from htcondor_lowcpu.cli.main import main
from htcondor_lowcpu.condor import ads
daemons.schedd = lambda *_: mock.Mock(query=lambda _: [ads.bindings().ClassAd(sys.argv[1])])
sys.exit(main(["explain", "--json", "7.0"]))
"""
# Newer bindings give up after so many steps, so each step is a slow one.
ENDLESS = "; ".join(f"A{n} = A{n + 1} + A{n + 1}" for n in range(16))
ENDLESS += f'; A16 = int(regexp("(a+)+$", "{"a" * 20}b"))'
HELD = "JobStatus = 5; HoldReasonCode = 21; HoldReasonSubCode = 1701"


def explain(attributes):
    command = [sys.executable, "-c", PROGRAM, f"[ClusterId = 7; ProcId = 0; {attributes}]"]
    return json.loads(subprocess.check_output(command, timeout=60))


def test_an_owners_expression_is_evaluated():
    told = explain("JobStatus = 1; LowCPUTimeout = 10 * 60; LowCPULimit = 2")
    assert "under 2% of a core for 10m" in told["explanation"][-1]


def test_an_endless_expression_does_not_hide_the_hold_or_its_cause():
    reason = 'HoldReason = "Idle. [cause=lock timeout=60]"'
    told = explain(f"{HELD}; {reason}; LowCPURetries = A0; {ENDLESS}")
    assert (told["situation"], told["cause"]) == ("held-stalled", "lock")
    assert told["explanation"][-1].startswith("Its expressions could not be evaluated")
