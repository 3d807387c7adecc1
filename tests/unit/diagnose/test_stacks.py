"""From a reader's frames to a listing, and to the words of a reason."""

import pytest

from htcondor_lowcpu.diagnose import stacks, stall
from htcondor_lowcpu.diagnose.scene import Link
from htcondor_lowcpu.diagnose.stall import Use
from htcondor_lowcpu.measure import stacks as reader
from htcondor_lowcpu.measure.native_stacks import Frame

from .test_diagnosis import process, seen

LIBC, FIT = ["read", "libc.so.6", 0, False], ["fit()", "model.py", 52, True]
MAIN = ["main", "sim", 0, True]


def answer(pid, threads, *frames):
    return {"pid": pid, "threads": threads, "frames": frames}


def test_equal_stacks_are_merged_and_the_blamed_one_comes_first():
    job = [process(pid, b"sim", threads=3) for pid in (5, 9)]
    answers = [answer(5, [5], MAIN), answer(5, [6, 7], LIBC), answer(9, [9], MAIN)]
    found = stacks.by_thread([*answers, answer(9, [10], LIBC, FIT)])
    assert stacks.listing(found, job, (9, 10)) == [
        *("sim (process 9), 1 thread:", "  read in libc.so.6", "  fit() at model.py line 52", ""),
        *("sim (2 processes), 2 threads:", "  main in sim", ""),
        *("sim (process 5), 2 threads:", "  read in libc.so.6", ""),
        "Not shown: 1 thread.",
    ]


def test_a_listing_fits_its_attribute_whatever_the_names():
    hostile = ['a|"\n- x\x1b$(B)\\' * 99, "f" * 999, 1, True]
    answers = [answer(5, [n], *[hostile] * 30, ["f", "g", n, True]) for n in range(5, 500)]
    lines = stacks.listing(stacks.by_thread(answers), [process(5, b"|", threads=495)], (5, 5))
    assert 1000 < len("|".join(lines)) <= stacks.MOST_BYTES
    assert not set("".join(lines)) & set('|"\n\x1b$\\')


@pytest.mark.parametrize("frames", [7, [7], [[1, 2, 3, 4]], [["f", "g", "x", True]]], ids=str)
def test_a_malformed_stack_is_left_out(frames):
    assert stacks.by_thread([{"pid": 5, "threads": [5], "frames": frames}]) == {}


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ([answer(6, [7], LIBC, FIT)], "in fit() at model.py line 52"),
        ([answer(6, [7], ["<module>", "a.py", 3, True])], "at a.py line 3"),
        ([answer(6, [7], ["run", "sim", 0, True], MAIN)], "in run, called from main"),
        ([answer(6, [7], LIBC), answer(6, [6], MAIN)], "its main thread is in main"),
        ([answer(6, [7], LIBC), answer(5, [5], MAIN)], "its parent is in main"),
        ([answer(6, [7], LIBC)], ""),
    ],
)
def test_a_reason_names_the_innermost_frame_of_the_programs_own(answers, words):
    assert stacks.where(stacks.by_thread(answers), process(6, b"sim", 5), 7) == words


def test_a_stack_lapses_when_its_thread_is_found_in_another_call():
    def waits(*places):
        return [{"thread": thread, "at": at} for thread, at in zip((5, 6), places)]

    earlier = [*waits("a", "b"), answer(5, [5, 6], MAIN)]
    assert stacks.still_true(earlier, waits("a", "c")) == [answer(5, [5], MAIN)]


def test_without_details_only_the_history_has_a_server_a_path_or_a_function():
    link = Link(7, "10.0.0.2:443", "receiving", 100, True, True)
    for file, secret in (
        ({"kind": "socket", "inode": 7}, "10.0.0.2"),
        ({"kind": "fifo", "path": "/secret"}, "/secret"),
    ):
        answers = [{"pid": 5, "thread": 5, "call": "read", "files": [file]}, answer(5, [5], FIT)]
        found = stall.diagnose(seen(process(5, b"job"), links=[link]), Use(), 100, answers, False)
        for word in (secret, "fit"):
            assert word in found.private and word not in found.public + found.for_owner


@pytest.mark.parametrize(
    ("function", "binary", "shown", "is_own"),
    [
        ("Store<std::map<int, T> >::insert(T const&) const", "/home/a/sim", "Store::insert", True),
        ("void (anonymous namespace)::run<3>(int) [clone .cold]", "/srv/lib.so", "run", True),
        ("std::mutex::lock()", "/home/a/sim", "std::mutex::lock", False),
        ("exit@@GLIBC_2.2.5", "/opt/conda/lib/libc.so.6", "exit", False),
        ("wait_for", "/usr/bin/bash", "wait_for", False),
        ("0x1a2b", "/home/a/sim", "0x1a2b", False),
    ],
)
def test_a_name_loses_its_types_and_only_the_programs_are_its_own(function, binary, shown, is_own):
    assert reader._joined([Frame(function, "f", 0, binary)], None) == ((shown, "f", 0, is_own),)


def test_the_c_librarys_unnamed_frames_are_left_out_unless_there_are_no_others():
    unnamed, named = (Frame(name, "libc.so.6", 0, "/lib/libc.so.6") for name in ("0x1a", "read"))
    assert [frame[0] for frame in reader._joined([unnamed, named, unnamed], None)] == ["read"]
    assert len(reader._joined([unnamed], None)) == 1


def test_the_frames_of_a_program_that_exits_are_not_given_as_those_of_another_threads_wait():
    main = {"pid": 5, "thread": 5, "call": "futex", "shared": True, "timed": False}
    frames = answer(5, [5], ["~Logger", "sim", 0, True], ["exit", "libc.so.6", 0, False])
    scene = seen(process(5, b"sim", threads=2))
    scene.threads[5] = [process(5, b"sim"), process(6, b"sim")]
    answers = [main, {"pid": 5, "thread": 6, "call": "signal"}, frames]
    assert stall.diagnose(scene, Use(), 100, answers).public.endswith(
        "waits for a signal (its main thread is in ~Logger, called from exit)"
    )
