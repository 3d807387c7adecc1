#!/bin/sh
# Usage: boot.sh ROOT CGROUP SCRATCH cgroups|plain
#
# Runs a machine in new namespaces until standard input closes, then removes every trace of it.
# The machine therefore ends with whoever started it, however they end.
set -eu
root=$1 cgroup=$2 scratch=$3 kind=$4

if [ $$ != 1 ]; then
    trap '' INT TERM
    mkdir -p "$cgroup/daemons"
    status=0
    sh -c 'echo $$ > "$0/cgroup.procs" && exec "$@"' "$cgroup" \
        env --default-signal unshare --mount --pid --net --uts --ipc --cgroup --fork --kill-child \
        sh "$0" "$@" || status=$?
    # Commands that entered the machine from outside take a moment to notice its end.
    for _ in $(seq 100); do
        find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null && break
        sleep 0.1
    done
    rmdir "$scratch"
    exit $status
fi

mount -t tmpfs tmpfs "$scratch"
cd "$scratch"
mkdir upper work merged
mount -t overlay overlay -o "lowerdir=$root,upperdir=upper,workdir=work" merged
cd merged
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do
    touch "dev/$device"
    mount --bind "/dev/$device" "dev/$device"
done
mkdir dev/pts dev/shm old
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
mount -t tmpfs tmpfs dev/shm
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
if [ "$kind" = cgroups ]; then
    mount -t cgroup2 cgroup2 sys/fs/cgroup
fi
pivot_root . old
cd /
export PATH=/usr/sbin:/usr/bin
hash -r
umount -l /old

ip link set lo up
hostname ep.test
printf '127.0.0.1 ep.test ep2.test localhost\n' > /etc/hosts
: > /etc/resolv.conf
install -d -o condor -g condor /run/condor /run/lock /run/lock/condor
for user in alice bob carol; do
    useradd --create-home --password '*' $user
done

# Process 1 reaps orphans as an init does: by waiting, so that their CPU time becomes its own.
exec python3 -c '
import os, sys, threading, time
def reap():
    while True:
        try:
            os.wait()
        except ChildProcessError:
            time.sleep(0.2)
threading.Thread(target=reap, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
'
