"""What users put in job ads and process names stays text, and harms nobody else."""

import pytest

from ...pool.pool import LOG, Pool
from ...pool.watch import TIMEOUT, Watch

NAMES = {
    "injection": b'"\n- x\nPwned=1\n',
    "escapes": b"\x1b[2J\xff\xfe\\",
    "fake_stat": b") R 1 1 1 (",
}
ENDLESS = {f"A{n}": f"A{n + 1} + A{n + 1}" for n in range(45)}
UNUSABLE = {
    # Evaluating a string in the new syntax is the one way to get a newline past condor_submit.
    "lines": {"LowCPUTimeout": r'eval("\"1\n- tag\nPwned = 1\n\"")'},
    "bytes": {"LowCPUTimeout": '"\x1b[31m\udcff"'},
    "megabyte": {"LowCPULimit": f'"{"9" * 1_000_000}"'},
    "nan": {"LowCPULimit": 'real("NaN")'},
    "huge": {"LowCPUTimeout": "1e300"},
    "endless": {"LowCPUTimeout": "A0", **ENDLESS, "A45": 1},
}
SLIPPERY = {
    "preempt": {"PREEMPT_VANILLA": "false", "PREEMPT": "false", "WANT_HOLD": "false"},
    "suspend": {"WANT_SUSPEND_VANILLA": "true", "WANT_SUSPEND": "true"},
    "keyword": {"HookKeyword": '"OTHER"'},
    "forger": {"LowCPUState": '"Working"', "LowCPUHold": "false", "LowCPUMode": '"none"'},
    "impostor": {"Name": '"slot1_1@ep.test"', "JobStart": 1, "JobId": '"1.0"'},
    "self_referring": {"LowCPULimit": "LowCPULimit", "LowCPUTimeout": 12},
}


@pytest.fixture(scope="module", params=["25-cgroups", "23-plain"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, "LOWCPU_DEFAULT_LIMIT = 3") as pool:
        watch = Watch(pool)
        stalled = {"LowCPUState": '"Stalled"', "LowCPUEnforced": "true", "LowCPUHold": "true"}
        watch.submit("healthy", "work:5:9999", **stalled)
        watch.submit("bystander", "hang")
        for name, attributes in UNUSABLE.items():
            watch.submit(name, "hang", **attributes)
        # Giving up on the endless one takes CPU time, which must not count against timed holds.
        judged = lambda: all(watch.values(name, "LowCPURuleWaiver") for name in UNUSABLE)  # noqa: E731
        watch.until("the unusable values to be reported", judged)
        for name, bytes_ in NAMES.items():
            watch.submit(name, f"name:{bytes_.hex()} NOTE hang")
        for name, attributes in SLIPPERY.items():
            watch.submit(name, "NOTE hang", **attributes)
        watch.until_held("bystander", *NAMES, *SLIPPERY.keys() - {"self_referring"})
        watch.until_sampled("healthy", 4)
        yield watch


@pytest.mark.parametrize("name", [*NAMES, *sorted(SLIPPERY.keys() - {"self_referring"})])
def test_a_hung_job_does_not_slip_out(watch, name):
    watch.assert_held_in_time(name)
    assert watch.ads[name]["HoldReason"].isprintable()
    ending = f". [cause=sleep timeout={TIMEOUT}] See: condor_lowcpu explain {watch.ids[name]}"
    assert watch.ads[name]["HoldReason"].endswith(ending)


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_value_is_reported_briefly(watch, name):
    watch.assert_undisturbed(name)
    slot = watch.seen[name][-1]
    assert (slot["LowCPURuleWaiver"], slot["LowCPUEnforced"]) == ("unusable", False)
    assert slot["LowCPUReason"].isprintable()
    assert len(slot["LowCPUReason"]) < 300


def test_unusable_values_do_not_save_another_job(watch):
    watch.assert_held_for_a_stall("bystander")


def test_a_value_that_refers_to_itself_is_unset_or_unusable(watch):
    """HTCondor's versions differ on whether it is undefined or an error."""
    assert watch.values("self_referring", "LowCPURuleLimit")[-1] == 3


def test_a_job_cannot_forge_a_verdict(watch):
    watch.assert_undisturbed("healthy")
    assert set(watch.states("healthy")) <= {"Unknown", "Staging", "Starved", "Working"}


def test_nothing_is_injected(watch):
    assert not any("Pwned" in ad for name in watch.ids for ad in watch.seen[name])
    lines = watch.pool.read(LOG).split("\n")[:-1]
    assert all(line.isprintable() and line[:2].isdigit() for line in lines)
    assert sum("started, pid" in line for line in lines) == 1
    assert "Can't insert" not in watch.pool.read("/var/log/condor/StartLog")
