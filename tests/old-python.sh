#!/bin/sh
# Usage: old-python.sh DIRECTORY
# Prints the path of a Python 3.9, which is EL9's. If the machine has none, gets one into DIRECTORY.
set -eu
for python in python3.9 "$HOME"/.pyenv/versions/3.9*/bin/python "$1/bin/python"; do
    if "$python" -c 'import sys; sys.exit(sys.version_info[:2] != (3, 9))' 2> /dev/null; then
        echo "$python"
        exit
    fi
done
if ! command -v micromamba > /dev/null; then
    echo "Python 3.9 is needed: install it, or micromamba to fetch it." >&2
    exit 1
fi
micromamba create -q -y -p "$1" -c conda-forge python=3.9 >&2
echo "$1/bin/python"
