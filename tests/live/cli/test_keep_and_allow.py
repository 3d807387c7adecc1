"""What an owner does about a hold: read the output that was kept, or allow more time.

HTCondor's update intervals are its defaults, and one node is a pilot's, without root.
The pool has no cgroups. In one without a memory controller, a starter may take ten minutes to
report to its startd, and until then HTCondor can neither enter the job nor fetch its files.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ...pool.machine import wait_for
from ...pool.pool import LOG, Pool
from ...pool.watch import COMPLETED, HELD, RUNNING

STORE = "/var/spool/condor/lowcpu_output"
TIMEOUT = 75
SITE = """
LOWCPU_ENFORCE = all
LOWCPU_MAX_TIMEOUT = 2h
START = TARGET.OnPilot =!= true
"""
PILOT = """
START = TARGET.OnPilot =?= true
NUM_CPUS = 4
CCB_ADDRESS = $(COLLECTOR_HOST)
SEC_USE_FAMILY_SESSION = true
USE_SHARED_PORT = true
SHARED_PORT_PORT = 0
SEC_TOKEN_DIRECTORY = /home/carol/tokens
STARTD.SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS
MASTER.SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS
SHARED_PORT.SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS
"""
SECRET = "step-7-of-9"
PROGRAMS = {
    "hangs": rf"""
        printf 'begun\n{SECRET} \033[2J\n'; echo 'no route' >&2
        mkdir part; echo 42 > part/result; exec sleep 900""",
    "talkative": "head -c 11000000 /dev/zero | tr '\\0' x; echo; echo the end; exec sleep 900",
    "ends": "echo begun; exec /opt/payload until:$1",
    "pretends": "exec sh -c 'sleep 900 | grep lowcpu-allow=3600'",
}


@pytest.fixture(scope="module", params=["23", "25"])
def kind(request):
    return request.param


def lowcpu(pool, arguments, user="alice"):
    return pool.run(f"condor_lowcpu {arguments}", user, check=False, timeout=300)


def copies(pool, job):
    return [f"{STORE}/{path.name}" for path in sorted(pool.path(STORE).glob(f"{job}-*"))]


def submit(pool, program, name, user="alice", **commands):
    files = {"output": f"{name}.out", "error": f"{name}.err", "LowCPUTimeout": TIMEOUT}
    pool.ids[name] = pool.submit(name, user, executable=f"/opt/{program}", **files | commands)


def start_pilot(pool):
    pool.run(
        "install -d -m 700 -o carol /home/carol/tokens && cd /home/carol/tokens && "
        "condor_token_create -identity condor@ep.test > pool && chown carol pool && chmod 600 pool"
    )
    pool.add_node(config=PILOT, user="carol")
    wait_for("the pilot", lambda: "ep2.test" in pool.run("condor_status -af Machine").stdout)


@pytest.fixture(scope="module")
def pool(kind):
    with Pool(kind, False, SITE) as pool:
        for name, script in PROGRAMS.items():
            pool.write(f"/opt/{name}", f"#!/bin/sh\n{script}\n", 0o755)
        start_pilot(pool)
        ids = pool.ids = {}
        pool.write("/home/alice/held.out", "an earlier result\n", 0o666)
        submit(pool, "hangs", "held", transfer_output_files="missing, part, part/result")
        submit(pool, "hangs", "held_on_pilot", OnPilot="true")
        submit(pool, "talkative", "talkative")
        submit(pool, "hangs", "streamed", stream_output="true", stream_error="true")
        submit(pool, "pretends", "pretends")
        submit(pool, "ends", "recovers")
        submit(pool, "ends", "saved")
        submit(pool, "ends", "saved_on_pilot", OnPilot="true")
        submit(pool, "ends", "narrowed")
        submit(pool, "hangs", "no_login", NoLogin="true")
        submit(pool, "hangs", "queued", requirements="false")
        submit(pool, "hangs", "by_hand", hold="true")
        pool.reconfigure("SCHEDD_ENABLE_SSH_TO_JOB = MY.NoLogin =!= true")
        pool.own_file = pool.read("/home/alice/held.out")
        for name in ("saved", "saved_on_pilot", "narrowed", "no_login"):
            pool.wait_for_status(ids[name], RUNNING)

        requests = {
            "saved": (f"{ids['saved']} {ids['saved_on_pilot']} --timeout 1h --json",),
            "narrowed": (f"{ids['narrowed']} --timeout 6h", "root"),
            "no_login": (f"{ids['no_login']} --timeout 1h",),
            "stranger": (f"{ids['held']} --timeout 1h", "bob"),
        }
        with ThreadPoolExecutor() as threads:
            asked = threads.map(lambda a: lowcpu(pool, f"allow {a[0]}", *a[1:]), requests.values())
            pool.allowed = dict(zip(requests, asked))
        # The allowances must outlast the monitor.
        pool.run(f"kill -KILL {pool.monitor_pid()}")

        wait_for("a copy of the job that recovers", lambda: copies(pool, ids["recovers"]), 120)
        pool.run(": > /tmp/gate-recovers", "alice")
        for name in ("held", "held_on_pilot", "talkative", "streamed", "pretends", "no_login"):
            pool.wait_for_status(ids[name], HELD, 150)
        yield pool


def explained(pool, name, user="alice"):
    return json.loads(lowcpu(pool, f"explain {pool.ids[name]} --json", user).stdout)["kept_output"]


@pytest.mark.parametrize("name", ["held", "held_on_pilot"])
def test_explain_shows_the_last_lines_of_a_held_job(pool, name):
    told = lowcpu(pool, f"explain {pool.ids[name]}").stdout
    (directory,) = copies(pool, pool.ids[name])
    assert f"  | {SECRET} ?[2J\n" in told and "  | no route\n" in told and directory in told
    assert f"condor_lowcpu allow {pool.ids[name]} --timeout 2h\n" in told


def test_the_hold_reason_leads_there(pool):
    job = pool.ids["held"]
    reason = pool.job(job)["HoldReason"]
    assert reason.endswith(f"condor_lowcpu explain {job}") and len(reason) < 240


def test_the_output_files_that_exist_are_kept(pool):
    kept = explained(pool, "held")
    paths = {file["name"]: file["path"] for file in kept["files"]}
    assert list(paths) == ["held.out", "held.err", "part/result"]
    assert (
        pool.run(["cat", f"{kept['directory']}/{paths['part/result']}"], "alice").stdout == "42\n"
    )
    assert pool.read("/home/alice/held.out") == pool.own_file


def test_of_a_large_log_the_end_is_kept(pool):
    kept = explained(pool, "talkative")
    assert (kept["files"][0]["size"], kept["files"][0]["cut"]) == (10_000_000, True)
    assert kept["last_lines"][0]["lines"][-1] == "the end"


def test_nobody_else_can_read_it(pool):
    (directory,) = copies(pool, pool.ids["held"])
    assert pool.run(["cat", f"{directory}/stdout"], "bob", check=False).returncode
    assert "Only its owner" in explained(pool, "held", "bob")["explanation"][0]
    elsewhere = pool.run("condor_q -all -l; condor_status -l; cat /var/log/condor/*Log").stdout
    assert SECRET not in elsewhere


def test_streamed_output_needs_no_copy(pool):
    assert copies(pool, pool.ids["streamed"]) == []
    assert "straight to your own output files" in explained(pool, "streamed")["explanation"][0]


def test_the_copy_of_a_job_that_recovers_is_dropped(pool):
    pool.wait_for_status(pool.ids["recovers"], COMPLETED)
    wait_for("its copy to go", lambda: not copies(pool, pool.ids["recovers"]))


def test_preen_spares_the_copies(pool):
    pool.run("condor_preen -remove")
    assert copies(pool, pool.ids["held"])


def test_explain_and_check_tell_of_the_one_copy_that_the_schedd_refused(pool):
    why, next_time = explained(pool, "no_login")["explanation"]
    assert "denied by SCHEDD_ENABLE_SSH_TO_JOB" in why and "stream_output = true" in next_time
    (record,) = pool.path(STORE).glob(f"{pool.ids['no_login']}-*/record.json")
    wait_for("the keeper to see the hold", lambda: json.loads(record.read_text())["ended"])
    findings = json.loads(lowcpu(pool, "check --json", "root").stdout)["findings"]
    (finding,) = [f for f in findings if f["subject"] == "output"]
    assert finding["level"] == "warning" and "kept of 1 run. " in finding["message"]
    assert "kept output:" not in pool.read(LOG)


def test_a_running_job_is_saved_for_this_run_and_later_ones(pool):
    done = pool.allowed["saved"]
    assert [job["outcome"] for job in json.loads(done.stdout)["jobs"]] == ["running"] * 2
    for name in ("saved", "saved_on_pilot"):
        told = json.loads(lowcpu(pool, f"explain {pool.ids[name]} --json").stdout)
        assert (told["figures"]["timeout"], told["figures"]["allowed"]) == (3600, 3600)
        job = pool.job(pool.ids[name])
        assert (job["JobStatus"], job.get("NumHolds"), job["LowCPUTimeout"]) == (
            RUNNING,
            None,
            3600,
        )


def test_it_leaves_nothing_in_the_jobs_output(pool):
    before = set(pool.run("ls -A", "alice").stdout.split())
    for name in ("saved", "saved_on_pilot"):
        pool.run(f": > /tmp/gate-{name}", "alice")
    for name in ("saved", "saved_on_pilot"):
        assert pool.wait_for_status(pool.ids[name], COMPLETED)["ExitCode"] == 0
        assert pool.run(f"cat {name}.out {name}.err", "alice").stdout == "begun\n"
    new = set(pool.run("ls -A", "alice").stdout.split()) - before
    assert [name for name in new if not name.startswith("saved")] == []


def test_the_sites_bound_stands_even_for_a_superuser(pool):
    assert (
        "confirms a timeout of 2h. The site narrowed it from 6h." in pool.allowed["narrowed"].stdout
    )
    assert pool.slot(pool.ids["narrowed"])["LowCPURuleTimeout"] == 7200


def test_a_node_that_cannot_be_reached_is_a_failure(pool):
    done = pool.allowed["no_login"]
    assert done.returncode == 1 and "this run keeps its old timeout" in done.stdout


def test_a_stranger_and_the_job_itself_get_nothing(pool):
    assert pool.allowed["stranger"].returncode == 1
    assert pool.job(pool.ids["held"])["LowCPUTimeout"] == TIMEOUT
    assert lowcpu(pool, f"allow {pool.ids['held']} --timeout 1", "bob").returncode == 1
    assert [pool.job(pool.ids[name])["JobStatus"] for name in ("held", "pretends")] == [HELD] * 2


def test_a_sweep_is_one_answer_and_status_lists_the_holds(pool):
    held = [pool.ids[name] for name in ("held", "held_on_pilot", "talkative")]
    told = json.loads(lowcpu(pool, f"explain {' '.join(held)} {pool.ids['queued']} --json").stdout)
    grouped = {group["situation"]: [] for group in told["groups"]}
    for group in told["groups"]:
        grouped[group["situation"]] += group["jobs"]
    assert {name: sorted(jobs) for name, jobs in grouped.items()} == {
        "held-stalled": sorted(held),
        "queued": [pool.ids["queued"]],
    }
    listed = json.loads(lowcpu(pool, "status --json").stdout)["held_jobs"]
    assert set(held) <= {job["job"] for job in listed}
    assert pool.ids["by_hand"] not in {job["job"] for job in listed}


def test_queued_and_held_jobs_get_the_timeout_and_only_our_holds_are_released(pool):
    jobs = [pool.ids[name] for name in ("held", "queued", "by_hand")]
    (first,) = copies(pool, jobs[0])
    where = f"member(ClusterId, {{{','.join(job.partition('.')[0] for job in jobs)}}})"
    done = lowcpu(pool, f"allow -constraint '{where}' --timeout 3h --json")
    results = [(job["outcome"], job["narrowed_to"]) for job in json.loads(done.stdout)["jobs"]]
    assert (done.returncode, results) == (0, [("released", 7200), ("queued", 7200), ("left", None)])
    after = [(ad["JobStatus"] == HELD, ad["LowCPUTimeout"]) for ad in map(pool.job, jobs)]
    assert after == [(False, 10800), (False, 10800), (True, TIMEOUT)]
    assert explained(pool, "held")["earlier"] == [first]
