"""status --prometheus. tests/packaging/test_prometheus.py gives the same pool to promtool."""

from htcondor_lowcpu.cli.main import main

from ..slots import POOL, printed


def series(prefix, pool=POOL):
    return [line for line in printed(pool).splitlines() if line.startswith(prefix)]


def test_jobs_are_added_up_and_an_owners_name_stays_a_label():
    assert series("lowcpu_jobs") == [
        'lowcpu_jobs{state="Excused",cause="outage",owner="bob"} 1',
        r'lowcpu_jobs{state="Low",cause="",owner="a\"} 1?\\"} 2',
        'lowcpu_jobs{state="Low",cause="",owner="alice"} 2',
        'lowcpu_jobs{state="Unknown",cause="",owner="carol"} 2',
        'lowcpu_jobs{state="Working",cause="",owner="alice"} 1',
    ]


def test_unused_cores_are_never_negative_and_never_guessed():
    amounts = [line.rpartition(" ")[2] for line in series("lowcpu_unused_cores")]
    assert amounts == ["599.9975", "3.995", "3.995", "0"]
    assert series("lowcpu_idle_cores") == ["lowcpu_idle_cores 608"]


def test_only_nodes_in_trouble_are_named():
    assert series("lowcpu_node") == [
        'lowcpu_nodes{condition="absent"} 0',
        'lowcpu_nodes{condition="alive"} 2',
        'lowcpu_nodes{condition="outage"} 1',
        'lowcpu_nodes{condition="silent"} 1',
        'lowcpu_nodes{condition="starting"} 0',
        'lowcpu_nodes{condition="unsupported"} 1',
        'lowcpu_node_outage{machine="n2"} 1',
        'lowcpu_node_silent{machine="n3"} 1',
    ]


def test_an_empty_pool_still_says_when_it_was_asked():
    assert series("lowcpu_query", []) == ["lowcpu_query_timestamp_seconds 1000"]


def test_it_is_not_also_json(capsys):
    assert main(["status", "--json", "--prometheus"]) == 2
    assert "either --json or --prometheus" in capsys.readouterr().err
