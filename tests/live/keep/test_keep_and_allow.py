"""What an owner does about a hold: read the output that was kept, or allow more time.

HTCondor's update intervals are its defaults, and one node is a pilot's, without root.
The pool has no cgroups. In one without a memory controller, a starter may take ten minutes to
report to its startd, and until then HTCondor can neither enter the job nor fetch its files.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ...pool.machine import wait_for
from ...pool.pool import LOG, TRANSFERRED, Pool
from ...pool.watch import COMPLETED, HELD, Watch

STORE = "/var/spool/condor/lowcpu_output"
TIMEOUT = 75
SITE = """
LOWCPU_ENFORCE = all
LOWCPU_MAX_TIMEOUT = 2h
LOWCPU_DEFAULT_TIMEOUT = MY.Patient =?= true ? 7000 : 1800
START = TARGET.OnPilot =!= true && TARGET.Recorded =!= true
SCHEDD_ENABLE_SSH_TO_JOB = MY.NoLogin =!= true
"""
RECORDING = "LOWCPU_ENFORCE = none\nSTART = TARGET.Recorded =?= true\n"
# A node gets no answer from a command that listens on these ports. If its connect failed at once,
# it would try 50,000 times a second, which delays the kernel's reports of sockets in every pool.
BEHIND_A_FIREWALL = {"_CONDOR_IN_LOWPORT": "20000", "_CONDOR_IN_HIGHPORT": "20099"}
FIREWALL = """for family in -4 -6; do
    ip $family rule add pref 9 table local && ip $family rule del pref 0
    ip $family rule add pref 1 ipproto tcp sport 20000-20099 prohibit
done"""
LONG_NAME = "結果" * 30
CORPORATE = "bob@corp.example"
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
        mkdir part; echo 42 > part/result; mkfifo pipe; echo 7 | tee {LONG_NAME} 'a b' > unnamed
        exec sleep 9999""",
    "talkative": "head -c 11000000 /dev/zero | tr '\\0' x; echo; echo the end; exec sleep 9999",
    "ends": "echo begun; exec /opt/payload until:$1",
    "pretends": "exec sh -c 'sleep 9999 | grep lowcpu-allow=3600'",
}


@pytest.fixture(scope="module", params=["25", "23"])
def kind(request):
    return request.param


def lowcpu(pool, arguments, user="alice", env=None):
    return pool.run(f"condor_lowcpu {arguments}", user, check=False, env=env)


def copies(pool, job):
    return [f"{STORE}/{path.name}" for path in sorted(pool.path(STORE).glob(f"{job}-*"))]


def submit(pool, program, name, user="alice", rule=None, **commands):
    files = {"output": f"{name}.out", "error": f"{name}.err", **TRANSFERRED}
    rule = {"LowCPUTimeout": TIMEOUT} if rule is None else rule
    pool.watch.submit(name, name, rule, user=user, executable=f"/opt/{program}", **files | commands)


def start_pilot(pool):
    pool.run(
        "install -d -m 700 -o carol /home/carol/tokens && cd /home/carol/tokens && "
        "condor_token_create -identity condor@ep.test > pool && chown carol pool && chmod 600 pool"
    )
    pool.add_node(config=PILOT, user="carol")
    wait_for("the pilot", lambda: "ep2.test" in pool.run("condor_status -af Machine").stdout)


def submit_all(pool):
    named = f"missing, part, pipe, a b, {LONG_NAME}, part/result"
    submit(pool, "hangs", "held", transfer_output_files=named)
    submit(
        pool, "hangs", "held_on_pilot", OnPilot="true", transfer_output_files="pipe, part/result"
    )
    submit(pool, "talkative", "talkative")
    submit(pool, "hangs", "streamed", stream_output="true", stream_error="true")
    submit(pool, "talkative", "shared", should_transfer_files="if_needed")
    submit(pool, "pretends", "pretends")
    submit(pool, "hangs", "no_login", NoLogin="true")
    submit(pool, "hangs", "released")
    if pool.series == "25":  # 23.9 runs no job of such an account.
        pool.run(["useradd", "--badname", "--create-home", CORPORATE])
        submit(pool, "hangs", "corporate", CORPORATE)
    pool.to_be_held = list(pool.ids)
    submit(pool, "hangs", "recorded", Recorded="true")
    for name in ("recovers", "saved", "narrowed"):
        submit(pool, "ends", name)
    submit(pool, "ends", "saved_on_pilot", OnPilot="true")
    submit(pool, "ends", "firewalled", rule={"LowCPUTimeout": 900}, OnPilot="true")
    for name, patient in (("short_default", "false"), ("long_default", "true")):
        submit(pool, "ends", name, rule={"Patient": patient}, requirements="Go")
    submit(pool, "hangs", "queued", requirements="false")
    submit(pool, "hangs", "by_hand", hold="true")


def ask_for_more_time(pool):
    ids = pool.ids
    pool.watch.until_running("saved", "saved_on_pilot", "narrowed", "no_login", "firewalled")
    requests = {
        "saved": (f"{ids['saved']} {ids['saved_on_pilot']} --timeout 1h --json",),
        "narrowed": (f"{ids['narrowed']} --timeout 6h", "root"),
        "no_login": (f"{ids['no_login']} --timeout 1h",),
        "stranger": (f"{ids['held']} --timeout 1h", "bob"),
        "defaults": (f"{ids['short_default']} {ids['long_default']} --timeout 1h",),
        "firewalled": (f"{ids['firewalled']} --timeout 1h", "alice", BEHIND_A_FIREWALL),
    }
    with ThreadPoolExecutor() as threads:
        asked = threads.map(lambda a: lowcpu(pool, f"allow {a[0]}", *a[1:]), requests.values())
        pool.allowed = dict(zip(requests, asked))
    pool.run(f"kill -KILL {pool.monitor_pid()}")  # The allowances must outlast the monitor.
    for name in ("short_default", "long_default"):
        pool.run(["condor_qedit", ids[name], "Go", "true"])


def recover_once_copied(pool):
    wait_for("a copy of the job that recovers", lambda: copies(pool, pool.ids["recovers"]))
    pool.watch.open_gate("recovers")


def let_the_saved_jobs_finish(pool):
    """Notes what `explain` said of each, and which new files the owner then has."""
    saved, before = ("saved", "saved_on_pilot"), set(pool.run("ls -A", "alice").stdout.split())
    pool.saved = [pool.lowcpu("explain", pool.ids[name])["figures"] for name in saved]
    for name in saved:
        pool.watch.open_gate(name)
    pool.watch.until_status(COMPLETED, *saved)
    pool.new_files = set(pool.run("ls -A", "alice").stdout.split()) - before


@pytest.fixture(scope="module")
def pool(kind):
    with Pool(kind, False, SITE) as pool:
        for name, script in PROGRAMS.items():
            pool.script(name, script)
        pool.run(FIREWALL)
        recording = pool.add_node("recording", RECORDING)
        start_pilot(pool)
        watch = pool.watch = Watch(pool)
        pool.ids = watch.ids
        pool.write("/home/alice/held.out", "an earlier result\n", 0o666)
        submit_all(pool)
        pool.own_file = pool.read("/home/alice/held.out")
        with ThreadPoolExecutor() as threads:
            recovery = threads.submit(recover_once_copied, pool)
            ask_for_more_time(pool)
            recovery.result()
        watch.until_state("recorded", "Stalled")
        pool.run(
            "echo LOWCPU_ENFORCE = all >> /srv/recording/local; condor_reconfig", env=recording
        )
        watch.until_held(*pool.to_be_held)
        let_the_saved_jobs_finish(pool)
        watch.until_held("recorded")
        yield pool


def explained(pool, name, user="alice"):
    return pool.lowcpu("explain", pool.ids[name], user=user)["kept_output"]


@pytest.mark.parametrize("name", ["held", "held_on_pilot", "recorded"])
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
    assert list(paths) == ["held.out", "held.err", LONG_NAME, "part/result"]
    assert (
        pool.run(["cat", f"{kept['directory']}/{paths['part/result']}"], "alice").stdout == "42\n"
    )
    assert pool.read("/home/alice/held.out") == pool.own_file


def test_what_was_not_kept_is_named_and_a_fifo_does_not_stop_the_hold(pool):
    kept = explained(pool, "held")
    assert [words.partition(" (")[0] for words in kept["not_kept"]] == [
        "missing",
        "part",
        "pipe",
        "a b",
    ]
    assert "name them in transfer_output_files" in kept["explanation"][-1]
    assert len(pool.watch.events("held", "ExecuteEvent")) == 1


def test_a_pilot_looks_at_the_named_files_itself(pool):
    kept = explained(pool, "held_on_pilot")
    assert (kept["files"][-1]["name"], kept["not_kept"][0][:6]) == ("part/result", "pipe (")


def test_a_job_that_had_stalled_before_its_rule_was_enforced_had_a_whole_notice(pool):
    enforced = next(ad for ad in pool.watch.seen["recorded"] if ad["LowCPUEnforced"])
    assert enforced["LowCPUState"] == "Stalled"
    assert pool.watch.verdict("recorded")["time"] - enforced["time"] >= TIMEOUT / 2


@pytest.mark.parametrize("kind", ["25"], indirect=True)
def test_an_account_with_an_at_sign_can_read_its_copy_and_its_namesake_cannot(pool):
    (directory,) = copies(pool, pool.ids["corporate"])
    read = {
        user: pool.run(["cat", f"{directory}/stdout"], user, check=False)
        for user in (CORPORATE, "bob")
    }
    assert SECRET in read[CORPORATE].stdout and "Permission denied" in read["bob"].stderr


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


@pytest.mark.parametrize("name", ["streamed", "shared"])
def test_output_that_is_in_the_owners_files_needs_no_copy(pool, name):
    (directory,) = copies(pool, pool.ids[name])
    assert {path.name for path in pool.path(directory).iterdir()} == {"record.json", "stacks"}
    assert explained(pool, name)["in_place"] == [
        f"/home/alice/{name}.{end}" for end in ("out", "err")
    ]


def test_the_copy_of_a_job_that_recovers_is_dropped(pool):
    pool.wait_for_status(pool.ids["recovers"], COMPLETED)
    wait_for("its copy to go", lambda: not copies(pool, pool.ids["recovers"]))


def test_preen_spares_the_copies(pool):
    pool.run("condor_preen -remove")
    assert copies(pool, pool.ids["held"])


def test_explain_and_check_tell_of_the_one_copy_that_the_schedd_refused(pool):
    why, next_time, _ = explained(pool, "no_login")["explanation"]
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
    assert [(slot["timeout"], slot["allowed"]) for slot in pool.saved] == [(3600, 3600)] * 2
    for name in ("saved", "saved_on_pilot"):
        assert (pool.watch.holds(name), pool.watch.ads[name]["LowCPUTimeout"]) == ([], 3600)


def test_a_queued_jobs_default_is_raised_and_never_shortened(pool):
    assert pool.allowed["defaults"].returncode == 0
    for name, timeout in (("short_default", 3600), ("long_default", 7000)):
        assert set(pool.watch.values(name, "LowCPURuleTimeout")) == {timeout}


def test_a_firewall_in_the_way_of_ccb_is_named(pool):
    done = pool.allowed["firewalled"]
    assert done.returncode == 1 and "The node is behind CCB" in done.stdout


def test_it_leaves_nothing_in_the_jobs_output(pool):
    for name in ("saved", "saved_on_pilot"):
        assert pool.watch.ads[name]["ExitCode"] == 0
        assert pool.run(f"cat {name}.out {name}.err", "alice").stdout == "begun\n"
    assert [name for name in pool.new_files if not name.startswith("saved")] == []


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
    jobs = [pool.ids[name] for name in ("released", "queued", "by_hand")]
    (first,) = copies(pool, jobs[0])
    where = f"member(ClusterId, {{{','.join(job.partition('.')[0] for job in jobs)}}})"
    done = lowcpu(pool, f"allow -constraint '{where}' --timeout 3h --json")
    results = [(job["outcome"], job["narrowed_to"]) for job in json.loads(done.stdout)["jobs"]]
    assert (done.returncode, results) == (0, [("released", 7200), ("queued", 7200), ("left", None)])
    after = [(ad["JobStatus"] == HELD, ad["LowCPUTimeout"]) for ad in map(pool.job, jobs)]
    assert after == [(False, 10800), (False, 10800), (True, TIMEOUT)]
    assert explained(pool, "released")["earlier"] == [first]
