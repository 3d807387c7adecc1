"""Files count as I/O, by what a reader with the job's rights finds."""

from types import SimpleNamespace

import pytest

from htcondor_lowcpu.core.sample import Plan
from htcondor_lowcpu.measure.files import FileMeter

from ..fake_node import FakeNode, put
from ..runs import shown

FULL = 13


@pytest.fixture
def node(tmp_path):
    node = FakeNode(tmp_path, helper=True)
    yield node
    node.close()


@pytest.mark.parametrize(
    ("rates", "advance", "last"),
    [
        ((0, 1100, 0, 1100), 0, "io"),
        ((0, 900, 0, 900), 0, "idle"),
        ((1100, 0, 1100, 0), 0, "io"),
        ((0, 27, 0, 4096), 27, "idle"),
        ((7000, 0, 0, 0), 0, "idle"),
        ((9000, 9000, 0, 0), 0, "idle"),
        ((0, 1100, 0, 0), 1100, "io"),
        ((0, 0, 0, 0), 10**6, "idle"),
    ],
    ids=["writes", "too little", "reads", "log", "shell loop", "pipes", "tmpfs", "only seeks"],
)
def test_which_bytes_count(node, rates, advance, last):
    job = node.add_job()

    def use(sample):
        job.totals = [10**9 + 10 * sample * rate for rate in (*rates, 1)]
        job.positions = {"file": 10**9 + 10 * sample * advance}

    assert node.causes(job, FULL, use)[-1] == last


@pytest.mark.parametrize(
    ("to_storage", "calls", "mapped", "last"),
    [
        (1100, 0, 1 << 20, "io"),
        (900, 0, 1 << 20, "idle"),
        (4096, 5, 1 << 20, "io"),
        (1100, 0, 0, "io"),
        (4700, 1, 0, "idle"),
        (3000, 0, 32768, "idle"),
    ],
    ids=["mapped", "too little", "and talkative", "mapped briefly", "synced log", "Java's status"],
)
def test_which_writes_through_memory_count(node, to_storage, calls, mapped, last):
    job = node.add_job()
    job.more_figures = {"mapped": mapped}

    def use(sample):
        job.totals = [10 * sample * rate for rate in (0, 27 * calls, 0, to_storage, calls)]

    assert node.causes(job, FULL, use)[-1] == last


@pytest.mark.parametrize(("rate", "last"), [(1100, "io"), (0, "idle")])
def test_pages_of_a_mapping_count_when_first_touched_as_on_tmpfs(node, rate, last):
    job = node.add_job()

    def use(sample):
        job.more_figures = {"touched": 10**9 + 10 * sample * rate}

    assert node.causes(job, FULL, use)[-1] == last


@pytest.mark.parametrize(
    ("has_socket", "rate", "last"), [(True, 1100, "io"), (True, 900, "idle"), (False, 1e6, "idle")]
)
def test_a_file_that_a_daemon_fills_counts_though_the_job_never_runs(node, has_socket, rate, last):
    job = node.add_job()
    job.more_figures = {"has_socket": has_socket}

    def advance(sample):
        job.positions = {"file": 10**9 + int(10 * sample * rate)}

    assert node.causes(job, FULL, advance, cpu=0)[-1] == last


@pytest.mark.parametrize(("has_socket", "samples"), [(True, FULL + 5), (False, FULL)])
def test_a_handed_file_needs_a_whole_window_after_its_first_reading(node, has_socket, samples):
    job = node.add_job()
    job.more_figures, node.access.reads = {"has_socket": has_socket}, False

    def answer(sample):
        node.access.reads = sample >= 5

    assert node.causes(job, 30, answer, cpu=0).index("idle") + 1 == samples


def test_the_rate_is_steady_though_files_are_seldom_read(node):
    job = node.add_job(timeout=1800)

    def write(sample):
        job.totals = [0, 10**6 * sample, 0, 10**6 * sample, sample]
        if sample > 15:
            assert shown(node.ledger_of(job), 0)["RecentIORate"] == 10**5

    assert set(node.causes(job, 60, write)[5:]) == {"io"}
    assert len(node.access.readers) <= 21


@pytest.mark.parametrize("when", range(165, 181, 5))
def test_a_verdict_rests_on_a_new_reading(node, when):
    job = node.add_job(timeout=1800)
    node.causes(job, when)
    job.totals = [0, 10**7, 0, 10**7, 1]
    assert "idle" not in node.causes(job, 170)


def test_hung_jobs_are_read_seldom_and_together(node):
    jobs = []
    for sample in range(400):
        jobs += [node.add_job(timeout=6000)] if sample < 20 else []
        for job in jobs:
            job.use(0.001)
        node.step()
    assert len([now for _, now in node.access.readers if now > 2500]) <= 5


def test_only_the_processes_that_have_run_are_read_again(node, monkeypatch):
    job, asked = node.add_job(), []
    node.add_process(77, job.pid, ["sleeper"], job.path)
    put(f"{job.directory}/cgroup.procs", f"77\n{job.pid}\n")
    read = node.access.read
    monkeypatch.setattr(node.access, "read", lambda w, q: asked.extend(q) or read(w, q))
    node.causes(job, 3)
    assert [question.pids for question in asked] == [[77, job.pid], [job.pid], [job.pid]]


def test_a_job_that_does_not_run_is_not_read(node):
    assert node.states(node.add_job(), FULL)[-1] == "Stalled"
    assert [what for what, _ in node.access.readers] == ["files", "waits"]


@pytest.mark.parametrize(
    ("wait", "last"),
    [
        (lambda n: {"7": [f"call {n}", 0, 0]}, "slow-files"),
        (lambda n: {str(n): ["call", 0, 0]}, "slow-files"),
        (lambda n: {"7": ["call", n, n]}, "slow-files"),
        (lambda n: {"7": ["call", n, 0]}, "idle"),
        (lambda n: {"7": ["call", 0, n]}, "idle"),
    ],
    ids=["calls end", "threads end", "answers", "only retries", "answers for others"],
)
def test_a_file_system_that_keeps_it_waiting_must_answer(node, wait, last):
    job = node.add_job()
    job.rule = job.rule._replace(io_limit=10**9)
    assert node.causes(job, 2 * FULL, lambda n: setattr(job, "file_waits", wait(n)))[-1] == last


@pytest.mark.parametrize(("cpu", "last"), [(0.001, "uncounted-work"), (0, "idle")])
def test_without_an_answer_only_a_job_that_has_not_run_is_held(node, cpu, last):
    job = node.add_job()
    node.causes(job, 3, cpu=0)
    node.access.reads = False
    found = node.causes(job, 3 * FULL, cpu=cpu)
    assert (found[-1], "idle" in found) == (last, last == "idle")


def test_after_the_helper_is_back_a_whole_window_is_needed(node):
    job, node.access.reads = node.add_job(), False
    node.causes(job, FULL)
    node.access.reads = True
    assert node.causes(job, 2 * FULL).index("idle") == FULL - 2


@pytest.mark.parametrize(
    "totals", [7, [1], ["x"] * 5, [None] * 5, [float("inf")] * 5], ids=str
)  # fmt: skip
def test_a_malformed_answer_is_no_answer(node, totals):
    job = node.add_job()
    job.totals = totals
    assert node.causes(job, FULL)[-1] == "uncounted-work"


def test_what_one_monitor_had_not_read_yet_costs_the_next_its_window(node):
    job = node.add_job(timeout=1800)
    node.causes(job, 170)
    job.totals = [0, 10**7, 0, 10**7, 1]
    node.monitor.saved.save(node.monitor.runs.values())
    node.restart_monitor()
    assert "idle" not in node.causes(job, 170, cpu=0)


@pytest.mark.parametrize(
    ("use", "most_seconds"),
    [
        (lambda job, n: None, 260),
        (lambda job, n: setattr(job, "file_waits", {"7": ["call", n, 0]}), 40),
        (lambda job, n: setattr(job, "totals", [0, 6000 * n, 0, 6000 * n, n]), 40),
    ],
    ids=["none", "it waits for one", "over half of its limit"],
)
def test_a_job_with_some_use_of_files_goes_on_being_read_often(node, use, most_seconds):
    job = node.add_job(timeout=1800)
    node.causes(job, 120, lambda n: use(job, n))
    times = [now for _, now in node.access.readers]
    assert max(later - now for now, later in zip(times, times[1:])) == most_seconds


def test_a_process_whose_totals_are_hidden_may_be_writing(node):
    job = node.add_job()
    node.causes(job, 3)
    job.totals = []
    assert node.causes(job, 2 * FULL)[-1] == "uncounted-work"


def test_a_process_that_has_ended_before_it_was_read_hides_nothing(node):
    job = node.add_job()

    def list_a_new_child(sample):
        put(f"{job.directory}/cgroup.procs", f"{500 + sample}\n{job.pid}\n")

    assert node.causes(job, FULL, list_a_new_child)[-1] == "idle"


def test_without_a_helper_a_job_is_judged_without_its_files(node):
    node.access.has_rights = node.access.reads = False
    assert node.causes(node.add_job(), FULL)[-1] == "idle"


def test_the_rate_falls_to_nothing_once_the_job_has_stopped_running(node):
    job = node.add_job(timeout=1800)
    node.causes(job, 30, lambda n: setattr(job, "totals", [0, 10**6 * n, 0, 10**6 * n, n]))
    assert node.causes(job, 20, cpu=0)[-1] == "Low"


def test_a_job_that_has_not_run_is_not_read_before_its_verdict_either(node, monkeypatch):
    job, readings = node.add_job(), []
    node.causes(job, 2, cpu=0)
    files = node.run_of(job).job.io.files
    monkeypatch.setattr(files, "to_read", lambda pids: readings.append(pids) or [])
    assert (node.causes(job, FULL, cpu=0)[-1], readings) == ("idle", [])


@pytest.mark.parametrize(("cpu", "is_read"), [(5, False), (0.01, True)])
def test_a_job_that_starts_busy_costs_no_reader(node, cpu, is_read):
    node.step()
    job = node.add_job()
    node.causes(job, 5, cpu=cpu)
    assert bool(node.access.readers) == is_read


def test_a_job_that_starts_busy_is_not_stalled_before_its_io_has_had_a_whole_window(node):
    node.step()
    job = node.add_job()
    node.causes(job, 1, cpu=1)
    assert node.causes(job, FULL + 1, cpu=0).index("idle") == FULL - 1


def test_a_job_that_was_busy_keeps_its_io_window_through_a_restart(node):
    job = node.add_job()
    node.causes(job, 30, cpu=9)
    node.causes(job, FULL - 3, cpu=0)
    node.monitor.saved.save(node.monitor.runs.values())
    node.restart_monitor()
    node.causes(job, 1, cpu=0)
    job.totals = [0, 10**8, 0, 10**8, 1]
    assert "idle" not in node.causes(job, FULL - 3)


def test_a_job_that_ran_between_two_readings_is_read_though_it_now_sleeps(node):
    job = node.add_job(timeout=1800)
    node.causes(job, 60, cpu=0)
    job.totals = [0, 10**8, 0, 10**8, 1]
    node.causes(job, 1)
    assert "io" in node.causes(job, 30, cpu=0)


@pytest.mark.parametrize("with_socket", [1, 2])
def test_any_one_process_whose_handed_file_had_no_first_reading_spares_the_job(with_socket):
    meter = FileMeter(SimpleNamespace(cpu_clock=lambda pid: 1.0), 0)
    plan = Plan(0, 10, 1, False, 60, False, 1000, False)
    meter.take(plan, meter.to_read([1, 2]), {}, has_rights=False)
    answers = {pid: [{"waits": {}, "has_socket": pid == with_socket}] for pid in (1, 2)}
    assert meter.take(plan._replace(now=10), meter.to_read([1, 2]), answers, False).unread
