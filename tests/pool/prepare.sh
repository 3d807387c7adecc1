#!/bin/sh
# Installs the tools that build the test pool, where that can be done: as root, with apt.
[ "$(id -u)" = 0 ] && command -v apt-get > /dev/null || exit 0
command -v debootstrap > /dev/null && command -v rpmbuild > /dev/null && exit 0
echo "Installing debootstrap and rpm ..."
export DEBIAN_FRONTEND=noninteractive
apt-get -qq update
apt-get -qq install -y debootstrap debian-archive-keyring rpm > /dev/null
