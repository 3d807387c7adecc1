import pytest

from htcondor_lowcpu import quantities, text
from htcondor_lowcpu.condor import settings
from htcondor_lowcpu.condor.ads import bindings
from htcondor_lowcpu.condor.settings import Settings
from htcondor_lowcpu.core.kinds import kind_of
from htcondor_lowcpu.core.rule import JOB, OPTED_OUT, UNUSABLE, disarmed

from .jobs import rule_of


@pytest.mark.parametrize(
    ("given", "seconds"),
    [("600", 600), ("600.0", 600), ('"600"', 600), ('"30m"', 1800), ('"2h"', 7200),
     ('" 1.5 H "', 5400), ('"1h30m"', 5400), ('"2 days"', 172800), ("Ten * 60", 600),
     ("MY.Ten * 6", 60),
     ("undefined", 1800), ("Missing", 1800), ("5", 30), ('"30d"', 30 * 86400)],
)  # fmt: skip
def test_timeouts_as_people_type_them(given, seconds):
    found = rule_of(f"lowcputimeout = {given}; LowCPULimit = 5; Ten = 10")
    assert (found.timeout, found.enforced) == (seconds, True)


@pytest.mark.parametrize(("given", "limit"), [("400", 400), ('"5%"', 5), ('"0.5 %"', 0.5)])
def test_limits_as_people_type_them(given, limit):
    assert rule_of(f"LowCPULimit = {given}")[:4] == (1800, limit, JOB, True)


@pytest.mark.parametrize("name", ["LowCPUTimeout", "LowCPULimit"])
@pytest.mark.parametrize(
    "given",
    ['"2 dayz"', "-1", '"-5"', "{1}", "[a = 1]", "true", "false", "1e30", "31457280", '""', "1/0",
     'real("NaN")', 'real("INF")', '"nan"', '"\\377"', f'"{"9" * 100_000}"'],
    ids=lambda given: given[:20],
)  # fmt: skip
def test_an_unusable_value_is_reported_and_never_holds(name, given):
    found = rule_of(f"{name} = {given}", enforce="all")
    assert (found.enforced, found.waiver) == (False, UNUSABLE)
    assert found.problem.startswith(name)
    assert len(found.problem) < 150
    assert (found.timeout, found.limit) == (1800, 1)


@pytest.mark.parametrize(
    "attributes",
    ["LowCPUTimeout = 0", 'LowCPULimit = "0%"', 'LowCPUTimeout = "junk"; LowCPULimit = 0.0'],
)
def test_zero_wins(attributes):
    found = rule_of(attributes, enforce="all")
    assert (found.enforced, found.waiver, found.problem) == (False, OPTED_OUT, "")


INJECTED = 'LowCPUTimeout = 60; LowCPULimit = 1; LowCPUDefaulted = "LowCPUTimeout,LowCPULimit"'
HALF_INJECTED = 'LowCPUTimeout = 60; LowCPULimit = 1; LowCPUDefaulted = "LowCPULimit"'


@pytest.mark.parametrize(
    ("attributes", "exempt", "modes_that_hold"),
    [("", "false", "all"), ("LowCPURetries = 2", "false", "all"), ("", "Missing", "all"),
     ("", "true", ""), ("", "1/0", ""), ("LowCPULimit = 5", "true", "requested all"),
     (INJECTED, "false", "requested all"), (INJECTED, "true", ""),
     (HALF_INJECTED, "true", "requested all")],
)  # fmt: skip
def test_whom_each_mode_binds(attributes, exempt, modes_that_hold):
    modes = settings.ENFORCE_MODES
    holding = [mode for mode in modes if rule_of(attributes, enforce=mode, exempt=exempt).enforced]
    assert holding == modes_that_hold.split()


def test_a_default_of_zero_binds_nobody():
    assert not rule_of("LowCPULimit = 5", enforce="all", default_timeout=0).enforced


def test_knobs_take_units_arithmetic_and_any_case():
    knobs = {
        "LOWCPU_ENFORCE": "ALL",
        "LOWCPU_DEFAULT_TIMEOUT": "2 * 3600",
        "LOWCPU_DEFAULT_LIMIT": "5%",
        "LOWCPU_RECENT_WINDOW": "2m",
        "LOWCPU_OUTAGE_GRACE": '"1h"',
    }
    assert settings.load(knobs.get) == Settings("all", 7200, 5, "false", 10, 120, 3600)


@pytest.mark.parametrize(
    ("knob", "given"),
    [("ENFORCE", "yes"), ("DEFAULT_TIMEOUT", "2 dayz"), ("DEFAULT_LIMIT", "-1"), ("EXEMPT", "a b"),
     ("EXEMPT", "Owner =="), ("SAMPLE_INTERVAL", "0"), ("PREPARE_HOOK", "maybe"),
     ("ENFORCE_IF", "Owner =="), ("MAX_TIMEOUT", "long"), ("MIN_LIMIT", "-1")],
)  # fmt: skip
def test_a_bad_knob_is_named_and_holds_nothing(knob, given):
    site = settings.load({"LOWCPU_ENFORCE": "all", f"LOWCPU_{knob}": given}.get)
    assert site.enforce == "none"
    (problem,) = site.problems
    assert problem.startswith(f"LOWCPU_{knob} = {given} is")


def test_figures_read_well():
    times = [text.duration(seconds) for seconds in (0, 45, 90, 1800, 7260, 90000)]
    assert times == ["0s", "45s", "1m 30s", "30m", "2h 1m", "1d 1h"]
    rates = [text.percent(rate) for rate in (0, 0.004, 0.03, 0.2, 0.999, 400)]
    assert rates == ["0%", "0%", "0.03%", "0.2%", "0.9%", "400%"]


@pytest.mark.parametrize(
    ("attributes", "whose"),
    [
        ("LowCPUTimeout = 60", "site default"),
        ("LowCPULimit = 1", "job's own limit"),
        ('LowCPUTimeout = 60; LowCPULimit = 1; LowCPUDefaulted = "LowCPULimit"', "access point"),
    ],
)
def test_the_reason_names_whose_the_limit_is(attributes, whose):
    assert rule_of(attributes).whose.startswith(whose)


@pytest.mark.parametrize(
    ("attributes", "limit"),
    [("", 1000), ("lowcpuiolimit = 5 * 100", 500), ('LowCPUIOLimit = "1 MB/s"', 10**6),
     ('LowCPUIOLimit = " 1.5kb / s"', 1500), ('LowCPUIOLimit = "2 KiB"', 2048),
     ("LowCPUIOLimit = false", 0), ('LowCPUIOLimit = "False"', 0), ("LowCPULimit = 101", 0)],
)  # fmt: skip
def test_io_limits_as_people_type_them(attributes, limit):
    found = rule_of(attributes)
    assert (found.io_limit, found.waiver) == (limit, "")
    assert found.enforced == attributes.startswith("LowCPULimit")


@pytest.mark.parametrize("given", ["0", "-1", "true", '"8 Mb/s"', '"1 Gbit/s"', '"1 MB/h"', "1e99"])
def test_an_unusable_io_limit_never_holds(given):
    found = rule_of(f"LowCPUTimeout = 60; LowCPUIOLimit = {given}")
    assert (found.enforced, found.problem.partition(" ")[0]) == (False, "LowCPUIOLimit")
    with pytest.raises(ValueError, match=r"\w"):
        quantities.io_limit(given.strip('"'))


@pytest.mark.parametrize("name", ["LowCPUTimeout", "LowCPUOutputTimeout"])
@pytest.mark.parametrize("minutes", [1, 1.2, 2, 30])
def test_minutes_that_htcondor_read_as_a_size_are_reported(name, minutes):
    given = f"{minutes}m" if bindings().__name__ == "classad" else repr(float(minutes * 2**20))
    found = rule_of(f"{name} = {given}", enforce="all")
    output = rule_of(f"{name} = {given}", "output", enforce="all")
    assert not (found.enforced or (output and output.enforced))
    assert found.problem.endswith(f"put {minutes}m in quotes")


def test_a_huge_timeout_is_not_taken_for_minutes():
    assert rule_of("LowCPUTimeout = 1e300").problem.endswith("the maximum of 2592000 seconds")


def test_a_rule_that_was_all_added_at_submit_is_the_access_points():
    added = 'LowCPUTimeout = 60; LowCPULimit = 1; LowCPUDefaulted = "LowCPUTimeout,LowCPULimit"'
    assert rule_of(added).origin == "access point"


def test_a_site_with_only_a_lowest_limit_still_has_bounds_for_the_tag():
    assert rule_of("", enforce="all", min_limit=0.5).longest == 30 * 86400


def test_each_cause_leads_to_the_timeout_that_it_broke():
    names = (kind_of(cause).timeout.attribute for cause in ["silent", "idle-gpu", "sleep", None])
    assert [*names] == ["LowCPUOutputTimeout", "LowGPUTimeout", "LowCPUTimeout", "LowCPUTimeout"]


def test_the_limits_origin_is_named_only_if_it_is_not_the_timeouts():
    rules = map(rule_of, ("LowCPUTimeout = 60", "LowCPUTimeout = 60; LowCPULimit = 5"))
    assert [rule.limit_origin for rule in rules] == ["site", ""]


def test_a_job_under_the_output_rule_alone_is_told_of_an_unusable_value():
    found = rule_of('LowCPUTimeout = 0; LowCPULimit = "x"; LowCPUOutputTimeout = 600', "output")
    assert found.problem.startswith("LowCPULimit")
    assert disarmed({"output": found})["output"].problem == found.problem


def test_the_sites_exemption_is_not_evaluated_where_it_cannot_matter(monkeypatch):
    asked = []
    monkeypatch.setattr("htcondor_lowcpu.condor.rules.is_exempt", lambda *_: asked.append(1))
    rule_of("LowCPUTimeout = 60")
    assert not asked
    rule_of("LowCPUTimeout = 60", enforce="all", max_timeout=600)
    assert asked
