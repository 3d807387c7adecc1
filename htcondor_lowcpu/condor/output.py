"""What a job's ad on the startd shows of its standard output and error."""

from __future__ import annotations

from ..core.sample import Output
from . import ads

_FIRST_VERSION = (24, 5)
# Only an update from the starter changes these, so a change proves that the files' times are fresh.
# A container's updates lack the first.
_UPDATED = ("StatsLifetime", "RemoteUserCpu", "RemoteSysCpu", "NetworkIn", "NetworkOut")
_IN_SANDBOX = {"StdoutMtime": "_condor_stdout", "StderrMtime": "_condor_stderr"}
REPORTED = (*_IN_SANDBOX, *_UPDATED)


def output_of(job: ads.Ad, slot: ads.Ad) -> Output:
    """Every stream that has a file must be in sight, as the job may write to just one."""
    if ads.version(ads.string(slot, "CondorVersion")) < _FIRST_VERSION:
        return Output(problem="this node's HTCondor is older than 24.5")
    files = {ads.string(job, "Err"): "StderrMtime", ads.string(job, "Out"): "StdoutMtime"}
    written = [ads.number(job, name) or 0 for file, name in files.items() if _is_kept(file)]
    if not written:
        return Output(problem="it has neither an output nor an error file")
    started = ads.number(slot, "JobStart") or 0
    if min(written) < started:  # Such a time is from an earlier run.
        problem = (
            "HTCondor has not said when it last wrote, and never does if its output or error "
            "is streamed or is not transferred"
        )
        return Output(problem=problem)
    if is_in_docker(job) and "NetworkIn" not in job and "StatsLifetime" not in job:
        return Output(problem="HTCondor gets no usage figures from Docker on this node")
    return Output(
        tuple(written),
        tuple(ads.number(job, name) for name in _UPDATED),
        files=tuple(_IN_SANDBOX[name] for file, name in files.items() if _is_kept(file)),
    )


def is_in_docker(job: ads.Ad) -> bool:
    return any(ads.value(job, name) is True for name in ("WantDocker", "WantDockerImage"))


def _is_kept(file: str) -> bool:
    return file not in ("", "/dev/null")
