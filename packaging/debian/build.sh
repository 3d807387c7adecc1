#!/bin/sh
# Usage: build.sh VERSION DIRECTORY
set -eu
umask 022
version=$1 dist=$2 here=$(dirname "$0")
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
docs=$root/usr/share/doc/htcondor-lowcpu

python3 -B "$here/../stage.py" "$root"
sh "$here/../check.sh" "$root"
install -m 644 "$here/copyright" "$docs"
sed "s/@VERSION@/$version/" "$here/changelog" | gzip -9n > "$docs/changelog.Debian.gz"
gzip -9n < "$docs/CHANGELOG.md" > "$docs/changelog.gz"  # The name that Debian expects.
install -D -m 644 "$here/lintian-overrides" "$root/usr/share/lintian/overrides/htcondor-lowcpu"

size=$(du -sk --apparent-size "$root" | cut -f 1)
mkdir "$root/DEBIAN"
sed "s/@VERSION@/$version/; s/@SIZE@/$size/" "$here/control" > "$root/DEBIAN/control"
install -m 644 "$here/conffiles" "$root/DEBIAN"
install -m 755 "$here/../postinst" "$here/../prerm" "$here/../postrm" "$root/DEBIAN"
(cd "$root" && find etc usr -type f -exec md5sum {} + | sort -k 2 > DEBIAN/md5sums)

# Ubuntu's default compression is one that older Debian cannot read.
dpkg-deb --root-owner-group -Zxz --build "$root" "$dist" > /dev/null
