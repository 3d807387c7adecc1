#!/bin/sh
# Usage: pilot.sh DIRECTORY
# Adds htcondor-lowcpu to a pilot. Run it when $CONDOR_CONFIG is complete, before condor_master starts.
# DIRECTORY holds the wheels and the two tools that docs/pilots.md lists.
# If it fails, the configuration is unchanged and the pilot can go on without it.
set -eu
home=$(cd "$1" && pwd)

python3 -m venv --without-pip "$home/venv"
"$home/venv/bin/python" "$(echo "$home"/pip-*.whl)/pip" install --quiet --no-index \
    --find-links "$home" htcondor-lowcpu
wiring=$("$home/venv/bin/condor_lowcpu" config)
methods=$("$home/condor_config_val" SEC_DEFAULT_AUTHENTICATION_METHODS || :)

cat >> "$CONDOR_CONFIG" << END

STARTD.BIN = $home
# A pilot's token is for its pool, and its own startd cannot verify it. FS proves the local user.
STARTD.SEC_READ_AUTHENTICATION_METHODS = FS $methods
TOOL.SEC_CLIENT_AUTHENTICATION_METHODS = FS $methods
STARTD.ALLOW_READ = \$(ALLOW_READ) $(id -un)@*
# For the same reason its starters obey a hold only in the session that its daemons share.
SEC_USE_FAMILY_SESSION = true
$wiring
END
