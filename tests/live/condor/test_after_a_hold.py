"""What becomes of a held job's files, and of its DAG. docs/job-owners.md rests on this."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ...pool.jobs import STUBBORN
from ...pool.machine import wait_for
from ...pool.pool import CHECKOUT, TRANSFERRED, Pool
from ...pool.watch import COMPLETED, HELD, RUNNING, Watch

# The examples' half hour is cut short by the site, so that they need no editing.
SITE = """
PERIODIC_EXPR_INTERVAL = 1
POLLING_INTERVAL = 1
DAGMAN_USER_LOG_SCAN_INTERVAL = 1
LOWCPU_SAMPLE_INTERVAL = 1
JOB_TRANSFORM_NAMES = Hurry
JOB_TRANSFORM_Hurry @=end
    REQUIREMENTS LowCPUTimeout > 0
    SET LowCPUTimeout 5
@end
"""
# It takes longer over its SIGTERM than its shadow does over the hold.
JOB = """#!/bin/sh
outlast() { while pgrep -f "^condor_shadow $1 " > /dev/null; do sleep 0.5; done; }
trap 'cp result /tmp/rescued-$1; outlast $2; exit 85' TERM
echo "run $(cat /tmp/run)"
echo "run $(cat /tmp/run)" >> result
[ "$(cat /tmp/run)" = 1 ] || exit 0
sleep 9999 & wait
"""
CASES = {
    "default": {},
    "on_evict": {"when_to_transfer_output": "ON_EXIT_OR_EVICT"},
    "late_checkpoint": {"checkpoint_exit_code": 85, "transfer_checkpoint_files": "result"},
    "streamed": {"stream_output": "true"},
    "shared": {"should_transfer_files": "if_needed"},
}
HOME = "/home/alice"
WAITING_DAG = "JOB work protected.sub\nRETRY work 2\n"


@pytest.fixture(scope="module", params=["25", "23"])
def kind(request):
    return request.param


def files(pool, name):
    found = (pool.path(f"{HOME}/{name}/{file}") for file in ("out", "result"))
    return {file.name: file.read_text() for file in found if file.exists() and file.read_text()}


def wait_until_gone_from_its_slot(pool, job):
    assert pool.wait_for_status(job, HELD)["HoldReasonSubCode"] == 1701
    wait_for(f"the slot of {job} to be free", lambda: not pool.slot(job))


def stubborn_jobs(pool):
    """Jobs that outlive SIGTERM. Two are held and at once allowed more time, and one is evicted."""
    watch, job = Watch(pool), {"executable": pool.script("stubborn", STUBBORN)}
    held = watch.submit("held", "held", **job)
    asks = watch.submit("asks", "asks", job_max_vacate_time=600, **job)
    evicted = watch.submit("evicted", "evicted", {}, requirements="NumJobStarts == 0", **job)
    watch.until_state("evicted", "Low")
    pool.run(["condor_vacate_job", evicted])
    watch.until_held("held", "asks")
    with ThreadPoolExecutor() as threads:
        allowed = threads.map(lambda j: pool.lowcpu("allow", j, "--timeout", "1h"), (held, asks))
        watch.allowed = [answer["jobs"][0] for answer in allowed]
    watch.told = pool.lowcpu("explain", asks)
    watch.on_slots = {name for name, job in watch.ids.items() if pool.slot(job)}
    watch.until_status(COMPLETED, "held")
    return watch


@pytest.fixture(scope="module")
def pool(kind):
    with Pool(kind, False, SITE) as pool:
        pool.write("/opt/job", JOB, 0o755)
        pool.write("/tmp/run", "1")
        for directory in ("keep", "retry", "waiting"):
            pool.copy(CHECKOUT / "examples", f"{HOME}/{directory}")
        pool.write(f"{HOME}/waiting/waiting.dag", WAITING_DAG)
        pool.run(f"cd {HOME} && mkdir {' '.join(CASES)} && chown -R alice .")
        for name in ("retry", "waiting"):
            pool.run(
                f"cd {name} && sed -i s/:-5/:-0/ job.sh && condor_submit_dag {name}.dag", "alice"
            )
        pool.keep = pool.run("cd keep && condor_submit -terse keep-output.sub", "alice").stdout
        pool.keep = pool.keep.split()[0]
        common = {"executable": "/opt/job", "output": "out", "LowCPUTimeout": 5}
        ids = {
            name: pool.submit(
                f"{name} $(Cluster).0", initialdir=name, **common | TRANSFERRED | more
            )
            for name, more in CASES.items()
        }
        pool.stubborn = stubborn_jobs(pool)
        for job in ids.values():
            wait_until_gone_from_its_slot(pool, job)
        pool.stuck_jobs.append(ids["on_evict"])  # It waits for a shadow to take the job's files.
        pool.when_held = {name: files(pool, name) for name in CASES}
        pool.told = pool.lowcpu("explain", ids["shared"])
        pool.run(pool.told["advice"][0]["command"], "alice")
        pool.write("/tmp/run", "2")
        pool.run(["condor_release", *ids.values()], "alice")
        for job in ids.values():
            pool.wait_for_status(job, COMPLETED)
        yield pool


@pytest.mark.parametrize("name", ["default", "on_evict", "late_checkpoint"])
def test_a_hold_transfers_nothing_and_the_next_run_starts_afresh(pool, name):
    assert pool.when_held[name] == {}
    assert files(pool, name) == {"out": "run 2\n", "result": "run 2\n"}


def test_a_held_job_that_outlives_sigterm_is_killed_and_only_then_released(pool):
    watch = pool.stubborn
    assert (watch.allowed[0]["outcome"], watch.ads["held"]["ExitCode"]) == ("released", 0)
    (hold,), (release,) = watch.holds("held"), watch.events("held", "JobReleaseEvent")
    assert release["time"] - watch.verdict("held")["time"] >= 30 and hold["time"] < release["time"]


def test_a_job_that_asks_for_a_vacate_time_gets_it_and_stays_held_meanwhile(pool):
    watch = pool.stubborn
    assert "asks" in watch.on_slots and watch.status("asks") == HELD
    assert (watch.allowed[1]["outcome"], watch.ads["asks"]["LowCPUTimeout"]) == ("failed", 3600)
    assert "The run that was held has not ended yet" in " ".join(watch.told["explanation"])


def test_an_eviction_keeps_the_sites_vacate_time(pool):
    assert "evicted" in pool.stubborn.on_slots


def test_streamed_output_lasts_until_the_next_run(pool):
    assert pool.when_held["streamed"] == {"out": "run 1\n"}
    assert files(pool, "streamed")["out"] == "run 2\n"


def test_files_on_a_shared_file_system_stay(pool):
    assert pool.when_held["shared"] == {"out": "run 1\n", "result": "run 1\n"}
    assert files(pool, "shared") == {"out": "run 2\n", "result": "run 1\nrun 2\n"}


def test_on_a_shared_file_system_explain_first_offers_to_save_the_output(pool):
    assert pool.told["kept_output"]["in_place"] == [f"{HOME}/shared/out"]
    assert "could not be kept" not in str(pool.told)
    assert pool.read(f"{HOME}/shared/out.held") == "run 1\n"


def test_a_job_can_save_files_itself_on_sigterm(pool):
    assert pool.read("/tmp/rescued-default") == "run 1\n"


def test_the_example_keeps_its_output_and_resumes_from_its_checkpoint(pool):
    wait_until_gone_from_its_slot(pool, pool.keep)
    out = f"{HOME}/keep/keep-output.out"
    assert pool.read(out) == "Step 1\nStep 2, from checkpoint 1\n"
    assert pool.read(f"{HOME}/keep/keep-output.err") == "Waiting for the server\n"
    pool.run(f": > {out}; condor_release {pool.keep}", "alice")
    assert wait_for("the next run", lambda: pool.read(out)) == "Step 2, from checkpoint 1\n"


def test_the_example_dag_retries_twice_and_then_fails(pool):
    wait_for("a rescue file", pool.path(f"{HOME}/retry/retry.dag.rescue001").exists)
    assert pool.read(f"{HOME}/retry/retry.dag.nodes.log").count("Job was held") == 3


def test_a_dag_waits_for_a_held_node_and_does_not_retry_it(pool):
    wait_for("the other DAG to fail", pool.path(f"{HOME}/retry/retry.dag.rescue001").exists)
    jobs = [ad for ad in pool.jobs().values() if ad["Iwd"] == f"{HOME}/waiting"]
    assert sorted(ad["JobStatus"] for ad in jobs) == [RUNNING, HELD]
    log = pool.read(f"{HOME}/waiting/waiting.dag.dagman.out")
    assert "ULOG_JOB_HELD" in log and "Retrying node" not in log


def test_explain_says_that_the_dag_waits(pool):
    def held_node():
        jobs = (job for job in pool.jobs().items() if job[1]["Iwd"] == f"{HOME}/waiting")
        return next((job for job in jobs if job[1]["JobStatus"] == HELD), None)

    def explained(job):
        return pool.lowcpu("explain", str(job))

    node, ad = wait_for("the node to be held", held_node)
    dag = ad["DAGManJobId"]
    assert f"node work of the DAG in job {dag}.0, which waits" in str(
        explained(node)["explanation"]
    )
    whole = explained(dag)
    assert (whole["groups"][0]["situation"], whole["groups"][0]["jobs"]) == ("held-stalled", [node])
    assert any("nodes of a DAG, which waits" in sentence for sentence in whole["explanation"])
