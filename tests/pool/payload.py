#!/usr/bin/python3 -IS
"""A test job that follows the steps on its command line, such as: work:20:30 note:hung hang.

In place of SECONDS, the name of a note makes a step last until that note exists.

work:PERCENT:SECONDS      use that much of a core, metered by the CPU clock
children:PERCENT:SECONDS  the same, all of it in children that live for an instant
threads:PERCENT:SECONDS   the same, in a second thread
daemon:PERCENT:SECONDS    the same, in a double-forked process with a session of its own
worker:PERCENT:SECONDS    the same, in one child
careless:PERCENT:SECONDS  about the same, in children that nobody waits for
chain:SECONDS             about a sixth of a core, in orphans that each fork the next and end
bursts:PERCENT:SECONDS    the same on average, in one burst every 8 s (or :GAP)
trickle:PERCENT...        use each of these for a minute in turn; if several, until the note quiet
sleepers:COUNT            start that many idle children
sleep:SECONDS, hang       do nothing
spin:SECONDS              use all the CPU that it can get
until:NAME                block until the test opens the gate of this name
checkpoint:TIMES          exit 85, unless it has done so that often
stop, pin                 stop itself; keep to the first CPU
note:NAME                 write the time to /tmp/notes/NAME
meter:NAME                while working, log the time and its CPU clock to /tmp/meter-NAME
name:HEX                  take this process name
exit:STATUS
"""

import os
import signal
import sys
import time

meter = None


def keep_meter(name):
    global meter
    meter = open(f"/tmp/meter-{name}", "w")  # noqa: SIM115


def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def used():
    return sum(os.times()[2:4]) + time.process_time()


def lasts(start, seconds):
    if seconds[0].isdigit():
        return time.monotonic() - start < float(seconds)
    return not os.path.exists(f"/tmp/notes/{seconds}")


def sleep(seconds):
    if seconds[0].isdigit():
        time.sleep(float(seconds))
    while not seconds[0].isdigit() and lasts(0, seconds):
        time.sleep(0.5)


def paced(percent, seconds, spend=burn, period=0.25):
    start, before = time.monotonic(), used()
    while lasts(start, seconds):
        owed = float(percent) / 100 * (time.monotonic() - start + period) - (used() - before)
        if owed > 0:
            spend(min(owed, float(percent) / 50 * period))  # After a delay, at double the pace.
        if meter:
            print(time.time(), used(), file=meter, flush=True)
        time.sleep(period - (time.monotonic() - start) % period)


def in_child(action):
    child = os.fork()
    if child == 0:
        action()
        os._exit(0)
    os.waitpid(child, 0)


def children(percent, seconds):
    paced(percent, seconds, lambda owed: in_child(lambda: burn(owed)))


def threads(percent, seconds):
    import threading

    worker = threading.Thread(target=paced, args=(percent, seconds))
    worker.start()
    worker.join()


def daemon(percent, seconds):
    def detach():
        os.setsid()
        if os.fork() == 0:
            paced(percent, seconds)

    in_child(detach)
    sleep(seconds)


def careless(percent, seconds):
    def spawn(_):
        if os.fork() == 0:
            burn(float(percent) / 400)
            os._exit(0)

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    paced(percent, seconds, spawn)


def chain(seconds):
    def links():
        os.setsid()
        end = time.monotonic() + float(seconds)
        while time.monotonic() < end and os.fork() == 0:
            burn(0.004)
            time.sleep(0.02)

    in_child(links)
    time.sleep(float(seconds))


def worker(percent, seconds):
    in_child(lambda: paced(percent, seconds))


def checkpoint(times):
    done = os.path.getsize("checkpoint") if os.path.exists("checkpoint") else 0
    if done < int(times):
        with open("checkpoint", "a") as file:
            file.write(".")
        sys.exit(85)


def until(name):
    """Open a named pipe, which takes no CPU, until the test opens its other end."""
    os.umask(0)
    os.mkfifo(f"/tmp/gate-{name}")
    os.close(os.open(f"/tmp/gate-{name}", os.O_RDONLY))


def sleepers(count):
    for _ in range(int(count)):
        if os.fork() == 0:
            os.execv("/bin/sleep", ["sleep", "86400"])


def trickle(*percents):
    while True:
        for percent in percents:
            for _ in range(6):
                if len(percents) > 1 and not lasts(0, "quiet"):
                    return
                paced(percent, "10", period=5)


def spin(seconds):
    end = time.monotonic() + float(seconds)
    while time.monotonic() < end:
        pass


def note(name):
    os.umask(0)
    os.makedirs("/tmp/notes", exist_ok=True)
    with open(f"/tmp/notes/{name}", "w") as file:
        file.write(str(time.time()))


def rename(name):
    with open("/proc/self/comm", "wb") as file:
        file.write(bytes.fromhex(name))


STEPS = {
    "work": paced,
    "children": children,
    "threads": threads,
    "daemon": daemon,
    "careless": careless,
    "worker": worker,
    "chain": chain,
    "checkpoint": checkpoint,
    "until": until,
    "stop": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "pin": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
    "bursts": lambda percent, seconds, gap=8: paced(percent, seconds, period=float(gap)),
    "sleepers": sleepers,
    "trickle": trickle,
    "sleep": sleep,
    "hang": lambda: time.sleep(86400),
    "spin": spin,
    "note": note,
    "meter": keep_meter,
    "name": rename,
    "exit": lambda status: sys.exit(int(status)),
}

if __name__ == "__main__":
    for step in sys.argv[1:]:
        verb, *arguments = step.split(":")
        STEPS[verb](*arguments)
