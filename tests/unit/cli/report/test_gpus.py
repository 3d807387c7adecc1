"""GPU-hours, and whom a GPU timeout would have held."""

from .records import IDLE, WORK, gpu_run, record_of, write

RUNS = (
    gpu_run("1.0", "alice", IDLE, IDLE, IDLE),
    gpu_run("2.0", "bob", IDLE, WORK, devices=1),
    gpu_run("3.0", "bob", WORK, devices=1),
    gpu_run("4.0", "carol", IDLE, devices=1, waiver="exempt"),
    gpu_run("5.0", "dave"),
    record_of([IDLE], "6.0", owner="erin"),
)


def test_gpu_hours_and_would_be_holds_by_owner(report):
    gpus = report(*RUNS)["gpus"]
    fields = ("owner", "gpu_hours", "idle_hours", "would_hold", "used_later")
    assert [tuple(row[name] for name in fields) for row in gpus["owners"]] == [
        ("alice", 6, 6, 1, 0),
        ("bob", 3, 1, 1, 1),
        ("carol", 1, 1, 0, 0),
        ("dave", 2, None, 0, 0),
    ]
    assert (gpus["gpu_hours"], gpus["measured_hours"], gpus["idle_hours"]) == (12, 10, 8)
    by_timeout = {
        row["timeout"]: (row["would_hold"], row["used_later"]) for row in gpus["timeouts"]
    }
    assert (by_timeout[1800], by_timeout[7200], by_timeout[14400]) == ((2, 1), (1, 0), (0, 0))


def test_a_pool_without_gpus_hears_nothing_of_them(report, command, tmp_path):
    assert report(RUNS[-1])["gpus"] is None
    assert "GPU" not in command(write(tmp_path / "cpus", RUNS[-1]))[1]
    assert "Owners with the most idle GPU-hours" in command(write(tmp_path / "all", *RUNS))[1]


def test_a_record_with_damaged_gpu_figures_is_skipped(command, tmp_path):
    damaged = {**RUNS[0], "job": "9.0", "gpu": {**RUNS[0]["gpu"], "devices": "two"}}
    assert "line 2: skipped" in command(write(tmp_path / "history", RUNS[1], damaged))[2]
