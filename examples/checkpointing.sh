#!/bin/sh
# Stands in for a real job: it takes a checkpoint after its first step, and hangs in its second.

if [ ! -e progress ]; then
    echo "Step 1"
    echo 1 > progress
    exit 85 # HTCondor saves the checkpoint, and starts this script again.
fi

echo "Step 2, from checkpoint $(cat progress)"
echo "Waiting for the server" >&2
sleep 86400
