"""The cases of status and check that a test pool would take minutes, or other releases, to show."""

import pytest

from htcondor_lowcpu.cli.check.node import release
from htcondor_lowcpu.cli.status.main import _as_json, render
from htcondor_lowcpu.condor.ads import bindings
from htcondor_lowcpu.condor.figures import figures_of

from ..slots import SLOT, printed


def shown(**changes):
    return render([figures_of(bindings().ClassAd({**SLOT, **changes}))], 1000).splitlines()


def test_a_quiet_job_gets_a_row_and_a_summary():
    assert shown() == [
        "SLOT      JOB  OWNER  CORES  RECENT  WINDOW  STATE     FOR  HELD IN",
        "slot1@n1  7.0  alice      2    0.2%       -  Low    1m 40s      10m",
        "",
        "1 running job: 1 low. Quiet jobs take 2 of the 2 cores (0 stalled).",
        "Figures are typically 20s old, and at most 20s.",
    ]


def test_a_silent_monitors_last_figures_are_not_shown_and_its_node_is_named():
    lines = shown(LowCPUMonitorTime=500)
    assert lines[1].split()[4:] == ["-", "-", "no", "monitor", "-", "-"]
    assert lines[-1] == "The monitor is silent on n1. Run condor_lowcpu check there."


@pytest.mark.parametrize(
    ("reconfigured", "beside", "last_words"),
    [
        (1001, [], "The monitor is starting on n1. Figures come with the node's next update."),
        (1001, [SLOT], "Figures are typically 20s old, and at most 20s."),
        (700, [], "The monitor is silent on n1. Run condor_lowcpu check there."),
    ],
)
def test_a_monitor_that_has_had_no_time_to_report_is_not_silent(reconfigured, beside, last_words):
    new = {name: SLOT[name] for name in ("Name", "Machine", "JobId", "MyCurrentTime", "LowCPUMode")}
    slots = [{**new, "DaemonLastReconfigTime": reconfigured}, *beside]
    assert render([figures_of(bindings().ClassAd(s)) for s in slots], 1000).endswith(last_words)


def test_an_earlier_runs_figures_are_not_shown():
    assert shown(JobStart=950)[1].split()[4:] == ["-", "-", "Unknown", "-", "-"]
    assert shown(JobStart=950)[-1].startswith("The collector has no state yet for 1 new job")


def test_odd_values_stay_text():
    row = shown(RemoteUser="\x1b[2J\n@site", RecentCPUPercentUsage="lots")[1]
    assert row.split()[2:5] == ["?[2J?", "2", "-"]


@pytest.mark.parametrize(
    ("version", "level"),
    [((10, 0, 9), "error"), ((24, 0, 17), "ok"), ((24, 0, 18), "warning"),
     ((24, 12, 20), "warning"), ((25, 0, 11), "ok"), ((25, 10, 1), "warning")],
)  # fmt: skip
def test_check_rates_each_release_of_htcondor(version, level):
    assert [finding.level for finding in release(version)] == [level]


def as_json(*slots):
    return _as_json([figures_of(bindings().ClassAd(slot)) for slot in slots])


def test_an_outage_comes_first_and_its_cores_are_idle():
    outage = {"LowCPUOutage": True, "LowCPUState": "Excused", "LowCPUCause": "outage"}
    lines = shown(**outage)
    assert lines[0].startswith("Outage on n1: ")
    assert "1 running job: 1 excused. Quiet jobs take 2 of the 2 cores (0 stalled)." in lines
    result = as_json({**SLOT, **outage}, {**SLOT, "Machine": "n2", "LowCPUState": "Working"})
    assert (result["outage_nodes"], result["idle_cores"]) == (["n1"], 2)


def test_an_outage_shows_on_a_slot_without_a_job_but_not_after_its_monitor():
    empty = {**{name: SLOT[name] for name in SLOT if name != "JobId"}, "LowCPUOutage": True}
    assert as_json(empty)["outage_nodes"] == ["n1"]
    assert as_json({**empty, "LowCPUMonitorTime": 500})["outage_nodes"] == []


@pytest.mark.parametrize(
    ("state", "cause", "percent", "idle"),
    [("Stalled", "silent", 200, 0), ("Stalled", "silent", 0, 2), ("Excused", "io", 0, 0),
     ("Stalled", "a-later-cause", 0, 2)],
)  # fmt: skip
def test_which_cores_sit_idle(state, cause, percent, idle):
    lines = shown(LowCPUState=state, LowCPUCause=cause, RecentCPUPercentUsage=percent)
    assert f" Quiet jobs take {idle} of the 2 cores ({idle} stalled)." in lines[3]
    assert lines[4] == f"{state}, by cause: 1 {cause}."


@pytest.mark.parametrize(("rate", "cell"), [(0, "0 B/s"), (999, "999 B/s"), (2.5e6, "2.5 MB/s")])
def test_io_has_a_column_once_it_is_measured(rate, cell):
    header, row = shown(RecentIORate=rate)[:2]
    assert header.endswith(" I/O") and row.endswith(f" {cell}")


def test_the_rest_of_the_rule_is_in_the_json():
    rule = {"LowCPURuleIOLimit": 1000, "LowCPURuleOutputTimeout": 60, "RecentIORate": 5.5}
    rule.update(LowCPUOutputProblem="no file", LowCPURuleNarrowed="LowCPUTimeout")
    (job,) = as_json({**SLOT, **rule})["jobs"]
    fields = ("io_limit", "output_timeout", "io_rate", "output_problem", "narrowed")
    assert [job[field] for field in fields] == list(rule.values())


@pytest.mark.parametrize("config", [{}, {"LowCPUMode": "all"}])
def test_a_node_that_is_not_linux_is_not_called_broken(config):
    slot = {"Name": "slot1@w1", "Machine": "w1", "JobId": "7.0", "OpSys": "WINDOWS", **config}
    lines = render([figures_of(bindings().ClassAd(slot))], 1000).splitlines()
    assert "unsupported" in lines[1]
    assert lines[4:] == ["Not supported, as the monitor needs Linux: w1."]
    nodes = {name: found for name, found in as_json(slot).items() if "nodes" in name and found}
    assert nodes == {"unsupported_nodes": ["w1"]}


def test_old_figures_show_their_age():
    header, row = shown(LowCPUSampleTime=760)[:2]
    assert header.endswith(" AGE") and row.endswith(" 4m")


def test_a_job_that_is_vacating_is_named_but_not_counted():
    leaving = {"State": "Preempting", "LowCPUState": "Staging"}
    assert shown(**leaving) == [
        "No running job matches.",
        "Held or evicted, and still vacating: 7.0 on slot1@n1.",
    ]
    assert "alice" not in printed([leaving])


def test_a_data_slot_is_no_job():
    assert shown(IsDataSlot=True) == ["No running job matches."]
