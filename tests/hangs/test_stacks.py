"""`try` names the function or line at which real programs hang, and invents no frame.

The programs were model-written and model-labelled.
"""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from .command import HERE, TRY

BUILDS = {"plain": ["-O0", "-g"], "optimised": ["-O2", "-g"], "stripped": ["-O0", "-s"]}
# For each way of hanging: words of the reason, the innermost function with its line of source,
# and all the functions that may truly be on that stack.
NATIVE = {
    "destructor": ("called from exit)", "Logger::~Logger", "writer.join();", "leave main"),
    "future": ("no other thread to wake it", "collect", "get_future().get()", "main"),
    "stale": ("only it itself keeps open", "read_input", "read(ends[0]", "main"),
    "fork": ("it was forked from hangs, which has", "Store::insert", "again(table)", "main"),
}
PRELUDE = "import asyncio, concurrent.futures as f, multiprocessing as m, os, socket, time\n"
# Each has a mark on the line that its reason should name.
PYTHON = {
    "fork": (
        "forked from python\\S*, which has several threads. A forked child",
        """pool = f.ThreadPoolExecutor(1)
def work():
    pool.submit(sum, [2]).result()  # here
pool.submit(sum, [1]).result(); time.sleep(0.2)
child = m.get_context("fork").Process(target=work)
child.start(); child.join()""",
    ),
    "joins_first": (
        "full pipe that its parent python\\S* does not read.* The parent must read",
        """def work(results):
    results.put("r" * 300000)
if __name__ == "__main__":
    results = m.get_context("spawn").Queue()
    child = m.get_context("spawn").Process(target=work, args=[results])
    child.start()
    child.join()  # here""",
    ),
    "dead_worker": (
        "one of the 3 workers began late, so it may replace one that died",
        """def work():
    time.sleep(0.7); os.kill(os.getpid(), 9)
m.get_context("fork").Pool(3).apply(work)  # here""",
    ),
    "dead_child": (
        "a child of python\\S* has died of signal 9. Its work may never be done",
        """results = m.get_context("fork").Queue()
m.get_context("fork").Process(target=lambda: os.kill(os.getpid(), 9)).start()
results.get()  # here""",
    ),
    "answered": (
        "waits in an event loop, though 127\\S+ has answered it.* Look for a task that has died",
        """async def main():
    reader, writer = await asyncio.open_connection(os.environ["HOST"], int(os.environ["POLITE"]))
    writer.write(b"store"); await reader.read(7); time.sleep(0.1)
    await asyncio.Event().wait()
asyncio.run(main())  # here""",
    ),
    "exits_with_a_full_queue": (
        "full pipe that only it itself could read, while it exits. Nobody will",
        """queue = m.get_context("fork").Queue()
queue.put("r" * 300000)""",
    ),
}


def tried(directory, *command):
    """The diagnosis, and what `try` printed, as one line."""
    options = ["--timeout", "4", "--limit", "5", "--io-limit", "false"]
    done = subprocess.run([*TRY, *options, *command], cwd=directory, capture_output=True, text=True)
    return json.loads(done.stdout)["diagnosis"], " ".join(done.stderr.split())


@pytest.fixture(scope="module")
def built(place):
    for tool in ("g++", "eu-stack"):
        if not shutil.which(tool):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")
    for name, options in BUILDS.items():
        (place[0] / name).mkdir()
        command = ["g++", *options, "-pthread", "-o", f"{name}/hangs", HERE / "hangs.cpp"]
        subprocess.run(command, cwd=place[0], check=True)
    return place[0]


def line_of(source, words):
    return next(number for number, line in enumerate(source.splitlines(), 1) if words in line)


@pytest.mark.parametrize("build", ["plain", "optimised"])
@pytest.mark.parametrize("way", NATIVE)
def test_a_native_program_is_told_its_own_function_and_line(built, build, way):
    words, function, source, callers = NATIVE[way]
    found, printed = tried(built, f"{build}/hangs", way)
    place = f"{function} at hangs.cpp line {line_of((HERE / 'hangs.cpp').read_text(), source)}"
    assert words in found["text"] and f"(in {place}" in found["text"]
    own = [frame.split()[0] for frame in found["stack"] if "hangs.cpp" in frame]
    assert own == [function, *callers.split()]
    assert place in printed


def test_a_stripped_program_gets_offsets_and_the_libraries_names(built):
    found, _ = tried(built, "stripped/hangs", "destructor")
    assert "(in " not in found["text"]
    _, printed = tried(built, "stripped/hangs", "stale")
    assert len(re.findall(r"0x\w+ in hangs", printed)) == 3  # read_input, main and _start.


def test_thousands_of_threads_are_merged_and_counted(built):
    _, printed = tried(built, "optimised/hangs", "crowd", "2000")
    assert re.search(
        r"1 thread: .* read_input .* 511 threads: .* Not shown: 1,489 threads", printed
    )


@pytest.mark.parametrize("name", PYTHON)
def test_a_python_program_is_told_its_line_and_its_kind_of_hang(place, name):
    (directory, ports), (words, program) = place, PYTHON[name]
    (directory / f"{name}_job.py").write_text(PRELUDE + program)
    found, printed = tried(directory, "sh", "-c", f"{ports}exec {sys.executable} {name}_job.py")
    assert re.search(words, printed), printed
    if "# here" in program:
        assert f"at {name}_job.py line {line_of(PRELUDE + program, '# here')})" in found["text"]
    assert str(directory) not in printed
