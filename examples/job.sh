#!/bin/sh
# Stands in for a real job: it waits on purpose for a while, and then hangs.

printf lowcpu-wait > /proc/$$/comm
sleep "${1:-5}"
printf job.sh > /proc/$$/comm

sleep 86400
