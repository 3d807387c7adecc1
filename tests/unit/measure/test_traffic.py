"""Without a counter: whose traffic is whose, by a list of sockets that the test keeps."""

import os
import socket

import pytest

from htcondor_lowcpu.core.io import IoUse
from htcondor_lowcpu.core.sample import Io, Traffic
from htcondor_lowcpu.measure import owner
from htcondor_lowcpu.measure.sockets import LISTENING, Sockets

from ..fake_node import FakeNode, put
from ..fake_sockets import HERE, THERE, FakeSockets
from ..runs import shown

FULL = 13


@pytest.fixture
def sockets():
    return FakeSockets()


@pytest.fixture
def node(tmp_path, sockets):
    node = FakeNode(tmp_path, sockets=sockets)
    yield node
    node.close()


@pytest.mark.parametrize(
    ("kind", "cause"), [("cgroup2", "io"), ("cgroup1", "shared-io"), ("processes", "shared-io")]
)
def test_a_download_is_excused_and_held_one_window_after_it_stops(node, sockets, kind, cause):
    job = node.add_job(kind)
    found = node.causes(job, 40, lambda n: sockets.put(1, job, 10**7 * n))
    assert set(found[1:]) == {cause}
    assert shown(node.ledger_of(job), 0)["RecentIORate"] == 10**6
    assert node.queries == 1
    assert node.states(job, FULL).index("Stalled") == FULL - 2


@pytest.mark.parametrize(("rate", "stalled"), [(990, True), (1010, False)])
def test_the_limit_is_a_mean_over_the_window(node, sockets, rate, stalled):
    job = node.add_job()
    found = node.causes(job, 60, lambda n: sockets.put(1, job, rate * 120 * (n // 12)))
    assert ("idle" in found[13:]) == stalled


def test_traffic_in_a_sample_that_is_not_quiet_counts(node, sockets):
    job = node.add_job(timeout=600, limit=1)
    for sample in range(200):
        sockets.put(1, job, 10**9 * (sample // 50))
        assert node.states(job, 1, cpu=1 if sample % 50 == 0 else 0) != ["Stalled"]


def test_a_verdict_needs_traffic_to_have_been_watched_for_a_whole_window(node, sockets):
    job = node.add_job(limit=50)
    node.states(job, FULL, cpu=0)
    node.states(job, 30, cpu=6)
    dumps = sockets.dumps
    node.states(job, 5, cpu=6)
    assert (sockets.dumps, shown(node.ledger_of(job), 0)["RecentIORate"]) == (dumps, None)
    assert node.states(job, 2 * FULL).index("Stalled") == FULL - 1


def test_one_dump_serves_all_jobs_and_anothers_traffic_spares_nobody(node, sockets):
    loader, hung = node.add_job(), node.add_job()
    before = sockets.dumps
    assert node.causes(hung, FULL, lambda n: sockets.put(1, loader, 10**7 * n))[-1] == "idle"
    assert sockets.dumps - before == FULL + 1  # And one for the diagnosis.


def test_the_sockets_of_a_cgroup_that_the_job_makes_later_are_its_own(node, sockets):
    job = node.add_job()
    for inner in ("a", "a/b", "c"):
        node.states(job, 2, cpu=0.001)
        os.mkdir(f"{job.directory}/{inner}")
    node.states(job, 2, cpu=0.001)
    os.rename(f"{job.directory}/c", f"{node.root}/gone")
    os.mkdir(f"{job.directory}/c")
    cgroup = os.stat(f"{job.directory}/c").st_ino
    found = node.causes(job, 2 * FULL, lambda n: sockets.put(1, job, 10**7 * n, cgroup=cgroup))
    assert set(found[1:]) == {"io"}


def test_old_bytes_on_a_socket_that_is_first_seen_are_not_traffic(node, sockets):
    job = node.add_job()
    sockets.put(1, job, 10**9, ms_since_sent=99_000, ms_since_received=99_000)
    assert "Excused" not in node.states(job, 3)


@pytest.mark.parametrize("kind", ["cgroup2", "processes"])
@pytest.mark.parametrize(("server_is_its_own", "last"), [(True, "Stalled"), (False, "Excused")])
def test_a_connection_with_both_ends_in_the_job_is_none(
    node, sockets, kind, server_is_its_own, last
):
    job = node.add_job(kind)

    def talk(n):
        sockets.put(1, job, 10**6 * n, (40000, 80), HERE)
        sockets.put(
            2, job, 10**6 * n, (80, 40000), HERE, **{} if server_is_its_own else {"cgroup": 7}
        )

    node.causes(job, FULL, talk)
    assert node.ledger_of(job).verdict.state == last


def short_connection(sockets, n, **fields):
    sockets.put(100 + n, moved=50_000, **fields)
    sockets.end(100 + n)


@pytest.mark.parametrize(
    ("cpu", "fields", "last"),
    [
        (0.001, {}, "shared-io"),
        (0, {}, "idle"),
        (0.001, {"ports": (40000, 9618)}, "idle"),
        (0.001, {"ports": (40000, 22), "peer": HERE}, "shared-io"),
        (0.001, {"ports": (8080, 40000)}, "shared-io"),
        (0.001, {"ports": (8080, 40000), "peer": HERE}, "shared-io"),
    ],
    ids=["stray", "asleep", "htcondor", "local server", "remote client", "local client"],
)
def test_whose_a_connection_is_that_no_dump_saw(node, sockets, cpu, fields, last):
    job = node.add_job()
    sockets.put(1, None, ports=(22, 0), state=LISTENING)
    sockets.put(2, job, ports=(8080, 0), state=LISTENING)
    assert node.causes(job, FULL, lambda n: short_connection(sockets, n, **fields), cpu)[-1] == last


@pytest.mark.parametrize(
    ("own_user", "peer", "last"),
    [(7, HERE, "idle"), (7, THERE, "shared-io"), (None, HERE, "shared-io")],
)
def test_a_local_daemon_of_htcondors_shelters_nobody(node, sockets, own_user, peer, last):
    job, node.network.own_user = node.add_job(), own_user
    sockets.put(1, None, ports=(5000, 0), state=LISTENING, uid=7)
    fields = {"ports": (40000, 5000), "peer": peer}
    assert node.causes(job, FULL, lambda n: short_connection(sockets, n, **fields))[-1] == last


def test_without_a_cgroup_less_than_a_tick_is_enough_for_a_connection(node, sockets):
    job = node.add_job("processes")
    found = node.causes(job, 3 * FULL, lambda n: short_connection(sockets, n), cpu=0.0001)
    assert "idle" not in found


def test_the_recent_rate_forgets_what_the_windows_rate_still_has(node, sockets):
    job = node.add_job()
    node.causes(job, 11, lambda n: sockets.put(1, job, 10**6 * min(n, 3)))
    flow = node.ledger_of(job).cpu.io
    assert flow.rate(recent=True) == 0 < flow.rate(recent=False)


def test_traffic_that_is_surely_enough_is_not_called_shared():
    use = IoUse()
    use.configure(100, 1000, 60)
    use.add(10, Io(Traffic(shared=90_000)))
    use.add(10, Io(Traffic(own=20_000, shared=90_000)))
    assert use.cause == "io"


def test_without_a_limit_traffic_is_worth_nothing_and_delays_nothing():
    use = IoUse()
    use.configure(100, 0, 60)
    assert [use.add(10, Io(Traffic(20_000))) for _ in range(2)] == [0, 0]
    assert (use.seconds_left, use.excuses) == (0, False)


@pytest.mark.parametrize(
    ("table", "name", "has_socket", "cpu", "last"),
    [
        ("snmp", "Udp: OutDatagrams", True, 0.001, "shared-io"),
        ("snmp", "Udp: InDatagrams", True, 0.001, "shared-io"),
        ("snmp", "Udp: OutDatagrams", False, 0.001, "idle"),
        ("snmp", "Udp: OutDatagrams", True, 0, "idle"),
        ("snmp", "Udp: NoPorts", True, 0.001, "idle"),
        ("netstat", "MPTcpExt: MPCapableSYNACKRX", False, 0.001, "shared-io"),
        ("netstat", "MPTcpExt: MPCapableSYNTX", False, 0.001, "idle"),
    ],
)
def test_traffic_that_no_socket_shows(node, table, name, has_socket, cpu, last):
    job, user = node.add_job(), os.getuid() + (not has_socket)
    put(f"{node.proc}/self/net/udp", f"heading\n1: 0:35 0:0 07 0:0 0:0 0 {user} 0 77\n")

    def count(n):
        put(f"{node.proc}/self/net/{table}", f"{name}\n{name.split()[0]} {100 * n}\n")

    assert node.causes(job, FULL, count, cpu)[-1] == last


def test_lost_reports_count_for_the_job(node, sockets):
    job = node.add_job()
    assert "idle" not in node.causes(job, 2 * FULL, lambda _: sockets.closings.append(None))


@pytest.mark.parametrize("late", [0, 1])
def test_the_last_bytes_of_a_known_connection_are_its_owners(node, sockets, late):
    job = node.add_job()
    sockets.put(1, job)
    node.states(job, 2)
    last = sockets.open.pop(1)._replace(received=10**7, cgroup=0)
    node.states(job, late)
    assert node.causes(job, 1, lambda _: sockets.closings.append(last)) == ["io"]


def test_a_kernel_without_cgroup_ids_goes_by_user(node, sockets, monkeypatch):
    monkeypatch.setattr(owner, "_HAS_CGROUP_IDS", False)
    job = node.add_job()
    assert (
        node.causes(job, 3, lambda n: sockets.put(1, job, 10**7 * n, cgroup=0))[-1] == "shared-io"
    )


@pytest.mark.parametrize(("size", "last"), [(1500, "io"), (70, "idle")])
def test_a_container_with_its_own_network_goes_by_its_interfaces(node, size, last):
    job = node.add_job("docker_systemd")
    table = f"{node.proc}/{job.pid}/net/dev"
    os.unlink(table)

    def receive(n):
        rows = (f"{name}: {n * 999 * each} {n * 999}{' 0' * 14}\n" for name, each in rates)
        put(table, "head\nhead\n" + "".join(rows))

    rates = [("lo", 9999), ("eth0", size)]
    assert node.causes(job, FULL, receive)[-1] == last


@pytest.mark.parametrize(
    ("states", "wakes", "last"),
    [("D", 1, "slow-files"), ("I", 1, "slow-files"), ("D", 0, "file"), ("S", 9, "idle")],
)
def test_without_the_helper_a_blocked_job_that_keeps_waking_is_spared(node, states, wakes, last):
    job = node.add_job()
    task = f"{node.proc}/{job.pid}/task/{job.pid}"

    def wait(n):
        job.state = states[n % len(states)]
        put(f"{task}/status", f"\nvoluntary_ctxt_switches:\t{wakes * n}\n")
        put(f"{task}/stat", f"1 (job) {job.state}" + " 0" * 40)

    assert node.causes(job, FULL, wait)[-1] == last


def test_a_kernel_without_figures_leaves_the_judgement_to_cpu(node, sockets):
    sockets.broken = True
    node.restart_monitor()
    job = node.add_job()
    assert node.states(job, FULL)[-1] == "Stalled"
    assert shown(node.ledger_of(job), 0)["RecentIORate"] is None


def test_a_dump_that_fails_later_is_not_a_silent_network(node, sockets):
    job = node.add_job()
    sockets.broken = True
    assert set(node.states(job, 2 * FULL)) == {"Unknown"}


def test_jobs_that_download_are_no_outage_until_their_server_dies(node, sockets):
    jobs = [node.add_job(timeout=600, owner=name) for name in "abc"]

    def download(n):
        for cookie, job in enumerate(jobs):
            sockets.put(cookie, job, 10**7 * n)

    assert "outage" not in node.causes(jobs[0], 100, download)
    assert node.causes(jobs[0], 100, lambda _: None)[-1] == "outage"


@pytest.mark.parametrize(("cpu", "wait"), [(0, 3), (0.01, FULL - 1)])
def test_work_between_two_monitors_may_have_been_a_transfer(node, cpu, wait):
    job = node.add_job()
    node.states(job, FULL - 3)
    node.monitor.saved.save(node.monitor.runs.values())
    job.use(cpu)
    node.restart_monitor()
    assert node.states(job, FULL).index("Stalled") == wait


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_the_real_kernel_tells_of_a_connection(host):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family) as door:
        port = door.getsockname()[1]
        with socket.create_connection((host, port)) as client, door.accept()[0] as server:
            server.sendall(bytes(5000))
            client.recv(5000, socket.MSG_WAITALL)
            (found,) = [s for s in Sockets().dump() if s.inode == os.fstat(client.fileno()).st_ino]
    peer = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    assert (found.received, found.uid, found.peer, found.is_local) == (
        5000,
        os.getuid(),
        peer,
        True,
    )
