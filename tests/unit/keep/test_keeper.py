"""Which runs are copied, when, and what becomes of the copies."""

import errno
import json
import os
import pwd
import shutil

import pytest

from htcondor_lowcpu.keep import fetch, plan, sources
from htcondor_lowcpu.keep.keeper import Keeper
from htcondor_lowcpu.keep.store import ACL_ATTRIBUTE, DAYS, TOTAL_BYTES, Copy, KeptFile

from .site import OUR_HOLD

STREAMS = {"job.out": "begun\n", "job.err": "no route\n"}
RELEASED = {"JobStatus": 1, "LastHoldReasonCode": 21, "LastHoldReasonSubCode": 1701}


def test_a_held_jobs_copy_is_private_and_stays_for_its_days(site):
    job = site.add()
    site.round()
    site.hold(job)
    site.round()
    assert site.store.directory(site.copy(job)).stat().st_mode & 0o007 == 0
    site.restart()
    del site.queue[job]
    site.round(DAYS * 86400 - 10)
    assert site.kept(job) == STREAMS and site.copy(job).ended
    site.round(1)
    assert site.store.names() == []


@pytest.mark.parametrize(
    ("attributes", "names"),
    [
        ({"Err": "job.out"}, ["job.out"]),
        ({"Err": "/dev/null"}, ["job.out"]),
        ({"StreamOut": True}, ["job.err"]),
        ({"Out": 7}, ["job.err"]),
        ({"ShouldTransferFiles": "NO"}, []),
        ({"ShouldTransferFiles": "IF_NEEDED", "FileSystemDomain": "Site"}, []),
        ({"ShouldTransferFiles": "IF_NEEDED", "FileSystemDomain": "ap"}, list(STREAMS)),
        ({"ShouldTransferFiles": "YES", "FileSystemDomain": "site"}, list(STREAMS)),
        ({"TransferOut": False}, ["job.err"]),
        ({"GlobalJobId": "another#7.0"}, []),
        ({"JobStatus": 1}, []),
        ({"JobCurrentStartDate": "../.."}, []),
    ],
)
def test_only_what_a_hold_would_delete_is_copied(site, attributes, names):
    job = site.add(**attributes)
    site.round()
    assert (list(site.kept(job)) if site.store.names() else []) == names


def test_the_output_files_that_exist_are_kept_under_harmless_names(site):
    (site.sandbox / "d").mkdir()
    (site.sandbox / "d/r").write_text("42")
    (site.sandbox / "-follow").touch()
    job = site.add(TransferOutput="missing, d, d/r,d/../out, -follow, d/r")
    site.round()
    assert site.kept(job) == {**STREAMS, "d/r": "42", "d/../out": "begun\n"}
    assert sorted(os.listdir(site.store.directory(site.copy(job)))) == [
        *("file-d%2F..%2Fout", "file-d%2Fr", "record.json", "stderr", "stdout")
    ]
    assert site.copy(job).problem == "" and not any("-follow" in call for call in site.calls())


def test_the_limits_keep_the_end_and_say_what_is_left_out(site, monkeypatch):
    monkeypatch.setattr(fetch, "FILE_BYTES", 6)
    monkeypatch.setattr(sources, "MOST_FILES", 2)
    job = site.add(TransferOutput="out")
    site.round()
    assert site.kept(job) == {"job.out": "begun\n", "job.err": "route\n"}
    assert site.copy(job).files[1].cut
    assert site.copy(job).not_kept == ("out (over the limits)",)


def test_only_plain_files_are_asked_for_and_the_rest_are_named(site):
    os.mkfifo(site.sandbox / "pipe")
    (site.sandbox / "d").mkdir()
    (site.sandbox / "a b").touch()
    missing = [f"missing{n}" for n in range(30)]
    job = site.add(TransferOutput=",".join([*missing, "pipe", "d", "a b", "out"]))
    site.round()
    assert [call[2] for call in site.calls() if len(call) > 2] == ["out"]
    late, pipe, directory, space = site.copy(job).not_kept
    assert late.endswith("missing4 and 25 more (not written yet)") and pipe.startswith(
        "pipe (pipes"
    )
    assert directory.startswith("d (directories") and "has a space" in space


def test_no_named_file_is_asked_for_unless_the_node_has_looked(site):
    site.looks, job = False, site.add(TransferOutput="out")
    site.round()
    assert site.kept(job) == STREAMS
    assert site.copy(job).not_kept == ("out (the node could not look at them first)",)


def test_a_file_that_was_kept_is_not_said_to_be_left_out(site):
    job = site.add(TransferOutput="out")
    site.round()
    site.looks = False
    site.round(100)
    assert (site.copy(job).attempts, len(site.kept(job)), site.copy(job).not_kept) == (3, 3, ())


def test_named_files_never_crowd_out_a_stream_that_could_not_be_renewed(site, monkeypatch):
    monkeypatch.setattr(fetch, "RUN_BYTES", 40)
    monkeypatch.setattr(plan, "budget", lambda *_: 40)
    job = site.add(TransferOutput="a", Err="")
    site.round()
    (site.sandbox / "a").write_text("x" * 40)
    site.trouble(job, '[ "$6" = a ] || exit 1')
    site.round(100)
    assert site.kept(job) == {"job.out": "begun\n", "a": "x" * 34}


def test_long_names_in_any_alphabet_are_kept_apart(site):
    names = [f"{'結果' * 40}{end}" for end in "ab"]
    for name in names:
        (site.sandbox / name).write_text(name[-1])
    job = site.add(TransferOutput=",".join(names), Out="", Err="")
    site.round()
    assert site.kept(job) == {name: name[-1] for name in names}


@pytest.mark.parametrize("trouble", ["", '[ "$6" != b ] || exit 1'])
def test_files_from_an_earlier_fetch_count_towards_the_runs_limit(site, monkeypatch, trouble):
    monkeypatch.setattr(fetch, "RUN_BYTES", 40)
    monkeypatch.setattr(plan, "budget", lambda *_: 40)
    for name, size in (("a", 1), ("b", 30)):
        (site.sandbox / name).write_text("x" * size)
    job = site.add(TransferOutput="a, b", Out="", Err="")
    site.round()
    (site.sandbox / "a").write_text("x" * (20 if trouble else 40))
    site.trouble(job, trouble)
    site.round(100)
    assert sorted(os.listdir(site.store.directory(site.copy(job)))) == ["file-a", "record.json"]
    assert site.copy(job).not_kept == ("b (over the limits)",)


def test_a_large_output_leaves_room_for_the_error_file(site, monkeypatch):
    monkeypatch.setattr(plan, "budget", lambda *_: 8)
    job = site.add(TransferOutput="out")
    site.round()
    assert site.kept(job) == {"job.out": "gun\n", "job.err": "ute\n"}


def test_the_copy_is_renewed_as_the_hold_nears(site):
    job, times = site.add(Err=""), []
    for _ in range(20):
        (site.sandbox / "out").write_text(str(site.now + 10))
        site.round()
        times.append(int(site.kept(job)["job.out"]))
    assert sorted(set(times)) == [1010, 1100, 1120, 1140, 1160, 1200]


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ("echo half; echo '12/29 debug' >&2; echo Refused >&2; exit 1", "job.out: Refused"),
        ("rm -f sandbox/out", "job.out: the node does not have it"),
        ("exec sleep 60", "the node did not answer"),
    ],
)
def test_a_failed_fetch_keeps_the_earlier_copy(site, monkeypatch, trouble, said):
    job = site.add()
    site.round()
    if "sleep" in trouble:
        monkeypatch.setattr(fetch, "SECONDS", 0.2)
    site.trouble(job, trouble)
    site.round(100)
    assert site.kept(job) == STREAMS and site.copy(job).problem.startswith(said)


def test_a_fetch_that_meets_the_hold_does_not_hide_why_the_others_failed(site):
    job = site.add()
    site.trouble(job, "echo Refused >&2; exit 1")
    site.round()
    site.trouble(job, "rm -f sandbox/*")
    site.round(100)
    assert (site.copy(job).attempts, site.copy(job).problem) == (
        2,
        "job.out: Refused; job.err: Refused",
    )


def test_a_first_fetch_that_fails_is_soon_tried_again(site):
    job = site.add()
    site.trouble(job, "exit 1")
    site.round()
    site.trouble(job, "")
    site.round(20)
    assert (site.kept(job), site.copy(job).problem) == (STREAMS, "")


def test_a_retry_leaves_the_earlier_runs_copy(site):
    job = site.add()
    site.round()
    site.queue[job].update(RELEASED, JobStatus=2, JobCurrentStartDate=200)
    (site.sandbox / "out").write_text("again\n")
    site.round()
    assert [site.kept(job, run)["job.out"] for run in (100, 200)] == ["begun\n", "again\n"]


@pytest.mark.parametrize("place", ["queue", "history"])
@pytest.mark.parametrize(
    ("after", "stays"),
    [
        (OUR_HOLD, True),
        (RELEASED, True),
        ({**RELEASED, "JobStatus": 3}, True),
        ({**RELEASED, "JobStatus": 4, "JobCurrentStartDate": 200}, True),
        (None, True),
        ({**RELEASED, "JobStatus": 4}, False),
        ({**OUR_HOLD, "HoldReasonSubCode": 102}, False),
        ({"JobStatus": 1}, False),
    ],
)
def test_a_copy_stays_only_if_we_may_have_held_its_run(site, place, after, stays):
    job = site.add()
    site.round()
    ad = site.queue.pop(job)
    site.near.clear()
    if after:
        getattr(site, place)[job] = {**ad, **after}
    site.round()
    assert bool(site.store.names()) == stays


def test_a_copy_stays_if_its_run_ended_in_any_way_once_the_hold_was_due(site):
    job = site.add()
    site.round()
    site.near.clear()
    site.queue[job]["JobStatus"] = 1
    site.round(110)
    assert site.copy(job).ended


def test_a_suspension_does_not_count_as_a_recovery(site):
    job = site.add()
    site.round()
    site.near.clear()
    for site.queue[job]["JobStatus"] in (7, 2):
        site.round(599)
    assert site.kept(job) == STREAMS


def test_a_job_has_recovered_only_once_it_has_outlived_its_hold(site):
    site.add()
    site.round()
    site.near.clear()
    site.round(710)
    assert site.store.names()
    site.round(1)
    assert site.store.names() == []


def test_a_slow_node_delays_no_other(site):
    slow, others = [site.add("slow") for _ in range(8)], [site.add(f"n{n}") for n in range(8)]
    for job in slow:
        site.trouble(job, "while [ ! -e gate ]; do sleep 0.1; done")
    try:
        site.round(spared=2)
        assert [site.kept(job) for job in others] == [STREAMS] * 8
    finally:
        (site.directory / "gate").touch()
    site.round()
    assert [site.kept(job) for job in slow] == [STREAMS] * 8


def test_of_a_thousand_jobs_each_gets_its_stream_before_any_gets_more(site, monkeypatch):
    order = []

    def instant(_tool, _job, selection, _most, target):
        order.append(selection)
        target.write_text("x")

    monkeypatch.setattr(fetch, "tail", instant)
    (site.sandbox / "r").touch()
    jobs = [site.add(f"n{n % 20}", Err="", TransferOutput="r") for n in range(1000)]
    site.round()
    assert all(list(site.kept(job)) == ["job.out", "r"] for job in jobs)
    assert order.index(("-no-stdout", "r")) >= 1000 - site.workers


def test_with_the_knob_off_nothing_is_fetched(site):
    site.add()
    site.round(wanted=False)
    assert (site.calls(), site.store.names()) == ([], [])


def test_a_full_disk_is_reported_and_not_written_to(site, monkeypatch):
    monkeypatch.setattr(site.store, "free_bytes", lambda: 0)
    job = site.add()
    site.round()
    assert (site.calls(), site.copy(job).problem) == ([], "the access point's disk was nearly full")
    assert "nearly full" in site.complaints[0]


def test_a_store_that_cannot_be_written_is_reported(site):
    shutil.rmtree(site.store.path)
    site.store.path.touch()
    site.add()
    site.round()
    assert site.calls() == [] and "cannot write to" in site.complaints[0]


def test_without_an_acl_the_copy_is_kept_and_stays_closed(site, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    jobs = [site.add(User="no-such-account@site")]
    site.round()
    monkeypatch.setattr(os, "setxattr", unsupported)
    jobs.append(site.add())
    site.round()
    for job in jobs:
        assert site.kept(job) == STREAMS
        assert site.store.directory(site.copy(job)).stat().st_mode & 0o077 == 0
    reasons = {complaint.rpartition(": ")[2] for complaint in site.complaints}
    assert reasons == {"its account is not known", "Operation not supported"}


def rewrite_record(site, job, change):
    path = site.store.path / f"{job}-100/record.json"
    changed = change(json.loads(path.read_text()))
    path.write_text(changed if isinstance(changed, str) else json.dumps(changed))


def without(*fields):
    return lambda record: {name: value for name, value in record.items() if name not in fields}


@pytest.mark.parametrize(
    "damage",
    [
        *(lambda _, text=text: text for text in ("", "{", "[]")),
        *(without(field) for field in ("fetched", "ended", "files", "reader")),
        *(
            lambda record, change=change: {**record, **change}
            for change in ({"files": [[1]]}, {"fetched": "x"}, {"version": 3}, {"job": "../7.0"})
        ),
    ],
)
def test_a_copy_whose_record_cannot_be_read_stays_for_its_days(site, damage):
    jobs = site.add(), site.add()
    site.round()
    for job in jobs:
        site.hold(job)
    rewrite_record(site, jobs[0], damage)
    damaged = site.store.path / f"{jobs[0]}-100"
    os.utime(damaged, (site.now, site.now))
    site.restart()
    site.round(DAYS * 86400)
    assert (damaged / "stdout").read_text() == "begun\n" and site.copy(jobs[1]).ended
    assert f"{damaged} stays as it is" in site.complaints[0]
    site.round(1)
    assert site.store.names() == []


def reader_of(site, job):
    directory = site.store.directory(site.copy(job))
    is_open = directory.stat().st_mode & 0o050
    return (
        int.from_bytes(os.getxattr(directory, ACL_ATTRIBUTE)[16:20], "little") if is_open else None
    )


@pytest.fixture
def two_bobs(monkeypatch):
    users = {"bob": 2001, "bob@corp.example": 2002}
    monkeypatch.setattr(
        pwd, "getpwnam", lambda name: pwd.struct_passwd([name, "", users[name], *"    "])
    )


@pytest.mark.parametrize(
    ("owner", "uid"),
    [
        ({"User": "bob@site"}, 2001),
        ({"User": "bob@corp.example@site", "Owner": "bob"}, 2002),
        ({"User": "bob@elsewhere", "OsUser": "bob@corp.example"}, 2002),
    ],
)
def test_the_reader_is_the_owners_whole_account(site, two_bobs, owner, uid):
    job = site.add(**owner)
    site.round()
    assert reader_of(site, job) == uid


@pytest.mark.parametrize(
    ("users", "place", "user", "uid"),
    [
        (["bob", "bob@corp.example"], "queue", "bob@corp.example@site", 2002),
        (["bob", "bob@corp.example"], "history", "bob@corp.example@site", 2002),
        (["bob", "bob@corp.example"], "queue", "bob@site", 2001),
        (["bob", "bob@corp.example"], None, "", None),
        (["bob", "carol@corp.example"], None, "", 2001),
        (None, "queue", "bob@corp.example@site", 2002),
        (None, None, "", None),
    ],
)
def test_a_copy_of_release_1_2_0_opens_and_gets_its_true_reader(
    site, two_bobs, users, place, user, uid
):
    job = site.add(User="bob@site")
    site.round()
    site.hold(job)
    site.round()
    rewrite_record(site, job, without("version", "not_kept"))
    ad, site.users = site.queue.pop(job), users
    if place:
        getattr(site, place)[job] = {**ad, "User": user}
    site.restart()
    site.round()
    assert (reader_of(site, job), site.kept(job)) == (uid, STREAMS)
    site.users = ["bob"]  # As if the first query had failed.
    site.round(3600)
    assert (reader_of(site, job), site.copy(job).version) == (uid or 2001, 2)


def test_two_keepers_never_share_a_store(site):
    with pytest.raises(BlockingIOError, match="another keeper has"):
        Keeper(site.store, site, "", 1, print)


@pytest.mark.parametrize(
    ("used", "free", "runs", "budget"),
    [
        (0, 10**12, 1, fetch.RUN_BYTES),
        (0, 10**12, 1000, TOTAL_BYTES // 1000),
        (0, 10**7, 10, 10**6),
        (TOTAL_BYTES, 10**12, 1, plan.LEAST_BYTES),
        (0, plan.LEAST_BYTES - 1, 1, 0),
    ],
)
def test_runs_share_the_room(used, free, runs, budget):
    assert plan.budget(used, free, runs) == budget


def test_over_the_total_the_owner_with_the_most_loses_the_oldest():
    def copy(reader, fetched, ended=True):
        files = (KeptFile("o", "stdout", TOTAL_BYTES // 4, False),)
        return Copy("7.0", fetched, reader, fetched=fetched, files=files, ended=ended)

    copies = [copy("alice", 1), copy("bob", 0, False), copy("bob", 3), copy("bob", 2)]
    assert plan.surplus(copies[:3], 10) == []
    assert plan.surplus(copies, 10) == [copy("bob", 2)]


@pytest.mark.parametrize("attributes", [{}, {"Out": "", "Err": ""}, {"ShouldTransferFiles": "NO"}])
def test_stacks_are_kept_even_if_there_is_no_output_to_copy(site, attributes):
    job = site.add(**attributes)
    for stacks in ("sim:|  old", "sim:|  main\x1b"):
        site.near[job] = site.near[job]._replace(stacks=stacks)
        site.round()
    site.hold(job)
    site.round()
    site.restart()
    site.round(86400)
    assert (site.store.directory(site.copy(job)) / "stacks").read_text() == "sim:\n  main?\n"
    assert bool(site.calls()) == (not attributes)


def test_the_stacks_of_a_job_that_recovers_are_deleted(site):
    job = site.add(ShouldTransferFiles="NO")
    site.near[job] = site.near[job]._replace(stacks="sim:|  main")
    site.round()
    del site.near[job]
    site.round(800)
    assert site.store.names() == []
