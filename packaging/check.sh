#!/bin/sh
# Usage: check.sh ROOT
# Starts every staged executable. It needs no HTCondor, so a build machine can do without.
set -eu
home=$1/usr/libexec/htcondor-lowcpu
job='JobUniverse = 5'
run() { CONDOR_CONFIG=ONLY_ENV python3 -IB "$@"; }

run "$1/usr/bin/condor_lowcpu" --version > /dev/null
echo "$job" | run "$home/hooks/prepare-job" > /dev/null
printf '[]\n------\n%s\n' "$job" | run "$home/hooks/translate-job" 2> /dev/null | grep -qx "$job"
