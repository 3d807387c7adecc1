"""A hold says where the job hung: with the helper off, and then with it."""

import json
import re
import sys
from pathlib import Path

import pytest

from ...hangs import kinds
from ...pool import io_jobs
from ...pool.machine import wait_for
from ...pool.pool import HOME, LOG, Pool
from ...pool.watch import Watch

KINDS = {**kinds.SHELL, **kinds.PYTHON}
INSPECTED = ("flock", "fifo", "full_pipe", "worker_process", "threads", "idle_connection")
CONFIG = "LOWCPU_OUTAGE_GRACE = 0\nLOWCPU_DEFAULT_TIMEOUT = 12\nLOWCPU_DEFAULT_LIMIT = 3"
CONFIG += "\nMASTER_BACKOFF_CONSTANT = 1"
SECRET = "hunter2"
SCRIPT = f"import time\npassword = '{SECRET}'\n\ndef fetch():\n    time.sleep(999)\nfetch()\n"
# It counts interruptions of a system call that the kernel does not restart.
SENSITIVE = """python3 -ISc 'import ctypes, os, select
wait, poller = ctypes.CDLL(None).epoll_wait, select.epoll()
while wait(poller.fileno(), bytes(12), 1, -1): os.mkdir("/tmp/interrupted")'"""
ASK = """import socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect("\\0" + sys.argv[1])
try:
    link.sendall(sys.argv[2].encode() + b"\\n")
    print(link.makefile().read(), end="")
except ConnectionError:
    pass"""


@pytest.fixture(scope="module", params=["25-cgroups", "23-plain"])
def kind(request):
    return request.param


def submit(watch, name, line, **commands):
    prelude = "cd /tmp/hangs; . ./ports; PYTHON=python3"
    io_jobs.submit(watch, name, f"{prelude}\n{line}", **commands)


def inspector(pool):
    return " ".join(pool.instances(f"{HOME}/cron/inspector"))


def addresses(pool):
    return set(re.findall(r"@(htcondor-lowcpu-\S+)", pool.read("/proc/1/net/unix")))


def wait_for_inspector(pool):
    """Its process shows before Python has read its files. If they go meanwhile, it exits."""
    wait_for("the inspector to listen", lambda: addresses(pool) and inspector(pool))


def daemons(pool):
    return pool.run("pgrep -x condor_master; pgrep -x condor_startd").stdout


def come_and_go(pool):
    """Gives the helper's process id after each step. It runs at the end."""

    def after(step, runs, before=""):
        pool.reconfigure(step) if "=" in step else pool.run(step)
        if runs:
            wait_for("another inspector", lambda: inspector(pool) not in ("", before))
            wait_for_inspector(pool)
        else:
            wait_for("the inspector to end", lambda: not inspector(pool))
        return inspector(pool)

    lives = {"on": after("LOWCPU_INSPECT = true", True)}
    # Signals that come while it ends must not kill it. The pool would take that for a crash.
    lives["signals"] = after(f"while kill {lives['on']}; do :; done", True, lives["on"])
    lives["off"] = after("LOWCPU_INSPECT = false", False)
    lives["on again"] = after("LOWCPU_INSPECT = on", True)
    lives["upgrade"] = after("rpm -U --force --nodeps /root/lowcpu.rpm", True, lives["on again"])
    lives["removal"] = after("rpm -e htcondor-lowcpu", False)
    failure = "inspector: Cannot execute"  # The master tries to start a file that has gone.
    wait_for("a failed start", lambda: failure in pool.read("/var/log/condor/MasterLog"))
    pool.reread_config()
    pool.install()
    lives["install"] = after("LOWCPU_INSPECT = true", True)
    return lives


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, f"{CONFIG}\nLOWCPU_INSPECT = false") as pool:
        io_jobs.serve(pool)
        pool.copy(Path(sys.executable).with_name("py-spy"), "/usr/local/bin/py-spy")
        pool.write(
            "/opt/surroundings.py", Path(kinds.__file__).with_name("surroundings.py").read_text()
        )
        pool.write("/tmp/hangs/analyse.py", SCRIPT)
        pool.spawn("cd /tmp/hangs && chmod 777 . && exec python3 /opt/surroundings.py > ports")
        wait_for(
            "the surroundings", lambda: pool.run("grep FULL /tmp/hangs/ports", check=False).stdout
        )
        watch = Watch(pool)
        submit(watch, "holder", "exec flock /dev/shm sleep 9999", rule={})
        watch.until_running("holder")

        plain = {name: KINDS[name].line for name in ("stopped", "fifo")}
        plain["server"] = "exec curl -s localhost:8000/silent"
        plain["lock"] = "flock /dev/shm true; :"
        plain["dead_mount"] = "cat /slow/dead; :"
        plain["stuck_reader"] = "curl -s localhost:8000/stream/999 | sleep 999"
        for name, line in plain.items():
            submit(watch, f"plain_{name}", line)
        watch.until_held(*(f"plain_{name}" for name in plain))

        watch.while_off, watch.daemons = inspector(pool), daemons(pool)
        watch.lives = come_and_go(pool)
        more = {name: KINDS[name].line for name in INSPECTED}
        more["dead_mount"] = "cat /slow/dead; :"
        more["script"] = f"TOKEN={SECRET} exec python3 -IS analyse.py --password={SECRET}"
        for name, line in more.items():
            submit(watch, name, line)
        submit(watch, "recorded", "cat fifo; :", rule={})
        submit(watch, "sensitive", SENSITIVE, rule={})
        watch.until_held(*more)
        for name in ("recorded", "sensitive"):
            watch.until_state(name, "Stalled")
        yield watch


def record(watch, name):
    return watch.pool.records_of(watch.ids[name])[0]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("stopped", r"sh was stopped by a signal\. Look for"),
        ("lock", r"job-plain_lock waits for a file lock that process \d+ \(another job\) has\."),
        ("dead_mount", r"cat blocked on I/O\. The file system may be down"),
        ("fifo", r"cat sleeping\. \[cause="),
        ("stuck_reader", r"\S+ sleeping\. \[cause="),  # The server is not at fault.
    ],
)
def test_without_privilege_the_reason_says_what_can_be_seen(watch, name, words):
    assert re.search(rf"; \d+ process(es)?, {words}", watch.reason(f"plain_{name}"))


def test_a_silent_peer_is_named_only_if_the_connection_is_known_to_be_the_jobs(watch):
    found = record(watch, "plain_server")["diagnosis"]
    if watch.pool.cgroups:
        assert re.search(f"curl {kinds.NOTHING}", watch.reason("plain_server"))
        assert found["cause"] == "network"
        assert re.fullmatch(r"127\.0\.0\.1:\d+", found["place"])
    else:
        assert "curl sleeping. [cause=idle" in watch.reason("plain_server")
        assert (found["cause"], found["place"]) == ("idle", None)


@pytest.mark.parametrize("name", INSPECTED)
def test_the_inspector_names_the_wait(watch, name):
    _, cause, words = KINDS[name]
    assert re.search(words.replace("job.sh", r"job-\S+"), watch.reason(name))
    found = record(watch, name)["diagnosis"]
    assert (found["cause"], found["text"] in watch.reason(name)) == (cause, True)


def test_a_dead_mount_is_named(watch):
    assert "cat is blocked on /slow/dead, on the mount /slow (fuse)" in watch.reason("dead_mount")
    assert record(watch, "dead_mount")["diagnosis"]["place"] == "/slow"


def test_a_python_job_gets_its_line_and_none_of_its_data(watch):
    assert re.search(r"timer \(.*at analyse\.py line 5\)", watch.reason("script"))
    assert SECRET not in watch.reason("script") + watch.pool.read(LOG)
    assert SECRET not in json.dumps(watch.pool.history())


def test_paths_stay_out_of_condor_status(watch):
    slot = watch.seen["recorded"][-1]
    assert slot["LowCPUCause"] == "pipe"
    assert "cat waits for the other end of the FIFO. It is not held" in slot["LowCPUReason"]
    address = watch.pool.read("/var/log/condor/.startd_address").splitlines()[0]
    for how in ([], ["-direct", address], ["-direct", address, "-snapshot"]):
        assert "/tmp/hangs" not in watch.pool.run(["condor_status", "-long", *how], "bob").stdout


def test_explain_has_the_diagnosis(watch):
    def told(name):
        output = watch.pool.run(["condor_lowcpu", "explain", "--json", watch.ids[name]]).stdout
        return " ".join(json.loads(output)["explanation"])

    assert "the FIFO /tmp/hangs/fifo" in told("fifo")
    assert "waits for the other end of the FIFO" in told("recorded")


def test_a_job_that_is_only_looked_at_notices_nothing(watch):
    # Only the inspector sees that.
    assert "waits for a signal" in watch.seen["sensitive"][-1]["LowCPUReason"]
    assert not watch.pool.path("/tmp/interrupted").exists()
    watch.assert_undisturbed("sensitive")


def test_only_condor_may_ask_and_only_about_jobs(watch):
    pool, starter = watch.pool, watch.starter("recorded")
    (address,) = addresses(pool)
    job = pool.run(["pgrep", "-P", starter]).stdout.strip()
    pool.spawn(["sleep", "998"], "alice")
    outsider = wait_for("it", lambda: pool.run("pgrep -fx 'sleep 998'", check=False).stdout.strip())

    def answer(question, user="condor"):
        return pool.run(
            ["python3", "-c", ASK, address, "waits " + question.replace(" ", ",")], user
        ).stdout

    assert json.loads(answer(f"{starter} {job}"))["call"] == "child"
    assert json.loads(answer(f"{starter} {outsider} {job} 1"))["thread"] == int(job)
    assert answer(f"{starter} {job}", "alice") == ""
    another = watch.starter("sensitive")
    refused = [f"{starter} {outsider}", f"{starter} {starter}", f"1 {job}", f"{another} {job}"]
    before = inspector(pool)
    assert {answer(question) for question in (*refused, "", starter)} == {""}
    assert all(
        json.loads(answer(nonsense)).keys() == {"problem"} for nonsense in ("x y", "9" * 9000)
    )
    assert inspector(pool) == before


def test_with_the_inspector_stuck_the_hold_comes_on_time(watch):
    later, names = Watch(watch.pool), [f"unhelped{n}" for n in range(5)]
    watch.pool.run(["kill", "-STOP", inspector(watch.pool)])
    try:
        for name in names:
            later.submit(name, "NOTE hang")
        later.until_held(*names)
    finally:
        watch.pool.run(["kill", "-CONT", inspector(watch.pool)])
    for name in names:
        later.assert_held_in_time(name)
        assert "1 process, payload sleeping. [cause=idle" in later.reason(name)


def test_turning_it_off_an_upgrade_and_removal_leave_the_daemons_running(watch):
    running = [step for step, pid in watch.lives.items() if pid]
    assert (watch.while_off, running) == ("", ["on", "signals", "on again", "upgrade", "install"])
    assert watch.lives["upgrade"] != watch.lives["on again"]
    assert daemons(watch.pool) == watch.daemons
    watch.assert_undisturbed("holder")
