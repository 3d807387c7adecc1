"""The audit on real HTCondor output, with the schedd restarted under a metered job."""

import json
from types import SimpleNamespace

import pytest

from ...pool.machine import wait_for
from ...pool.pool import HISTORY, PAYLOAD, TRANSFERRED, Pool

PERCENT, SECONDS = 30, 45
COUNTED_TWICE = 5  # At least.
SLACK = 3  # HTCondor cuts each counter to whole seconds, and both it and the monitor sample.
LOG = "/home/alice/events.log"
CONFIG = """
STARTER_INITIAL_UPDATE_INTERVAL = 1
STARTER_UPDATE_INTERVAL = 1
SHADOW_QUEUE_UPDATE_INTERVAL = 1
PID_SNAPSHOT_INTERVAL = 1
JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history
"""
COLUMNS = (
    "ClusterId ProcId Owner NumJobStarts NumShadowStarts RemoteUserCpu RemoteSysCpu "
    "CumulativeRemoteUserCpu CumulativeRemoteSysCpu RemoteWallClockTime LastRemoteHost"
)
FORMATS = "".join(f"-format '%v ' {name} " for name in COLUMNS.split()) + "-format '%s\\n' Cmd"
CHECKPOINTING = """#!/bin/sh
echo x >> state
/opt/payload work:10:6
test "$(wc -l < state)" -gt 2 || exit 85
"""


def audit(pool, line):
    user = "root" if "--measured" in line else "alice"  # The run history is private.
    done = pool.run(line, user, check=False)
    assert done.stderr == ""
    return done.returncode, {job["job"]: job for job in map(json.loads, done.stdout.splitlines())}


@pytest.fixture(scope="module", params=["25-plain", "23-plain"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def scene(kind):
    with Pool.of_kind(kind, CONFIG) as pool:
        pool.write("/opt/checkpointing", CHECKPOINTING, 0o755)
        metered = pool.submit(f"meter:audit work:{PERCENT}:{SECONDS} work:2:reconnected", log=LOG)

        def counted():
            ad = pool.job(metered)
            return ad["CumulativeRemoteUserCpu"] + ad["CumulativeRemoteSysCpu"] >= COUNTED_TWICE

        wait_for("HTCondor to count some CPU", counted)
        queue = audit(pool, "condor_q -long | condor_lowcpu audit --json")
        pool.run("condor_restart -fast -schedd")
        wait_for("a reconnect", lambda: "Job reconnected" in pool.read(LOG))
        pool.run([PAYLOAD, "note:reconnected"])
        checkpointing = pool.submit(
            executable="/opt/checkpointing",
            checkpoint_exit_code=85,
            transfer_checkpoint_files="state",
            log=LOG,
            **TRANSFERRED,
        )
        ended = "condor_history -af ClusterId"
        wait_for("both jobs to end", lambda: len(pool.run(ended).stdout.split()) == 2)
        wait_for("the monitor's records", lambda: len(pool.history()) == 2)
        yield SimpleNamespace(pool=pool, metered=metered, checkpointing=checkpointing, queue=queue)


def test_the_monitor_sides_with_the_audit_against_htcondors_total(scene):
    status, jobs = audit(scene.pool, f"condor_lowcpu audit --json --measured {HISTORY} </dev/null")
    job = jobs[scene.metered]
    assert (status, job["findings"]) == (1, ["double-counted"])
    assert job["reported_cpu_seconds"] >= job["cpu_seconds"] + COUNTED_TWICE
    true_cpu = float(scene.pool.read("/tmp/meter-audit").split()[-1])  # By the job's own clock.
    assert true_cpu > COUNTED_TWICE + SLACK
    assert job["cpu_seconds"] == pytest.approx(true_cpu, abs=SLACK)
    assert job["measured_cpu_seconds"] == pytest.approx(true_cpu, abs=SLACK)
    assert (job["measured_runs"], job["measured_complete"]) == (1, True)
    assert job["wall_seconds"] >= SECONDS
    assert jobs[scene.checkpointing]["findings"] == []


@pytest.mark.parametrize(
    "source",
    [
        "cat $(condor_config_val HISTORY)",
        "gzip -c $(condor_config_val HISTORY)",
        "condor_history -long",
        "condor_history -json",
        "condor_history -jsonl",
        f"condor_history -af:h {COLUMNS}",
        f"condor_history -af:ht {COLUMNS}",
        f"condor_history -af:jh, {COLUMNS.split(maxsplit=2)[2]}",
        f"condor_history -af:lj {COLUMNS.split(maxsplit=2)[2]}",
        f"(echo condor_history -af {COLUMNS}; condor_history -af {COLUMNS})",
        "condor_history -long | grep -E '^(ClusterId|ProcId|Num|.*Remote|Activation)'",
        f"(printf '%s\\n' \"condor_history {FORMATS}\"; condor_history {FORMATS})",
        "condor_history -xml",
        f"cat {LOG}",
    ],
    ids=lambda source: "".join(source.split()[:2]),
)
def test_every_form_of_output_gives_the_schedds_answer(scene, source):
    def answer(line):
        status, jobs = audit(scene.pool, line)
        return status, {name: (job["cpu_seconds"], job["findings"]) for name, job in jobs.items()}

    expected = answer("condor_lowcpu audit --json -name ep.test")
    assert len(expected[1]) == 2
    assert answer(f"{source} | condor_lowcpu audit --json") == expected


def test_the_log_shows_one_run_with_its_checkpoints(scene):
    _, jobs = audit(scene.pool, f"condor_lowcpu audit --json {LOG} --measured {HISTORY}")
    job = jobs[scene.checkpointing]
    (run,) = job["runs"]
    assert (run["host"], run["checkpoints"], run["ended"]) == ("ep.test", 2, "exited 0")
    assert job["measured_runs"] == 1


@pytest.mark.parametrize("knob", ["JOB_EPOCH_HISTORY", "EVENT_LOG"])
def test_epochs_and_an_xml_log_give_the_text_logs_runs(scene, knob):
    _, expected = audit(scene.pool, f"condor_lowcpu audit --json {LOG}")
    _, jobs = audit(scene.pool, f"condor_lowcpu audit --json $(condor_config_val {knob})")
    for name, job in expected.items():
        (run,), (other,) = job["runs"], jobs[name]["runs"]
        assert (other["host"], other["cpu_seconds"]) == (run["host"], run["cpu_seconds"])
        assert other["wall_seconds"] == pytest.approx(run["wall_seconds"], abs=SLACK)


def test_a_job_that_has_just_started_is_not_judged(scene):
    status, jobs = scene.queue
    assert (status, jobs[scene.metered]["findings"]) == (0, ["unchecked"])


def test_the_query_options_choose_jobs(scene):
    def chosen(options):
        return list(audit(scene.pool, f"condor_lowcpu audit --json {options}")[1])

    newest, oldest = chosen("-limit 5")
    assert chosen("-limit 1") == chosen(f"-since {oldest}") == [newest]
    assert chosen("-constraint 'NumShadowStarts > 1'") == [scene.metered]
    assert chosen("-since 2001-01-01") == [newest, oldest]
    assert chosen("-since 2099-01-01") == []


def test_output_with_no_header_is_refused(scene):
    done = scene.pool.run(f"condor_history -af {COLUMNS} | condor_lowcpu audit", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "-af:h" in done.stderr
