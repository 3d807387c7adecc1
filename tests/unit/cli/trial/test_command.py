"""condor_lowcpu try, on real processes."""

import contextlib
import fcntl
import json
import os
import re
import signal
import struct
import subprocess
import sys
import tempfile
import termios
from pathlib import Path

import pytest

TRY = [sys.executable, str(Path(__file__).resolve().parents[4] / "bin/condor_lowcpu"), "try"]
NO_CONDOR = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "TERM": "xterm"}
BURN = "import os, time\nwhile time.process_time() < 0.4: pass"


def attempt(*arguments, **options):
    options = {"input": "", "capture_output": True, "text": True, "timeout": 60, **options}
    return subprocess.run([*TRY, *map(str, arguments)], env=NO_CONDOR, **options)


def found_for(*arguments):
    done = attempt("--json", *arguments)
    return done.returncode, json.loads(done.stdout)


def test_the_command_keeps_its_arguments_streams_and_status():
    script = 'cat; echo "$@"; yes | head -n 1; echo mine >&2; exit 7'
    done = attempt("--", "sh", "-c", script, "sh", "--", "--kill", input="in\n")
    assert (done.returncode, done.stdout) == (7, "in\n-- --kill\ny\n")
    assert done.stderr.startswith("mine\n\nThe command exited with status 7")
    assert "no values can be called safe" in done.stderr
    assert "\x1b" not in done.stderr


def test_without_kill_a_stalled_command_runs_on():
    with subprocess.Popen(
        [*TRY, "--timeout", "0.3", "cat"],
        env=NO_CONDOR,
        text=True,
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
    ) as trial:
        assert "1 process, cat waits for input from a pipe" in trial.stderr.readline()
        output, summary = trial.communicate("still here")
    assert (trial.returncode, output) == (0, "still here")
    assert "It would have been HELD" in summary
    assert "+LowCPUTimeout = 300" in summary


def test_kill_ends_every_process_and_only_the_commands():
    script = "(setsid sleep 600 &); echo to-stderr; kill -STOP $$"
    shell = 'sleep 600 >/dev/null 2>&1 & echo $! >&2; exec "$@"'
    trial = [*TRY, "--json", "--kill", "--timeout", "0.3", "sh", "-c", script]
    done = subprocess.run(["sh", "-c", shell, "sh", *trial], capture_output=True, timeout=60)
    stranger, found = int(done.stderr.split()[0]), json.loads(done.stdout)
    stranger_state = Path(f"/proc/{stranger}/stat").read_text().split()[2]
    os.kill(stranger, signal.SIGKILL)
    assert stranger_state == "S"
    assert (done.returncode, found["killed"], found["suggestion"]) == (124, True, None)
    assert [process["state"] for process in found["processes"]] == ["stopped", "sleeping"]
    assert not any(Path(f"/proc/{process['pid']}").exists() for process in found["processes"][1:])
    assert b"to-stderr" in done.stderr


def test_a_daemon_that_comes_and_goes_between_samples_is_counted():
    status, found = found_for("sh", "-c", '(setsid "$0" -Sc "$1" &) | cat', sys.executable, BURN)
    assert (status, found["would_hold"]) == (0, False)
    assert 0.35 <= found["cpu_seconds"] <= 0.6


def test_a_process_named_lowcpu_wait_excuses_the_command(tmp_path):
    (tmp_path / "lowcpu-wait").symlink_to("/bin/sh")
    arguments = "--kill", "--timeout", "0.3", tmp_path / "lowcpu-wait", "-c", "sleep 0.8; :"
    status, found = found_for(*arguments)
    assert (status, found["would_hold"]) == (0, False)
    assert "Excused" in found["state_seconds"]


def test_a_process_name_is_not_obeyed(tmp_path):
    (tmp_path / "\x1b[2Jname").symlink_to("/bin/sh")
    done = attempt("--kill", "--timeout", "0.3", tmp_path / "\x1b[2Jname", "-c", "kill -STOP $$")
    assert "?[2Jname was stopped" in done.stderr
    assert "\x1b" not in done.stderr


def test_a_signal_is_passed_on_to_the_command():
    done = attempt("sh", "-c", "kill $PPID; exec sleep 600")
    assert done.returncode == -signal.SIGTERM
    assert "died of signal 15" in done.stderr


def test_a_signal_is_heard_though_the_command_has_died_of_it_already():
    busy_meanwhile = """
import os
from htcondor_lowcpu.cli.trial.command import Command, Procfs
command = Command(["sh", "-c", "kill $PPID $$"], Procfs())
os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
command.wait(1)
print(command.status, int(command.signal))
"""
    said = subprocess.check_output([sys.executable, "-c", busy_meanwhile], text=True)
    assert said.split() == ["-15", "15"]


def test_sigterm_ends_the_whole_command_even_a_stopped_one():
    done = attempt("--json", "sh", "-c", "sleep 600 & (sleep 0.5; kill $PPID) & kill -STOP $$")
    assert (done.returncode, json.loads(done.stdout)["left_running"]) == (-signal.SIGTERM, 0)


def test_the_work_of_short_lived_orphans_is_counted():
    chain = """
import os, time
if os.fork():
    os.read(done := os.open("done", os.O_RDONLY), 1)
    os._exit(0)
for _ in range(100):
    while time.process_time() < 0.004: pass
    time.sleep(0.02)
    if os.fork(): os._exit(0)
open("done", "w")
"""
    with tempfile.TemporaryDirectory() as work:
        os.mkfifo(f"{work}/done")
        done = attempt("--json", "--timeout", 1, sys.executable, "-ISc", chain, cwd=work)
    assert json.loads(done.stdout)["cpu_seconds"] >= 0.4


def test_on_a_terminal_ctrl_c_ends_it_and_the_screen_is_given_back():
    ours, theirs = os.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    trial = subprocess.Popen(
        [*TRY, "--timeout", "0.3", "sleep", "30"],
        env=NO_CONDOR,
        start_new_session=True,
        preexec_fn=take_the_terminal,
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    )
    os.close(theirs)
    screen = b""
    with open(ours, "r+b", buffering=0) as terminal, contextlib.suppress(OSError):
        while b"Stalled" not in screen:
            screen += terminal.read(4096)
        terminal.write(b"\x03")
        while chunk := terminal.read(4096):
            screen += chunk
    assert trial.wait(60) == -signal.SIGINT
    live, _, summary = screen.decode().rpartition("\x1b[r")
    assert "\x1b[1;23r" in live
    assert "▁" in live
    assert "died of signal 2" in summary


def take_the_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background test run inherits "ignore".


@pytest.mark.parametrize(
    "arguments, status, said",
    [
        ([], 2, "name a command to try"),
        (["--timeout", "2 dayz", "true"], 2, "'2 dayz' is not a number of seconds"),
        (["--limit", "0", "true"], 2, "0 opts a job out"),
        (["my-job"], 127, "no such command; for the file here, write ./my-job"),
        (["./my-job"], 126, "its interpreter is missing"),
        (["./data"], 126, "Permission denied"),
    ],
)
def test_bad_input_is_named(tmp_path, arguments, status, said):
    (tmp_path / "data").touch()
    (tmp_path / "my-job").write_bytes(b"#!/bin/sh\r\n")
    (tmp_path / "my-job").chmod(0o755)
    done = attempt(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (status, "")
    assert said in done.stderr


def test_the_longest_silence_is_shown_and_the_output_passes_through():
    script = "echo one; sleep 2; echo two >&2; head -c 3000000 /dev/zero"
    done = subprocess.run([*TRY, "--output-timeout", "60", "sh", "-c", script], capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"one\n" + bytes(3_000_000))
    assert re.match(
        rb"(?s)two\n.*longest silence was \ds.*\+LowCPUOutputTimeout = 300", done.stderr
    )


def test_a_program_that_spins_in_silence_would_be_held():
    spin = [sys.executable, "-Ic", "print('buffered')\nwhile True: pass"]
    command = [*TRY, "--json", "--kill", "--output-timeout", "2", *spin]
    found = json.loads(subprocess.run(command, capture_output=True, timeout=60).stdout)
    assert (found["diagnosis"]["cause"], found["suggested_output_timeout"]) == ("silent", None)
    assert found["longest_silence_seconds"] >= 2
