"""Many jobs that stall at the same moment, however long they took to start."""

from .machine import wait_for

EXECUTABLE = "/opt/stalls"
# They are excused for as long as the lock is taken, which costs no CPU.
SCRIPT = "#!/bin/sh\necho step $1\n/opt/lowcpu-wait --shared /tmp/lock true\nexec sleep 9999\n"


def prepare(pool):
    """Jobs that run EXECUTABLE from now on wait until `stall`."""
    pool.write(EXECUTABLE, SCRIPT, 0o755)
    pool.run("cp /usr/bin/flock /opt/lowcpu-wait; install -m 666 /dev/null /tmp/lock")
    pool.spawn("flock /tmp/lock /opt/payload until:stall")
    wait_for("the lock", pool.path("/tmp/gate-stall").exists)


def stall(pool):
    pool.run(": > /tmp/gate-stall")
