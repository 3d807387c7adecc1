"""The three ways in which a job gets the site's defaults. Each test sets its own knobs."""

import pytest

from ...pool.machine import wait_for
from ...pool.pool import HOME, PAYLOAD, Pool
from ...pool.router import ROUTER, values
from ...pool.watch import COMPLETED, HELD, Watch
from ...unit.cli.report.records import write
from ...unit.cli.report.test_suggest import pausing, week

DEFAULTS = "LOWCPU_DEFAULT_TIMEOUT = 12\nLOWCPU_DEFAULT_LIMIT = 3\n"
SITE_HOOKS = """
STARTER_JOB_HOOK_KEYWORD = SITE
SITE_HOOK_PREPARE_JOB = /opt/site-hook
SITE_HOOK_PREPARE_JOB_ARGS = from-the-site
LOWCPU_CHAIN_PREPARE_JOB = $(SITE_HOOK_PREPARE_JOB)
"""
BOTH = "LowCPUTimeout,LowCPULimit"


@pytest.fixture(scope="module", params=["25", "23"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def pool(kind):
    with Pool(kind, config=DEFAULTS + ROUTER) as pool:
        yield pool


def test_a_sleeper_that_set_nothing_is_told_and_held(pool, kind):
    pool.reconfigure("LOWCPU_ENFORCE = all")
    watch = Watch(pool)
    watch.submit("sleeper", "NOTE hang", {}, log="sleeper.log")
    watch.submit("dodger", "NOTE hang", {}, HookKeyword='"NONE"')
    watch.submit("asked", "hang", log="asked.log")
    watch.until_held("sleeper", "dodger", "asked")
    watch.assert_held_in_time("sleeper")
    watch.assert_held_in_time("dodger")
    assert set(watch.values("sleeper", "LowCPUSource")) == {"cgroup2"}

    before, _, _ = pool.read("/home/alice/sleeper.log").partition("Job was held")
    told = "This job will be held if it uses under 3% of a core for 12s (site default)"
    assert (told in before) == (kind == "25")
    assert "HOOK" not in pool.read("/home/alice/asked.log")


def test_the_router_adds_the_defaults_and_nothing_else(pool):
    pool.reconfigure("")
    awkward = {
        "environment": "BIG=" + "x" * 100_000,
        "Slashes": '"C:\\dir\\\\two"',
        "Quotes": '"say \\"hi\\""',
        "Bytes": '"caf\udce9 \udcff"',
        "Dashes": '"------"',
    }
    copied = pool.submit("sleep:1", Route='"copy"', **awkward)
    edited = pool.submit("sleep:1", Route='"in place"', LowCPULimit=0, **awkward)
    large = pool.submit("sleep:1", Route='"copy"', Big=f'"{"y" * 1_000_000}"')
    plain = pool.submit("sleep:1", **awkward)
    ads = {job: pool.wait_for_status(job, COMPLETED) for job in (copied, edited, large, plain)}

    def routed_copy(job):
        where = f'RoutedFromJobId == "{job}"'
        query = ["condor_history", "-const", where, "-af:j", "ExitCode"]
        return wait_for("the copy's history", lambda: pool.run(query).stdout).split()[0]

    def strings(job):
        names = "Environment,Slashes,Quotes,Bytes,Dashes"
        query = ["condor_history", job, "-long", "-attributes", names]
        return wait_for("the job's history", lambda: pool.run(query).stdout)

    assert values(pool.job(routed_copy(copied))) == [12, 3, BOTH]
    assert values(ads[edited]) == [12, 0, "LowCPUTimeout"]
    assert len(pool.job(routed_copy(large))["Big"]) == 1_000_000
    assert "caf\udce9 \udcff" in strings(plain)
    assert strings(routed_copy(copied)) == strings(edited) == strings(plain)
    lost = (ads[plain].keys() & ads[copied].keys()) - pool.job(routed_copy(copied)).keys()
    # The negotiator may turn the original down after the copy has been made.
    lost = {name for name in lost if not name.startswith("LastRejMatch")}
    assert lost <= {"CondorVersion", "CondorPlatform"}  # The router drops these itself.


def test_the_schedd_adds_the_defaults_at_submit(pool):
    pool.reconfigure("")

    def submitted(**commands):
        return values(pool.job(pool.submit(hold="true", **commands)))

    def with_knobs(knobs):
        pool.reconfigure(knobs)
        return submitted()

    assert submitted() == [None] * 3
    assert with_knobs("LOWCPU_SUBMIT_DEFAULTS = On") == [12, 3, BOTH]
    assert submitted(LowCPUTimeout=0) == [0, 3, "LowCPULimit"]
    assert submitted(LowCPUTimeout="undefined", LowCPULimit=7) == [12, 7, "LowCPUTimeout"]
    assert submitted(LowCPUTimeout=60, LowCPULimit=7) == [60, 7, None]
    assert submitted(request_gpus=1) == submitted(universe="local") == [None] * 3

    cluster = pool.submit(hold="true", count=2, request_gpus="$(Process)").partition(".")[0]
    assert [values(pool.job(f"{cluster}.{n}"))[1] for n in (0, 1)] == [3, None]

    on = "LOWCPU_SUBMIT_DEFAULTS = true\n"
    typed = "LOWCPU_DEFAULT_TIMEOUT = 30m\nLOWCPU_DEFAULT_LIMIT = 2.5%"
    assert with_knobs(on + typed) == ["30m", "2.5%", BOTH]
    computed = "LOWCPU_DEFAULT_TIMEOUT = 2 * 3600\nLOWCPU_DEFAULT_LIMIT = 0.5"
    assert with_knobs(on + computed) == [7200, 0.5, BOTH]
    longest = "LOWCPU_DEFAULT_TIMEOUT = 29 Days 23h 059 min 60seconds"
    assert with_knobs(on + longest) == ["29 Days 23h 059 min 60seconds", 3, BOTH]
    for bad in [
        "LOWCPU_DEFAULT_TIMEOUT = 45d",
        'LOWCPU_DEFAULT_TIMEOUT = "720h 1s"',
        "LOWCPU_DEFAULT_TIMEOUT = 0m",
        "LOWCPU_DEFAULT_TIMEOUT = true",
        "LOWCPU_DEFAULT_LIMIT = 200000%",
        'LOWCPU_DEFAULT_TIMEOUT = so"on )',
        "LOWCPU_DEFAULT_TIMEOUT = 0",
        "LOWCPU_DEFAULT_LIMIT = lots",
        "LOWCPU_EXEMPT = ) (",
        "LOWCPU_EXEMPT = 1 / 0",
        'LOWCPU_SUBMIT_DEFAULTS = if "you" like',
    ]:
        assert with_knobs(on + bad) == [None] * 3, bad

    with_knobs(on)
    pool.wait_for_status(job := pool.submit("hang"), HELD)
    assert "(access point default: 3%)" in pool.job(job)["HoldReason"]


def test_the_startd_and_the_schedd_obey_a_suggested_rule(pool, tmp_path):
    slow = ["a.b", "$(LOG)", 'q"uo\\te', "数据", "a, b #c"]
    runs = week(*(pausing(70, command=name) for name in slow), pausing(600, command="relay"))
    pool.copy(write(tmp_path / "history", *runs), "/tmp/history")
    lines = pool.run("condor_lowcpu report --suggest /tmp/history").stdout
    timeouts = {**dict.fromkeys(slow, 4 * 3600), "aXb": 1800, "relay": None}
    pool.reconfigure(f"{lines}LOWCPU_ENFORCE = all")
    for name in timeouts:
        pool.run(["cp", PAYLOAD, f"/opt/{name}"])
    watch = Watch(pool)
    for name in timeouts:
        watch.submit(name, "hang", {}, executable=f"/opt/{as_submitted(name)}")
    for name, timeout in timeouts.items():
        watch.until(name, lambda name=name: watch.values(name, "LowCPURuleTimeout"))
        assert watch.values(name, "LowCPURuleTimeout")[-1] == (timeout or 1800), name
        assert bool(watch.values(name, "LowCPURuleWaiver")) == (timeout is None), name
    pool.run(["condor_rm", *watch.ids.values()])

    pool.reconfigure(f"{lines}LOWCPU_SUBMIT_DEFAULTS = true")
    for name, timeout in timeouts.items():
        job = pool.submit(hold="true", executable=f"/opt/{as_submitted(name)}")
        assert pool.job(job).get("LowCPUTimeout") == timeout, name
    others = pool.submit(hold="true", user="bob", executable="/opt/a.b")
    assert pool.job(others)["LowCPUTimeout"] == 1800


def as_submitted(name):
    return name.replace("$", "$(DOLLAR)")


def test_the_schedd_adds_the_gpu_defaults_at_submit(pool):
    on = "LOWCPU_SUBMIT_DEFAULTS = true\n"
    pool.reconfigure(on)

    def submitted(**commands):
        ad = pool.job(pool.submit(hold="true", **{"request_gpus": 1, **commands}))
        return [ad.get(name) for name in ("LowGPUTimeout", "LowGPULimit", "LowCPUDefaulted")]

    assert submitted() == [None] * 3
    pool.reconfigure(on + "LOWCPU_DEFAULT_GPU_TIMEOUT = 2h")
    assert submitted() == ["2h", 1, "LowGPUTimeout,LowGPULimit"]
    assert submitted(LowGPUTimeout=0) == [0, 1, "LowGPULimit"]
    assert submitted(request_gpus=0) == [None, None, BOTH]
    assert submitted(universe="local") == [None] * 3
    knobs = "LOWCPU_DEFAULT_GPU_TIMEOUT = 600 * RequestGPUs\nLOWCPU_DEFAULT_GPU_LIMIT = 5%"
    pool.reconfigure(f"{on}{knobs}\nLOWCPU_EXEMPT = false")
    assert submitted(request_gpus=2) == [1200, "5%", f"{BOTH},LowGPUTimeout,LowGPULimit"]
    for bad in ("soon", 'so"on )', "0"):
        pool.reconfigure(f"{on}LOWCPU_DEFAULT_GPU_TIMEOUT = {bad}")
        assert submitted() == [None] * 3, bad


def test_a_chained_hook_runs_beside_ours(pool):
    script = '#!/bin/sh\ngrep -q "^Refuse" && exit 9\necho "Args = \\"note:$1\\""\n'
    pool.write("/opt/site-hook", script, 0o755)
    pool.reconfigure(SITE_HOOKS + "LOWCPU_ENFORCE = all")
    job, refused = pool.submit("hang", log="job.log"), pool.submit("hang", Refuse="true")
    pool.stuck_jobs.append(refused)  # On 25, a starter does not exit once any such hook has failed.
    pool.wait_for_status(job, COMPLETED)
    assert pool.path("/tmp/notes/from-the-site").exists()
    assert "This job will be held if" in pool.read("/home/alice/job.log")
    ad = pool.wait_for_status(refused, HELD)
    assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (19, 9)

    for broken in ("hooks/advice.py", "__init__.py"):
        path = f"{HOME}/htcondor_lowcpu/{broken}"
        sound = pool.read(path)
        pool.write(path, "raise ImportError")
        try:
            pool.wait_for_status(pool.submit("hang"), COMPLETED)
        finally:
            pool.write(path, sound)
