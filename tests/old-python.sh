#!/bin/sh
# Usage: old-python.sh DIRECTORY
# Prints the path of a Python 3.9, which is EL9's. conda-forge's comes first, fetched into DIRECTORY:
# it is built for old systems, and lacks functions that other builds have.
set -eu
if [ ! -x "$1/bin/python" ] && command -v micromamba > /dev/null; then
    micromamba create -q -y -p "$1" -c conda-forge python=3.9 >&2
fi
for python in "$1/bin/python" python3.9 "$HOME"/.pyenv/versions/3.9*/bin/python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info[:2] != (3, 9))' 2> /dev/null; then
        echo "$python"
        exit
    fi
done
echo "Python 3.9 is needed: install it, or micromamba to fetch it." >&2
exit 1
