#!/bin/sh
# Usage: prepare.sh PACKAGE...
# Installs those of the Debian packages that are missing, where that can be done: as root, with apt.
[ "$(id -u)" = 0 ] && command -v apt-get > /dev/null || exit 0
missing=
for package; do
    [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2> /dev/null)" = installed ] || missing="$missing $package"
done
[ "$missing" ] || exit 0
echo "Installing$missing ..."
export DEBIAN_FRONTEND=noninteractive
apt-get -qq update
apt-get -qq install -y --no-install-recommends $missing > /dev/null
