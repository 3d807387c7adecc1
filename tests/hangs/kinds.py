"""Real programs that hang, each with the cause and the words that are right for it.

They were model-written and model-labelled. Each is a line of shell, run where `surroundings.py`
has put its files: $SILENT is a port that never answers, and $FULL one that takes no connection.
On $HOST, $POLITE answers every request, and $CLOSED refuses.
"""

import shlex
from typing import NamedTuple


class Kind(NamedTuple):
    line: str
    cause: str
    words: str  # A pattern for what follows "N processes, ".


def python(program):
    imports = "import os, socket, sys, threading, time\nPORT = int(os.environ['SILENT'])\n"
    return f'exec "$PYTHON" -ISc {shlex.quote(imports + program)}'


ASK = "lambda *_: socket.create_connection(('127.0.0.1', PORT)).recv(1)"
NOTHING = r"has had nothing from 127\.0\.0\.1:\d+ for \d+s"
LOCKED = r"waits for a file lock on /\S+/{} that process \d+ has"
UNIX = "link = socket.socket(socket.AF_UNIX); link.connect('{}.sock'); link.send(b'hi')\n"
SERVER = "server = os.environ['HOST'], int(os.environ['{}'])\n"
HOST = r"127\.9\.\d+\.\d+"
# It works for a moment, and then waits for a lock beside a thread that runs an event loop.
STUCK = (
    "while time.process_time() < 0.2: pass\nimport select\n"
    "threading.Thread(target=select.select, args=([select.epoll()], [], [])).start()\n"
    "lock = threading.Lock(); lock.acquire(); lock.acquire()"
)
END = r"( \(.*\))?$"  # With the line, where py-spy is installed.
ON_A_LOCK = rf"python\S* waits for a lock or a thread{END}"
# Its child suspends it for a moment, as HTCondor can, and then ends.
RESUMED = (
    "if not os.fork():\n"
    " for number in (19, 18): time.sleep(0.3); os.kill(os.getppid(), number)\n os._exit(0)\n"
)
JAVA = "exec java -Xshare:auto -XX:+UseSerialGC -XX:-UsePerfData Hangs"

# fmt: off
SHELL = {
    "flock": Kind("flock flocked true; :", "lock", "job.sh " + LOCKED.format("flocked")),
    "fifo": Kind("cat fifo; :", "pipe", r"cat waits for the other end of the FIFO /\S+/fifo"),
    "server": Kind("bash -c 'read < /dev/tcp/127.0.0.1/$SILENT'; :", "network", f"bash {NOTHING}"),
    "full_pipe": Kind("yes | sleep 999", "pipe", "yes cannot write to a full pipe that sleep does"),
    "left_behind": Kind(
        "result=$(sleep 999 &)", "pipe", "job.sh waits for input from a pipe that sleep keeps"),
    "stopped": Kind("sh -c 'kill -STOP $$'; :", "stopped", "sh was stopped by a signal"),
    "sleep": Kind("sleep 999 | tee /dev/null", "sleep", "job.sh sleeps on a timer"),
}
PYTHON = {
    "urlopen": Kind(
        python("import urllib.request as u\n"
               "u.build_opener(u.ProxyHandler({})).open(f'http://127.0.0.1:{PORT}', timeout=999)"),
        "network", rf"python\S* {NOTHING}"),
    "asyncio": Kind(
        python("import asyncio\nasync def ask():\n"
               " ends = await asyncio.open_connection('127.0.0.1', PORT)\n ends[1].write(b'hi')\n"
               " await ends[0].read()\nasyncio.run(ask())"),
        "network", rf"python\S* {NOTHING}( \(.*\))?; python\S*, at the other end, is idle"),
    "upload": Kind(
        python("socket.create_connection(('127.0.0.1', PORT)).sendall(bytes(1 << 25))"),
        "network", r"python\S* waits to send to 127\.0\.0\.1:\d+"),
    "connect": Kind(
        python("socket.create_connection(('127.0.0.1', int(os.environ['FULL'])))"),
        "network", r"python\S* cannot connect to 127\.0\.0\.1:\d+"),
    "accept": Kind(
        python("socket.create_server(('127.0.0.1', 0)).accept()"),
        "network", r"python\S* waits for a connection to port \d+"),
    "worker_thread": Kind(
        python(f"from concurrent.futures import *\nThreadPoolExecutor().submit({ASK}).result()"),
        "network", rf"python\S* {NOTHING}"),
    "worker_process": Kind(
        python(f"import multiprocessing as m\ndef ask(): ({ASK})()\n"
               "m.get_context('fork').Pool(3).apply(ask)"),
        "network", rf"python\S* {NOTHING}"),
    "lockf": Kind(
        python("import fcntl\nfcntl.lockf(open('locked', 'w'), fcntl.LOCK_EX)"),
        "lock", r"python\S* " + LOCKED.format("locked")),
    "threads": Kind(
        python("lock = threading.Lock(); lock.acquire()\n"
               "worker = threading.Thread(target=lock.acquire); worker.start(); worker.join()"),
        "deadlock", r"python\S* waits for a lock or a thread, as do all its 2 threads"),
    "unread_child": Kind(
        python("import subprocess as s\ns.Popen(['yes'], stdout=s.PIPE).wait()"),
        "pipe", r"yes cannot write to a full pipe that its parent python\S* does not read"),
    "own_pipe": Kind(
        python("os.read(os.pipe()[0], 1)"),
        "pipe", r"python\S* waits for input from a pipe that only it itself keeps open"),
    "prompt": Kind(python("os.read(os.openpty()[1], 1)"), "terminal", r"\S+ waits for a terminal"),
    "event_of_parent": Kind(
        python("import multiprocessing as m\nevent = m.get_context('fork').Event()\n"
               "if os.fork(): time.sleep(999)\nevent.wait()"),
        "sleep", r"python\S* sleeps on a timer"),
    "unix_socket": Kind(
        python(UNIX.format("mute") + "link.settimeout(999); link.recv(1)"),
        "network", r"python\S* waits for data from the Unix socket mute\.sock"),
    "unix_not_accepted": Kind(
        python(UNIX.format("deaf") + "link.sendall(bytes(1 << 24))"),
        "network", r"python\S* waits to send to the Unix socket deaf\.sock"),
    "unix_pair": Kind(
        python("ends = socket.socketpair(); ends[0].recv(1)"),
        "idle", r"python\S* waits on a socket"),
    "child_wants_input": Kind(
        python("import subprocess as s\ns.Popen('cat; :', shell=True, stdin=s.PIPE).wait()"),
        "pipe", r"cat waits for input from a pipe that python\S* keeps open, while python"),
    "child_asks": Kind(
        python("import subprocess as s\ns.Popen('cat', stdin=s.PIPE, stdout=s.PIPE).stdout.read()"),
        "pipe", r"cat waits for input from a pipe that python\S* keeps open, while python"),
    "ofd_lock": Kind(
        python("import fcntl\nfiles = [open('ofd', 'w') for _ in 'ab']\n"
               "for file in files: fcntl.fcntl(file, 38, b'\\1' + bytes(31))"),
        "lock", rf"python\S* waits for a file lock on /\S+/ofd{END}"),
    "empty_poll": Kind(
        python("import select; select.poll().poll()"), "idle", r"python\S* waits for a signal"),
    "empty_timed_poll": Kind(
        python("import select; select.poll().poll(999000)"), "sleep", r"python\S* sleeps on a"),
    "resumed_poll": Kind(
        python(RESUMED + "socket.create_connection(('127.0.0.1', PORT), 999).recv(1)"),
        "network", rf"python\S* {NOTHING}"),
    "resumed_sleep": Kind(
        python(RESUMED + "os.execvp('sleep', ['sleep', '999'])"), "sleep", "sleep sleeps on a"),
    # These are found on a timer, between two requests.
    "refused": Kind(
        python(SERVER.format("CLOSED") +
               "while socket.socket().connect_ex(server): time.sleep(0.29)"),
        "maybe-network", rf"python\S* sleeps on a timer, and may be retrying {HOST} \(connect"),
    "refused_with_a_spurt": Kind(
        python(SERVER.format("CLOSED") + "for n in range(999):\n"
               " socket.socket().connect_ex(server); time.sleep(0.29)\n"
               " end = time.process_time() + 0.02 * (n == 6)\n"
               " while time.process_time() < end: pass"),
        "maybe-network", rf"python\S* sleeps on a timer, and may be retrying {HOST} \(connect"),
    "polls": Kind(
        python(SERVER.format("POLITE") + "link = socket.create_connection(server)\n"
               "while link.send(b'done?') and link.recv(99): time.sleep(0.5)"),
        "maybe-network", rf"python\S* sleeps on a timer, and may be polling {HOST}:\d+ \(heard"),
    "polls_afresh": Kind(
        python(SERVER.format("POLITE") + "while not time.sleep(0.31):\n"
               " with socket.create_connection(server) as link: link.send(b'?'); link.recv(99)"),
        "maybe-network", rf"python\S* sleeps on a timer, and may be polling {HOST}:\d+ over"),
    # These have something that ticks, and is not at fault.
    "sidecar": Kind(
        python("if not os.fork():\n open('/proc/self/comm', 'w').write('metrics')\n"
               " while True: threading.Event().wait(5)\n" + STUCK),
        "idle", ON_A_LOCK),
    "logger_script": Kind(f"while sleep 5; do :; done & ({python(STUCK)})", "idle", ON_A_LOCK),
    "heartbeat_thread": Kind(
        python("threading.Thread(target=time.sleep, args=[999]).start()\n" + STUCK),
        "idle", ON_A_LOCK),
    # These have a silent connection that is not what they wait for.
    "idle_connection": Kind(
        python("link = socket.create_connection(('127.0.0.1', PORT)); time.sleep(999)"),
        "sleep", r"python\S* sleeps on a timer"),
    "idle_in_a_loop": Kind(
        python("import asyncio\nasync def nap():\n"
               " ends = await asyncio.open_connection('127.0.0.1', PORT)\n"
               " await asyncio.sleep(999)\nasyncio.run(nap())"),
        "maybe-network", rf"python\S* {NOTHING}, and may be waiting for it"),
    "idle_thread": Kind(
        python(f"threading.Thread(target={ASK}).start(); open('fifo')"),
        "pipe", r"python\S* waits for the other end of the FIFO"),
}
COMPILED = {
    "c_mutexes": Kind("exec ./hangs mutexes", "deadlock", "hangs waits .* all its 3 threads"),
    "c_headless": Kind("exec ./hangs headless fifo2", "pipe", r"hangs waits .* FIFO /\S+/fifo2"),
    "c_select": Kind("exec ./hangs select $SILENT", "network", f"hangs {NOTHING}"),
    "c_pause": Kind("exec ./hangs pause", "idle", "hangs waits for a signal"),
    "java_socket": Kind(f"{JAVA} socket $SILENT", "network", f"java {NOTHING}"),
    "java_file": Kind(f"{JAVA} file locked", "lock", "java " + LOCKED.format("locked")),
    "java_locks": Kind(f"{JAVA} locks", "deadlock", "java waits for a lock or a thread"),
    # Java sleeps as it waits for a monitor, so neither can be named.
    "java_sleep": Kind(f"{JAVA} sleep", "idle", "java waits for a timer or a thread"),
}
# fmt: on
