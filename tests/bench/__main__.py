"""`make bench`: the figures of docs/performance.md. Each part prints ratios from one run."""

import subprocess
import sys

PARTS = (
    "sampling",
    "counter",
    "startd",
    "arrival",
    "stacks",
    "memory",
    "hooks",
    "verdicts",
    "keeper",
    "sweep",
    "commands",
    "lives",
    "report",
    "audit",
)

chosen = sys.argv[1:] or PARTS
if not set(chosen) <= set(PARTS):
    sys.exit(f"The parts are: {' '.join(PARTS)}")
failed = []
for part in chosen:
    print(f"\n== {part}", flush=True)
    # In a process of its own, so that its memory is its own.
    if subprocess.run([sys.executable, "-u", "-m", f"tests.bench.{part}"]).returncode:
        failed.append(part)
sys.exit(f"These parts failed: {' '.join(failed)}" if failed else 0)
