"""Shell lines for jobs that several scenarios use."""

# The first run ignores SIGTERM and hangs. The second succeeds only if the first is dead by then.
STUBBORN = """exec 9>> /tmp/runs-$1
flock --nonblock 9 || exit 1
[ -s /tmp/runs-$1 ] && exit 0
echo first >&9; trap '' TERM; exec sleep 9999"""
