"""report --owner, and memory in the owners' table."""

import pytest

from .records import HOUR, IDLE, WORK, gpu_run, record_of, write

MEMORY = {"requested_mb": 8000, "peak_mb": 1000}


def run(job, command, *phases, **fields):
    fields = {"cores": 8, "ending": "success", "slot": job, **fields}
    return record_of(phases, job, command=command, **fields)


def two_gpus(job, unused):
    found = gpu_run(job, "alice", (HOUR, 45))
    found["gpu"]["unused_devices"] = unused
    return {**found, "slot": job, "command": "train", "ending": "success"}


RUNS = [
    run("1.0", "fit", (HOUR, 90), memory=MEMORY),
    run("1.1", "fit", (HOUR, 180)),
    run("2.0", "bursts", (HOUR, 100), (600, 790)),
    run("3.0", "<b>tiny", (HOUR, 2)),
    run("4.0", "hangs", WORK, IDLE, ending="killed"),
    two_gpus("5.0", 1),
    run("9.0", "secret", WORK, IDLE, owner="bob", machine="bobs", cut_short="hold"),
]


def test_each_command_gets_what_its_busiest_successful_run_needed(report):
    rows = {
        row["command"]: row for row in report(*RUNS, options=["--owner", "alice"])["by_command"]
    }
    cpus = {name: row["request_cpus"] for name, row in rows.items()}
    assert cpus == {"fit": 2, "bursts": None, "<b>tiny": 1, "hangs": None, "train": None}
    assert (rows["fit"]["request_memory"], rows["train"]["request_gpus"]) == (1536, 1)


@pytest.mark.parametrize(
    "fields, unused",
    [({"cpu_seconds": None}, None), ({"state_seconds": {"Unknown": 1800, "Working": 1800}}, 3)],
)
def test_what_was_not_measured_is_not_unused_by_a_command(report, fields, unused):
    found = report(run("1.0", "fit", WORK, **fields), options=["--owner", "alice"])
    assert found["by_command"][0]["unused_core_hours"] == found["unused_core_hours"] == unused


@pytest.mark.parametrize("order", [1, -1])
def test_a_commands_typical_slot_does_not_depend_on_the_order_of_the_records(report, order):
    tied = [run("1.0", "fit", WORK, WORK, cores=4), run("1.1", "fit", WORK)]
    found = report(*tied[::order], options=["--owner", "alice"])
    assert found["by_command"][0]["typical_cores"] == found["owners"][0]["typical_cores"] == 8


def test_one_run_that_used_all_gpus_keeps_them(report):
    found = report(two_gpus("5.0", 1), two_gpus("5.1", 0), options=["--owner", "alice"])
    assert found["by_command"][0]["request_gpus"] is None


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_nothing_of_another_owner_is_shown(command, tmp_path, options):
    history, page = write(tmp_path / "history", *RUNS), tmp_path / "page.html"
    status, output, _ = command("--owner", "alice", "--html", page, history, *options)
    assert status == 0 and "set request_cpus = 2" in page.read_text()
    assert "<b>tiny" not in page.read_text()
    for word in "bob", "secret", '"9.0"':
        assert word not in output + page.read_text()


def test_an_unknown_owner_is_named(command, tmp_path):
    status, output, _ = command("--owner", "carol", write(tmp_path / "history", *RUNS))
    assert status == 1 and "No run of carol" in output


def test_the_owners_table_has_memory_where_it_is_known(command, report, tmp_path):
    found = {
        row["owner"]: (row["memory_mb"], row["peak_memory_mb"]) for row in report(*RUNS)["owners"]
    }
    assert found == {"alice": (8000, 1000), "bob": (None, None)}
    assert "MB AT PEAK" in command(tmp_path / "history")[1]
