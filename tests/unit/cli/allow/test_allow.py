"""The command, with a queue and a condor_ssh_to_job of the test's own."""

import os
import time

import pytest

from htcondor_lowcpu.cli.allow import main, running
from htcondor_lowcpu.cli.errors import CommandError
from htcondor_lowcpu.condor.ads import bindings
from htcondor_lowcpu.condor.rules import rules_for
from htcondor_lowcpu.condor.settings import Settings

from ...condor.jobs import GPU_JOB
from ..queue import held

TIMEOUT, OUTPUT, ALLOWED = "LowCPUTimeout", "LowCPUOutputTimeout", "LowCPUAllowed"
CONFIRMED = {"LowCPURuleAllowed": 21600, "LowCPURuleTimeout": 21600}


@pytest.fixture(autouse=True)
def ssh(tmp_path, monkeypatch):
    """Its text can be replaced. It writes its arguments to the file `logins` beside it."""
    tool = tmp_path / "condor_ssh_to_job"
    tool.write_text(f'#!/bin/sh\necho "$*" >> {tmp_path}/logins\necho lowcpu-entered\nexec cat\n')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(running, "_POLL_SECONDS", 0.05)
    monkeypatch.setattr(running, "_STAGGER_SECONDS", 0)
    return tool


def allow(queue, *jobs, status=0):
    return queue.json("allow", *(jobs or ["7"]), "--timeout", "6h", status=status)["jobs"]


@pytest.mark.parametrize(
    ("attributes", "raised"),
    [
        ({}, [ALLOWED]),
        ({TIMEOUT: "30m"}, [TIMEOUT]),
        ({TIMEOUT: "30m", "RequestGPUs": 0}, [TIMEOUT]),
        ({TIMEOUT: "30m", "RequestGPUs": 1}, [TIMEOUT, ALLOWED]),
        ({TIMEOUT: 86400}, []),
        ({ALLOWED: 86400}, []),
        ({TIMEOUT: 60, OUTPUT: 60}, [TIMEOUT, OUTPUT]),
        ({OUTPUT: 60}, [OUTPUT, ALLOWED]),
        (held(), [ALLOWED]),
        ({**held(), TIMEOUT: 60}, [TIMEOUT]),
    ],
)
def test_a_timeout_is_set_only_where_the_job_has_set_it(queue, attributes, raised):
    job = queue.add(**attributes)
    (result,) = allow(queue)
    assert [name for name in (TIMEOUT, OUTPUT, ALLOWED) if str(job.get(name)) == "21600"] == raised
    assert result["outcome"] == ("released" if "HoldReason" in attributes else "queued")
    assert job["JobStatus"] == 1


SITES = {
    "requested": Settings(),
    "a long default": Settings("all", 43200),
    "a short default": Settings("all", 600, default_gpu_timeout=600, exempt=GPU_JOB),
    "bounds": Settings("all", 7200, max_timeout=3600),
    "no opting out": Settings("all", 600, min_limit=0.5),
}
JOBS = [
    {},
    {"RequestGPUs": 1},
    {"RequestGPUs": bindings().ExprTree("1 + 1"), TIMEOUT: 60},
    {"LowCPULimit": 5},
    {OUTPUT: 60},
    {TIMEOUT: 0},
    {TIMEOUT: "long"},
    {TIMEOUT: 86400},
    {TIMEOUT: bindings().ExprTree("RequestCpus * 60"), "RequestCpus": 1},
    {TIMEOUT: bindings().ExprTree("RequestCpus * 86400"), "RequestCpus": 1},
    {TIMEOUT: 7200, "LowCPUDefaulted": TIMEOUT},
]


@pytest.mark.parametrize("site", SITES.values(), ids=SITES)
@pytest.mark.parametrize("attributes", JOBS, ids=str)
def test_on_any_node_each_rule_gets_the_time_and_nothing_else_changes(queue, site, attributes):
    job = queue.add(**attributes)
    before = rules_for(job, site)
    allow(queue)
    after = rules_for(job, site)
    assert before.keys() == after.keys()
    for old, new in zip(before.values(), after.values()):
        assert (new.enforced, new.limit) == (old.enforced, old.limit)
        if old.enforced:
            assert new.timeout == max(old.timeout, min(21600, old.longest or 21600))


def held_a_moment_ago(queue, seconds=5, **attributes):
    """Its slot is still there."""
    last_run = {"LastPublicClaimId": "<n1>#1#2", "EnteredCurrentStatus": int(time.time()) - seconds}
    return queue.add(slot={"State": "Preempting"}, **held(), **last_run, **attributes)


def test_a_job_is_released_only_once_its_held_run_has_ended(queue, monkeypatch):
    job, statuses = held_a_moment_ago(queue), []

    def pause(_):
        statuses.append(job["JobStatus"])
        queue.slots = queue.slots * (len(statuses) < 3)

    monkeypatch.setattr(time, "sleep", pause)
    assert (allow(queue)[0]["outcome"], statuses) == ("released", [5, 5, 5])


def test_a_held_run_that_lives_on_keeps_only_its_own_job_held(queue, monkeypatch):
    monkeypatch.setattr(main, "_LAST_RUN_SECONDS", 0)
    jobs = held_a_moment_ago(queue, 4000), queue.add(**held())
    first, second = allow(queue, status=1)
    assert "has not ended yet" in first["message"] and second["outcome"] == "released"
    assert [(job["JobStatus"], job[ALLOWED]) for job in jobs] == [(5, 21600), (1, 21600)]
    assert "has not ended yet" in str(queue.json("explain", "7.0")["explanation"])
    assert "have not ended yet: 7.0." in str(queue.json("explain", "7")["explanation"])


@pytest.mark.parametrize(
    ("seconds", "attributes", "collected", "released"),
    [
        (40, {}, False, False),
        (60, {}, False, True),
        (60, {"JobMaxVacateTime": 300}, False, True),
        (60, {"JobMaxVacateTime": 300, "LastRemotePool": "other"}, False, False),
        (60, {}, True, False),
    ],
)
def test_without_the_nodes_word_the_vacate_time_and_the_collector_decide(
    queue, monkeypatch, seconds, attributes, collected, released
):
    def only_the_collector(pool, *_):
        if pool:
            raise CommandError("no answer")
        return queue.slots * collected

    monkeypatch.setattr(main, "_LAST_RUN_SECONDS", 0)
    monkeypatch.setattr("htcondor_lowcpu.cli.daemons.query_collector", only_the_collector)
    job = held_a_moment_ago(queue, seconds, **attributes)
    allow(queue, status=int(not released))
    assert (job["JobStatus"] == 1) == released


@pytest.mark.parametrize("job", [{**held(), "HoldReasonSubCode": 102}, {"JobStatus": 3}])
def test_other_holds_and_ended_jobs_are_left_alone(queue, job):
    ad = queue.add(**job)
    assert allow(queue)[0]["outcome"] == "left"
    assert (ad["JobStatus"], ALLOWED in ad) == (job["JobStatus"], False)


def test_a_refusal_and_a_missing_job_stop_no_other(queue, ssh):
    queue.add(Owner="bob", slot={})
    queue.add(Owner="bob", **held(), **{TIMEOUT: 86400})
    queue.add()
    outcomes = {job["job"]: job["outcome"] for job in allow(queue, "7", "8.1", status=1)}
    assert outcomes == {"7.0": "failed", "7.1": "failed", "7.2": "queued", "8.1": "failed"}
    assert not ssh.with_name("logins").exists()


def test_ids_and_a_constraint_must_both_match_and_a_sweep_is_one_line(queue):
    for number in range(30):
        queue.add(Size=number)
    queue.add(8, Size=20)
    said = queue.printed("allow", "7", "-constraint", "Size >= 10", "--timeout", "90")
    assert said.endswith(" 7.17 and 12 more: any timeout raised to at least 1m 30s.\n")
    assert said.count("\n") == 1 and sum(ALLOWED in job for job in queue.jobs) == 20


def test_the_bound_in_a_hold_is_told(queue):
    queue.add(**held("cause=sleep timeout=60 max=3600"))
    assert allow(queue)[0]["narrowed_to"] == 3600


@pytest.mark.parametrize(("timeout", "narrowed"), [(21600, None), (3600, 3600)])
def test_a_running_job_is_told_what_its_node_confirms(queue, ssh, timeout, narrowed):
    job = queue.add(slot={**CONFIRMED, "LowCPURuleTimeout": timeout}, **{TIMEOUT: 60})
    (result,) = allow(queue, "7", "-name", "ap")
    assert (result["outcome"], result["narrowed_to"], job[TIMEOUT]) == ("running", narrowed, 21600)
    assert (
        ssh.with_name("logins").read_text()
        == "-name ap 7.0 echo lowcpu-entered && grep lowcpu-allow=21600\n"
    )


@pytest.mark.parametrize(
    "slot", [{"LowCPUEnforced": False}, {"OpSys": "WINDOWS", "LowCPUMonitorTime": 1}]
)
def test_a_run_that_cannot_be_held_needs_no_login(queue, ssh, slot):
    job = queue.add(slot=slot)
    assert "no rule can hold this run" in allow(queue)[0]["message"]
    assert not ssh.with_name("logins").exists() and TIMEOUT not in job


@pytest.mark.parametrize(
    ("cause", "attribute", "figures"),
    [
        ("silent", OUTPUT, {"LowCPURuleOutputTimeout": 21600}),
        ("idle-gpu", "LowGPUTimeout", {"LowGPURuleTimeout": 21600, "LowGPUEnforced": True}),
    ],
)
def test_in_a_stall_by_another_rule_the_cpu_rule_is_not_turned_on(queue, cause, attribute, figures):
    stall = {"LowCPUState": "Stalled", "LowCPUCause": cause, "LowCPURuleAllowed": 21600}
    job = queue.add(slot={**stall, **figures}, **{attribute: 60})
    (result,) = allow(queue)
    assert (job[attribute], TIMEOUT in job, result["narrowed_to"]) == (21600, False, None)


def test_without_the_nodes_word_it_is_a_failure(queue, monkeypatch):
    monkeypatch.setattr(running, "PATIENCE_SECONDS", 1)
    monkeypatch.setattr(running, "ENTERING_SECONDS", 0.5)
    job = queue.add(slot={"LowCPURuleAllowed": 3600})
    assert "was entered, but no word came" in allow(queue, status=1)[0]["message"]
    assert job[ALLOWED] == 21600


@pytest.mark.parametrize("address", ["<n1>", "<n1?CCBID=cm#7>"])
def test_a_login_that_gets_no_answer_is_given_up_and_ccb_is_named(queue, ssh, monkeypatch, address):
    monkeypatch.setattr(running, "ENTERING_SECONDS", 0.1)
    ssh.write_text("#!/bin/sh\nexec sleep 900\n")
    queue.add(slot={}, StartdIpAddr=address)
    said = allow(queue, status=1)[0]["message"]
    assert "it got no answer in" in said and ("behind CCB" in said) == ("CCBID" in address)


def test_a_failed_login_is_told_as_text(queue, ssh):
    ssh.write_text("#!/bin/sh\nprintf 'no \\033[2Jroute' >&2; exit 1\n")
    queue.add(slot={})
    said = queue.printed("allow", "7", "--timeout", "6h", status=1)
    assert "keeps its old timeout, because condor_ssh_to_job failed: no ?[2Jroute." in said


def test_an_account_without_a_shell_is_not_told_to_try_again(queue, ssh):
    ssh.write_text("#!/bin/sh\necho This account is currently not available.; exit 1\n")
    queue.add(slot={})
    said = allow(queue, status=1)[0]["message"]
    assert "an account without a shell" in said and "try again" not in said


def test_a_missing_tool_is_named(queue, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    queue.add(slot={})
    assert "cannot run condor_ssh_to_job" in allow(queue, status=1)[0]["message"]


def test_a_job_that_is_only_starting_is_entered_again(queue, ssh):
    ssh.write_text('#!/bin/sh\n[ ! -e "$0.1" ] || { : > "$0.2"; exec cat; }\n: > "$0.1"; exit 1\n')
    queue.add(slot={}, JobCurrentStartDate=int(time.time()))
    query = queue.query_collector

    def confirm_after_the_second_login(*arguments):
        if ssh.with_suffix(".2").exists():
            queue.slots[0].update(CONFIRMED)
        return query(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("htcondor_lowcpu.cli.daemons.query_collector", confirm_after_the_second_login)
        assert allow(queue)[0]["outcome"] == "running"


def test_a_job_that_is_held_meanwhile_is_released(queue, monkeypatch):
    job = queue.add(slot={})

    def too_late(_queue, _jobs, _seconds):
        job.update(held())
        return {(7, 0): "it is not running"}

    monkeypatch.setattr(running, "extend", too_late)
    assert allow(queue)[0]["outcome"] == "released"
    assert (job["JobStatus"], job[ALLOWED]) == (1, 21600)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("7 --timeout soon", 2, "is not a number of seconds"),
        ("7 --timeout 0", 2, "must be over 0"),
        ("7 --timeout 31d", 2, "over the maximum"),
        ("--timeout 1h", 2, "name the jobs"),
        ("alice --timeout 1h", 2, "is not a job id"),
        ("-constraint (( --timeout 1h", 2, "is not a ClassAd expression"),
        ("9 --timeout 1h", 1, "has no such job"),
    ],
)
def test_bad_input_changes_nothing(queue, arguments, status, words):
    job = queue.add()
    assert words in queue.printed("allow", *arguments.split(), status=status)
    assert ALLOWED not in job
