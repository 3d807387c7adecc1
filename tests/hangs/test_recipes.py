"""The recipes for frameworks that never rest: they report progress, and a stuck task is caught."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from .command import HERE, TRY

EXAMPLES = HERE.parents[1] / "examples"
RECIPES = {
    "dask": [sys.executable, EXAMPLES / "progress-dask.py"],
    "parsl": [sys.executable, EXAMPLES / "progress-parsl.py"],
    "mpi": ["mpiexec.mpich", "-n", "2", "./progress"],
}
LOOPBACK_ONLY = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.mark.parametrize("name", RECIPES)
def test_a_stuck_task_silences_the_job(name, tmp_path):
    if not shutil.which("mpicc.mpich") or subprocess.run([*LOOPBACK_ONLY, "true"]).returncode:
        missing = "this needs mpich, libmpich-dev, iproute2 and user namespaces"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)
    if name == "mpi":
        build = ["mpicc.mpich", "-o", tmp_path / "progress", EXAMPLES / "progress-mpi.c"]
        subprocess.run(build, check=True)
    (tmp_path / "small").write_text("12345")
    os.mkfifo(tmp_path / "stuck")
    silence = "10" if name == "mpi" else "40"  # The others are slow to start.
    done = subprocess.run(
        [*LOOPBACK_ONLY, *TRY, "--output-timeout", silence, *RECIPES[name], "small", "stuck"],
        cwd=tmp_path,
        env={**os.environ, "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        timeout=200,
    )
    found = json.loads(done.stdout)
    assert "done: small 5" in done.stderr
    assert (done.returncode, found["diagnosis"]["cause"]) == (124, "silent")
    assert name == "mpi" or "the other end of the FIFO" in found["diagnosis"]["text"]
