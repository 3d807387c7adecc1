"""`explain` for several jobs."""

import shlex

import pytest

from ..queue import REASON, held


def groups(queue, *jobs):
    return queue.json("explain", *jobs)["groups"]


def test_the_example_of_jobs_with_idle_gpus_says_how_busy_its_gpu_is(queue):
    gpu = {"LowGPUEnforced": True, "LowGPURuleTimeout": 600, "LowGPUStallTime": 1600}
    for _ in range(2):
        queue.add(slot={"LowCPUState": "Working", "RecentGPUPercentUsage": 0.5, **gpu})
    (group,) = groups(queue, "7")
    assert group["example"]["reason"] == "Its GPU is 0.5% busy."
    assert group["advice"]["purpose"] == "To keep running, with 2h of idle GPU time allowed"


def test_a_cluster_is_grouped_by_cause_and_place_worst_first(queue):
    queue.add(JobStatus=4)
    queue.add(slot={"LowCPUState": "Working"})
    queue.add(slot={})
    queue.add(**held("cause=network place=00bb timeout=60"))
    for timeout in (60, 3600):
        queue.add(**held(f"cause=network place=00aa timeout={timeout}"))
    queue.add(8)
    assert [(g["situation"], g["cause"], g["advice"]["command"]) for g in groups(queue, "7")] == [
        ("held-stalled", "network", "condor_lowcpu allow 7.4 7.5 --timeout 4h"),
        ("held-stalled", "network", "condor_lowcpu allow 7.3 --timeout 2h"),
        ("low", None, "condor_lowcpu allow 7.2 --timeout 2h"),
        ("working", None, "condor_lowcpu explain 7.1"),
        ("completed", None, "condor_lowcpu explain 7.0"),
    ]


def test_the_command_for_a_large_group_takes_exactly_that_group(queue):
    tags = ["cause=lock place=00aa", "cause=lock", "cause=lock place=00bb"] * 15
    for cluster in (7, 8):
        for tag in tags:
            queue.add(cluster, **held(f"{tag} timeout=60"))
    found = groups(queue, "7")
    for group in found:
        done = queue.json(*shlex.split(group["advice"]["command"])[1:])
        assert [job["job"] for job in done["jobs"]] == group["jobs"]
    assert len(found) == 3


@pytest.mark.parametrize(
    ("tag", "command"),
    [
        ("cause=sleep timeout=60 max=60", "condor_release 7.0 7.1"),
        ("cause=slow timeout=60", "condor_lowcpu explain 7.0"),
    ],
)
def test_more_time_is_not_offered_where_it_cannot_help(queue, tag, command):
    queue.add(**held(tag))
    queue.add(**held(tag))
    assert groups(queue, "7")[0]["advice"]["command"] == command


def test_the_words_have_one_example_and_stay_text(queue):
    for _ in range(11):
        queue.add(**held(), LastRemoteHost="slot1@n\x1b1")
    said = queue.printed("explain", "7")
    assert "11 jobs held for a stall (sleep), all on n?1: 7.0, 7.1, 7.2, 7.3 and 7 more" in said
    assert said.count(REASON) == 1 and "cause=" not in said


def test_a_cluster_of_one_job_tells_its_story(queue):
    queue.add(JobStatus=4)
    assert queue.json("explain", "7")["job"] == "7.0"


def test_ended_clusters_are_found_and_a_missing_job_is_named(queue):
    for cluster in (6, 7, 7, 7):
        queue.add(cluster, JobStatus=4)
    told = queue.json("explain", "7", "6.0", "9.1", status=1)
    assert told["groups"][0]["jobs"] == ["6.0", "7.0", "7.1", "7.2"]
    assert told["explanation"] == ["Not found: 9.1."]


def test_a_dag_includes_its_nodes_and_is_said_to_wait(queue):
    queue.add(5, JobStatus=2, JobUniverse=7)
    queue.add(6, **held(), DAGManJobId=5)
    told = queue.json("explain", "5")
    assert told["groups"][0]["jobs"] == ["6.0"] and "DAG, which waits" in told["explanation"][0]


def test_the_slots_of_hundreds_of_jobs_are_found(queue):
    for _ in range(150):
        queue.add(slot={})
    assert [(g["situation"], len(g["jobs"])) for g in groups(queue, "7")] == [("low", 150)]


def test_a_deadlock_is_not_offered_more_time_and_is_summed_up_by_where_it_hung(queue):
    for where in ["in fit() at a.py line 5"] * 2 + ["its parent is in run, called from main"]:
        job = held("cause=deadlock timeout=60")
        queue.add(**{**job, "HoldReason": f"It waits ({where}). {job['HoldReason']}"})
    (group,) = groups(queue, "7")
    assert group["advice"]["command"] == "condor_lowcpu explain 7.0"
    assert "condor_lowcpu allow" not in queue.printed("explain", "7.0")
    assert group["places"] == [
        {"place": "in fit() at a.py line 5", "jobs": 2},
        {"place": "in run", "jobs": 1},
    ]
