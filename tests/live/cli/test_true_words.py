"""What the history and the commands say, beside what HTCondor really did. One pool a series."""

import json

import pytest

from ...pool.machine import wait_for
from ...pool.pool import HISTORY, OPEN_POOL, TRANSFERRED, Pool

SITE = """
LOWCPU_ENFORCE_IF = Owner =?= "alice"
LOWCPU_DEFAULT_LIMIT = min({5 * RequestCpus, 100})
START = TARGET.InPilot =!= true
STARTER_UPDATE_INTERVAL = 3
SENDMAIL = /opt/sendmail
"""
SCRIPTS = {
    "polite": "trap 'exit 0' TERM; sleep 999 & wait",
    "stubborn": "trap '' TERM; exec sleep 999",
    "waits": "until [ -e /opt/end ]; do sleep 1; done",
    "crashes": "sleep 10; kill -9 $$",
    "sendmail": "cat > /tmp/mail.$$; mv /tmp/mail.$$ /tmp/sent.$$",
}
JOBS = {
    "succeeds": {"arguments": "sleep:10"},
    "own_code": {"arguments": "sleep:10 exit:3", "success_exit_code": 3},
    "fails": {"arguments": "sleep:10 exit:3"},
    "crashes": {"executable": "/opt/crashes"},
    "removed": {"executable": "/opt/polite"},
    "checkpointed": {"arguments": "checkpoint:1 hang", "checkpoint_exit_code": 85, **TRANSFERRED},
    "starter_killed": {"arguments": "hang", "ExitCode": 0, "max_retries": 0},
    "rerun": {"executable": "/opt/waits"},
    "pilot": {"arguments": "sleep:15", "InPilot": "true"},
    "stubborn": {
        "executable": "/opt/stubborn",
        "LowCPUTimeout": 8,
        "UidDomain": '"lab.test"',
        "job_max_vacate_time": 600,
    },
}
ENDINGS = {
    **{name: ["success"] for name in ("succeeds", "own_code", "pilot")},
    **{name: ["killed"] for name in ("crashes", "removed", "checkpointed")},
    "fails": ["failure"],
    "starter_killed": [None],
    "rerun": ["killed", "success"],
}
PRINT_FORMAT = """SELECT NOSUMMARY
   ClusterId AS " ID" NOSUFFIX WIDTH AUTO PRINTAS JOB_ID
   Owner AS "OWNER NAME" WIDTH -10
   interval(int(RemoteUserCpu)) AS "    CPU TIME" WIDTH 12
   interval(int(RemoteWallClockTime)) AS "   WALL TIME" WIDTH 12
SUMMARY NONE
"""


def endings(pool, job):
    pilots = pool.run("cat /srv/ep2/log/lowcpu_history.jsonl", check=False).stdout
    records = [*pool.history(), *map(json.loads, pilots.splitlines())]
    return [record["ending"] for record in records if record["job"] == job]


@pytest.fixture(scope="module", params=["25-plain", "23-plain"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def pool(kind):
    with Pool.of_kind(kind, SITE + OPEN_POOL, start=False) as pool:
        for name, script in SCRIPTS.items():
            pool.write(f"/opt/{name}", f"#!/bin/sh\n{script}\n", 0o755)
        pool.start()
        pool.add_node(config="START = TARGET.InPilot =?= true\n", user="bob")
        yield pool


@pytest.fixture(scope="module")
def jobs(pool):
    jobs = {name: pool.submit(**commands) for name, commands in JOBS.items()}
    for name in "removed", "checkpointed", "starter_killed", "rerun":
        wait_for(f"{name} to be named", lambda name=name: pool.slot(jobs[name]).get("LowCPURun"))
        slot = pool.wait_for_state(jobs[name], "Low")
        if name == "starter_killed":
            pattern = f"^condor_starter .*-a {slot['Name'].partition('@')[0]} "
            starters = pool.run(["pgrep", "-u", "root,condor", "-of", pattern]).stdout
            pool.killed.append(starters.strip())
            pool.run(["kill", "-KILL", starters.strip()])
    pool.run(["condor_rm", jobs["removed"], jobs["checkpointed"]])
    pool.run(["condor_vacate_job", jobs["rerun"]])
    wait_for("the first run's record", lambda: endings(pool, jobs["rerun"]))
    wait_for("a second run", lambda: pool.slot(jobs["rerun"]).get("LowCPURun"))
    pool.write("/opt/end", "")
    for name, expected in ENDINGS.items():
        wait_for("its records", lambda n=name, e=expected: len(endings(pool, jobs[n])) >= len(e))
    pool.endings = {name: endings(pool, jobs[name]) for name in ENDINGS}
    pool.wait_for_status(jobs["stubborn"], 5)
    return jobs


@pytest.mark.parametrize("name", ENDINGS)
def test_the_history_says_how_each_run_ended(pool, jobs, name):
    assert pool.endings[name] == ENDINGS[name]


def test_a_held_job_that_is_still_vacating_is_not_running(pool, jobs):
    job = jobs["stubborn"]
    wait_for("the collector to hear", lambda: pool.lowcpu("status", job)["vacating_jobs"])
    assert pool.lowcpu("status", job)["jobs"] == []
    assert f"still vacating: {job} on slot" in pool.run(["condor_lowcpu", "status"]).stdout


def test_explain_gives_the_cause_that_a_held_jobs_ad_lacks(pool, jobs):
    ad = pool.wait_for_status(jobs["stubborn"], 5)
    assert "LowCPUCause" not in ad
    assert f"[cause={pool.lowcpu('explain', jobs['stubborn'])['cause']} " in ad["HoldReason"]


def test_mail_goes_to_the_domain_that_the_schedd_uses(pool, jobs):
    pool.submit("exit:0", universe="scheduler", notification="always", UidDomain='"lab.test"')
    to_alice = "grep -h '^To: alice' /tmp/sent.*"
    sent = wait_for("the schedd's mail", lambda: pool.run(to_alice, check=False).stdout)
    (mail,) = pool.lowcpu("notify", "--dry-run", user="root")["mails"]
    assert mail["to"] == ["alice@lab.test"] and "To: alice@lab.test" in sent


@pytest.mark.parametrize("kind", ["25-plain"], indirect=True)  # They came with HTCondor 25.11.
def test_a_data_slot_is_no_job(pool, jobs):
    pool.run("echo x > common", "alice")
    job = pool.submit("hang", count=2, CommonInputFiles='"common"', **TRANSFERRED)
    cluster = job.partition(".")[0]

    def named():
        slots = [s for s in pool.slots() if s.get("JobId", "").startswith(f"{cluster}.")]
        return slots if len(slots) == 3 and all(s.get("LowCPURun") for s in slots) else None

    (data,) = [s for s in wait_for("two jobs and a data slot", named) if s.get("IsDataSlot")]
    listed = f'condor_status -const \'split(JobId, ".")[0] == "{cluster}"\' -af Name'
    wait_for("the collector to hear", lambda: len(pool.run(listed).stdout.split()) == 3)
    assert sorted(j["job"] for j in pool.lowcpu("status", cluster)["jobs"]) == [
        job,
        f"{cluster}.1",
    ]
    assert pool.lowcpu("explain", data["JobId"])["figures"]["slot"].startswith("slot")
    monitor = pool.monitor_pid()
    pool.run(["kill", "-TERM", str(monitor)])  # It records every run that it has.
    wait_for("a new monitor", lambda: pool.monitor_pid() != monitor)
    assert endings(pool, job) == [None]
    assert not [record for record in pool.history() if record["slot"].startswith("data")]


def test_report_finds_condor_fetchlog_off_the_path(pool, jobs):
    environment = {"PATH": "/usr/bin"}
    assert pool.run("command -v condor_fetchlog", check=False, env=environment).returncode
    report = pool.lowcpu("report", "-pool", "127.0.0.1", user="root", env=environment)
    assert "ep.test" in report["nodes"]["read"]


def test_audit_reads_what_a_print_format_prints(pool, jobs):
    pool.wait_for_status(jobs["succeeds"], 4)
    pool.write("/opt/format", PRINT_FORMAT)
    command = ["condor_history", "-pr", "/opt/format", jobs["succeeds"]]
    table = wait_for("the history", lambda: "alice" in (out := pool.run(command).stdout) and out)
    done = pool.run("condor_lowcpu audit --json -", input=f"{table}\n{PRINT_FORMAT}")
    job = json.loads(done.stdout)
    assert (job["job"], job["owner"]) == (jobs["succeeds"], "alice")
    assert job["wall_seconds"] == pool.job(jobs["succeeds"])["RemoteWallClockTime"]
    assert "skipped" not in done.stderr


def said(pool, *subjects):
    findings = pool.lowcpu("check", user="root")["findings"]
    return [
        (f["level"], f"{f['message']} {f['fix']}") for f in findings if f["subject"] in subjects
    ]


def test_check_shows_the_default_and_whom_it_binds(pool):
    (_, default), (_, whom) = said(pool, "knobs", "files")
    assert "the default is (min({5 * RequestCpus, 100}))% of a core for 30m." in default
    assert "LOWCPU_ENFORCE_IF" in whom and 'Owner =?= "alice"' in whom


def test_check_names_misspelt_knobs_and_a_history_that_cannot_be_written(pool, jobs):
    knobs = "STARTD.LOWCPU_DEFAULT_TIMOUT = 1\nlow_cpu_enforce = all\nLOWCPU_TIMEOUT = 1\n"
    knobs += "LOWCPU_VIPS = false\nLOWCPU_EXEMPT = $(LOWCPU_VIPS)\n"
    pool.write("/etc/condor/config.d/70-change.conf", knobs)
    pool.run(["chown", "root", HISTORY])
    try:
        found = [each for each in said(pool, "knobs", "files") if each[0] != "ok"]
    finally:
        pool.write("/etc/condor/config.d/70-change.conf", "")
        pool.run(["chown", "condor", HISTORY])
    assert [(level, words.split()[0], words.split()[-2]) for level, words in found[:3]] == [
        ("error", "LOWCPU_DEFAULT_TIMOUT", "LOWCPU_DEFAULT_TIMEOUT"),
        ("warning", "LOWCPU_TIMEOUT", "LOWCPU_DEFAULT_TIMEOUT"),
        ("error", "LOW_CPU_ENFORCE", "LOWCPU_ENFORCE"),
    ]
    ((level, words),) = found[3:]
    assert level == "error" and f"cannot write LOWCPU_HISTORY, {HISTORY}." in words
