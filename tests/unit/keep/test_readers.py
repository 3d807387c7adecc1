"""What `explain` and `check` make of the store."""

import errno
import os
import shutil
import time

import pytest

from htcondor_lowcpu.cli.check import access_point
from htcondor_lowcpu.cli.explain import kept
from htcondor_lowcpu.condor.ads import bindings
from htcondor_lowcpu.condor.settings import Settings
from htcondor_lowcpu.keep.store import DAYS, DIRECTORY, Store

TRANSFERRED = "JobCurrentStartTransferInputDate"


@pytest.fixture
def knobs(site, monkeypatch):
    monkeypatch.setattr(access_point, "STARTING_SECONDS", 0)
    site.directory.chmod(0o755)
    (site.directory / DIRECTORY).symlink_to(site.store.path)
    return {"SPOOL": str(site.directory), "VALID_SPOOL_FILES": DIRECTORY}


def explained(site, knobs, timeout=1800, **attributes):
    job = {"ClusterId": 7, "ProcId": 0, "EnteredCurrentStatus": 1000, **site.queue["7.0"]}
    return kept.of_held_run(bindings().ClassAd({**job, **attributes}), timeout, knobs, 1000)


def test_the_last_lines_stay_text(site, knobs):
    (site.sandbox / "out").write_bytes(b"x\n" * 50 + b"a\tb\x1b[2J\xff\r" + b"y" * 999)
    site.add(Out="\x1b[2J")
    site.round()
    lines = explained(site, knobs).printed_lines()
    assert lines[1] == "The last lines of ?[2J:" and len(lines) == 15
    assert lines[10:12] == ["  | a       b?[2J\ufffd", f"  | {'y' * 197}..."]


def test_an_empty_output_leads_to_flushing(site, knobs):
    (site.sandbox / "out").write_text("")
    site.add(Err="")
    site.round()
    assert "must flush" in explained(site, knobs).explanation[1]


def test_another_runs_copy_is_named_but_not_shown_as_this_ones(site, knobs):
    site.add()
    site.round()
    told = explained(site, knobs, JobCurrentStartDate=200)
    assert (told.last_lines, [os.path.basename(path) for path in told.earlier]) == ((), ["7.0-100"])


@pytest.mark.parametrize(
    ("changes", "more", "words"),
    [
        ({"Out": "/dev/null", "Err": "/dev/null"}, {}, "no output to keep"),
        ({"ShouldTransferFiles": "NO"}, {}, "your own output files"),
        ({}, {"LOWCPU_KEEP_OUTPUT": "off"}, "does not keep output"),
        ({"EnteredCurrentStatus": 999 - DAYS * 86400}, {}, "deleted after 14 days"),
        ({}, {"SPOOL": "/nonexistent"}, "condor_lowcpu check"),
        ({"timeout": 179}, {}, "under three minutes"),
        ({"EnteredCurrentStatus": "soon"}, {}, "gave no notice"),
    ],
)
def test_where_nothing_was_kept_it_says_why(site, knobs, changes, more, words):
    site.add()
    assert words in explained(site, {**knobs, **more}, **changes).explanation[0]


@pytest.mark.parametrize(
    ("changes", "in_place"),
    [
        ({"ShouldTransferFiles": "IF_NEEDED"}, ["job.out", "job.err"]),
        ({"ShouldTransferFiles": "IF_NEEDED", TRANSFERRED: 50}, ["job.out", "job.err"]),
        ({"ShouldTransferFiles": "IF_NEEDED", TRANSFERRED: 100}, []),
        ({"ShouldTransferFiles": "IF_NEEDED", TRANSFERRED: 50, "TransferInStarted": 100}, []),
        ({"StreamOut": True}, ["job.out"]),
    ],
)
def test_output_in_the_owners_own_files_is_pointed_to(site, knobs, changes, in_place):
    site.add()
    told = explained(site, knobs, Iwd="/home", **changes)
    assert told.in_place == tuple(f"/home/{name}" for name in in_place)
    assert ("no copy of its output" in str(told.explanation)) == (len(in_place) < 2)
    assert ("are lost" in str(told.explanation)) == (len(in_place) < 2)


def test_a_copy_is_shown_whatever_the_jobs_ad_says_of_transfers(site, knobs):
    site.add()
    site.round()
    assert explained(site, knobs, ShouldTransferFiles="IF_NEEDED").files


def test_what_was_not_kept_is_said_with_how_to_keep_it(site, knobs):
    (site.sandbox / "results").mkdir()
    site.add(TransferOutput="results")
    site.round()
    _, not_kept, others = explained(site, knobs).explanation
    assert not_kept == "Not kept: results (directories cannot be copied)."
    assert "name them in transfer_output_files" in others


def test_a_copy_with_a_damaged_record_is_still_pointed_to(site, knobs):
    site.add()
    site.round()
    (site.store.path / "7.0-100/record.json").write_text("{}")
    assert explained(site, knobs).directory.endswith("/7.0-100")


def checked(knobs, **site):
    (finding,) = access_point.kept_output(knobs, Settings(**site))
    return f"{finding.level}: {finding.message}"


def test_check_passes_a_good_store_and_one_that_is_turned_off(knobs):
    assert checked(knobs).startswith("ok: The output of held jobs is kept in")
    assert checked({}, keep_output=False).startswith("ok: LOWCPU_KEEP_OUTPUT is off")


def without_acls(*_):
    raise OSError(errno.EOPNOTSUPP, "Operation not supported")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda site, _: site.store.path.chmod(0o555), "No output can be kept or read"),
        (lambda site, _: site.directory.chmod(0o700), "Owners cannot reach"),
        (lambda site, _: os.utime(site.store.path, (0, 0)), "the keeper does not run"),
        (lambda site, _: shutil.rmtree(site.store.path), "the keeper does not run"),
        (lambda _, patch: patch.setattr(Store, "free_bytes", lambda _: 0), "nearly full"),
        (lambda _, patch: patch.setattr(os, "getxattr", without_acls), "has no ACLs"),
    ],
)
def test_check_warns_of_a_store_that_cannot_serve(site, knobs, monkeypatch, spoil, words):
    spoil(site, monkeypatch)
    assert checked(knobs).startswith("warning") and words in checked(knobs)


def test_check_warns_of_preen_and_of_refused_copies(site, knobs):
    assert "condor_preen will delete" in checked({**knobs, "VALID_SPOOL_FILES": "other"})
    site.now = time.time()
    job = site.add()
    site.trouble(job, "echo not authorized >&2; exit 1")
    site.round()
    assert checked(knobs).startswith("ok")
    site.hold(job)
    site.round()
    assert "kept of 1 run. For job 7.0: job.out: not authorized" in checked(knobs)
