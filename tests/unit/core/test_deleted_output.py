"""A deleted output file keeps its last time on the startd, which is no proof of silence."""

import json

import pytest

from htcondor_lowcpu.core.sample import Output
from htcondor_lowcpu.core.silence import Silence

START = ((1, 1), 9)
# The times of the two streams and the number of files, in each update until they stay the same.
CASES = {
    "nothing changes": ([START], True),
    "deletes one": ([START, ((1, 1), 8)], False),
    "writes, then deletes": ([START, ((1, 2), 8)], False),
    "deletes one, and writes the other": ([START, ((1, 1), 8), ((2, 1), 8)], False),
    "deletes, then makes a file": ([START, ((1, 1), 8), START], False),
    "deletes, and makes more at once": ([START, ((1, 1), 12)], False),
    "both are still there": ([START, ((1, 1), 8), ((2, 1), 8), ((2, 3), 8)], True),
    "writes as it makes files": ([START, ((1, 2), 12)], True),
    "makes files, then writes": ([START, ((1, 1), 12), ((1, 2), 12)], True),
}


def proven(updates, late=False, restarts=False):
    silence = Silence()
    for number, (written, files) in enumerate([*updates, *updates[-1:] * 5]):
        silence.add(300)
        silence.learn(Output(written, number, files=files, late=late or number > 0))
        if restarts and number < len(updates):
            saved, silence = json.loads(json.dumps(silence.saved())), Silence()
            silence.restore(saved)
    assert bool(silence.problem) != bool(silence.proven)
    return silence.proven > 0


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_silence_is_proven_only_while_the_files_seem_to_be_there(case, restarts):
    updates, expected = CASES[case]
    assert proven(updates, restarts=restarts) == expected


def test_a_run_that_was_not_watched_from_its_start_must_write_first():
    assert not proven([START], late=True)
    assert proven([START, ((1, 2), 9)], late=True)


def test_what_release_1_1_saved_is_no_proof():
    silence = Silence()
    silence.restore([900, 1, 1])
    silence.learn(Output((1, 1), files=9, late=True))
    assert silence.problem
