"""A job is silent only if its output file is still there, and only plain files are fetched."""

import os
import subprocess

import pytest

from htcondor_lowcpu.core import named_files
from htcondor_lowcpu.core.rule import Rule
from htcondor_lowcpu.core.sample import Output
from htcondor_lowcpu.measure import output_files
from htcondor_lowcpu.measure.procfs import Procfs

from ..fake_node import FakeNode
from ..runs import output_rule, with_rules

BOTH = ["_condor_stdout", "_condor_stderr"]


@pytest.mark.parametrize(
    ("found", "rights", "held"),
    [
        ({"in_place": BOTH}, True, True),
        ({"in_place": BOTH[1:]}, True, False),
        ({"in_place": BOTH, "deleted": BOTH[:1]}, True, False),
        ({}, True, False),
        ({}, False, True),
    ],
    ids=["there", "gone", "replaced", "no answer", "helper off"],
)
def test_old_times_convict_only_if_the_files_are_there(tmp_path, found, rights, held):
    node = FakeNode(tmp_path, helper=True)
    job, node.access.has_rights = node.add_job(), rights
    job.rule, job.output_files = (
        with_rules(Rule(9000, 1), output=output_rule(120, enforced=True)),
        found,
    )
    states = []
    for update in range(40):
        job.output = Output((5, 5), update, files=tuple(BOTH))
        states += node.states(job, 1, cpu=9)
    assert ("Stalled" in states, bool(node.ledger_of(job).slot.job.output.problem)) == (
        held,
        not held,
    )
    node.close()


@pytest.mark.parametrize("files", [tuple(BOTH), ()], ids=["in the sandbox", "none named"])
def test_the_files_are_looked_for_only_before_a_hold_and_then_while_they_are_gone(tmp_path, files):
    node = FakeNode(tmp_path, helper=True)
    job = node.add_job()
    job.rule = with_rules(Rule(9000, 1), output=output_rule(120, enforced=True))
    lost = []
    for update in range(40):
        job.output = Output((5, 5), update, files=files)
        node.states(job, 1, cpu=9)
        lost.append(bool(node.ledger_of(job).slot.job.output.problem))
    assert lost == [False] * 12 + [bool(files)] * 28
    assert any(what == "output" for what, _ in node.access.readers) == bool(files)
    node.close()


@pytest.mark.parametrize("named", [True, False])
def test_the_reader_sees_a_file_that_was_deleted_and_made_anew(tmp_path, named):
    where = {"env": {"_CONDOR_SCRATCH_DIR": str(tmp_path)}} if named else {"cwd": tmp_path}
    with open(tmp_path / BOTH[0], "w") as output:
        pipes = {"stdin": subprocess.PIPE, "stdout": output, "stderr": subprocess.PIPE}
        with subprocess.Popen(["/bin/sh", "-c", "echo >&2; read _"], **pipes, **where) as job:
            job.stderr.readline()
            (before,) = output_files.read(Procfs(), [job.pid])
            os.unlink(output.name)
            (tmp_path / BOTH[0]).touch()
            (after,) = output_files.read(Procfs(), [job.pid])
    assert (before["in_place"], before["deleted"], after["deleted"]) == (BOTH[:1], [], BOTH[:1])


def test_the_reader_tells_plain_files_from_all_others_and_opens_none(tmp_path):
    for name in ("plain", "résumé"):
        (tmp_path / name).touch()
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    links = {"near": "plain", "to_pipe": "pipe", "far": tmp_path / "plain", "to_far": "far"}
    links.update(up=f"../{tmp_path.name}/plain", away=tmp_path, loop="loop")
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    expected = {"plain": "f", "résumé": "f", "near": "f", "folder": "d"}
    expected.update(
        dict.fromkeys(("pipe", "to_pipe", "far", "to_far", "up", "away/plain", "loop"), "s")
    )
    (tmp_path / ".job.ad").write_text(f'A = 1\nTransferOutput = "missing, {",".join(expected)}"\n')
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=tmp_path) as job:
        (answer,) = output_files.named(Procfs(), [os.getpid(), job.pid, job.pid])
    found = named_files.kinds_in(answer["listing"])
    assert found == {named_files.code(name): kind for name, kind in expected.items()}


@pytest.mark.parametrize(("listing", "rights"), [("f1 .", True), (None, True), ("f1 .", False)])
def test_named_files_are_looked_for_only_during_a_notice_and_not_in_every_round(
    tmp_path, listing, rights
):
    node = FakeNode(tmp_path, helper=True)
    job, node.access.has_rights = node.add_job(timeout=180), rights
    job.listing = listing
    node.states(job, 14)
    asked = [when - 1010 for what, when in node.access.readers if what == "named"]
    is_known = bool(listing and rights)
    assert asked == [60, 90, 120] * is_known
    assert node.run_of(job).output_files == "f1 ." * is_known
    node.close()
