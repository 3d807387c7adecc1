#!/bin/sh
# Usage: unshare --mount sh disk.sh ROOT KERNEL_ROOT SCRATCH
#
# Makes SCRATCH/disk from ROOT, with the agent and with the modules of KERNEL_ROOT's kernel.
set -eu
root=$1 kernel=$2 scratch=$3 agent=$(realpath "$(dirname "$0")/agent.py")

cd "$scratch"
mkdir layers
mount -t tmpfs tmpfs layers
mkdir layers/upper layers/work layers/merged
mount -t overlay overlay -o "lowerdir=$root,upperdir=layers/upper,workdir=layers/work" layers/merged
cd layers/merged
mount --bind "$kernel/usr/lib/modules" usr/lib/modules

echo ep.test > etc/hostname
echo '127.0.0.1 ep.test localhost' > etc/hosts
: > etc/resolv.conf
for user in alice bob carol; do
    chroot . useradd --create-home $user
done

# A test starts the services that it needs. udev alone would take minutes.
rm -r etc/systemd/system/*.wants
for unit in systemd-udevd systemd-udev-trigger systemd-hwdb-update ldconfig getty-static; do
    ln -s /dev/null etc/systemd/system/$unit.service
done
install "$agent" opt/agent
mkdir etc/systemd/system/multi-user.target.wants
ln -s ../agent.service etc/systemd/system/multi-user.target.wants
cat > etc/systemd/system/agent.service << 'END'
[Service]
Restart=on-failure
RestartSec=5
ExecStartPre=modprobe -a virtio_pci virtio_console
ExecStart=/opt/agent
END

mke2fs -q -t ext4 -d . "$scratch/disk" 4G > /dev/null
