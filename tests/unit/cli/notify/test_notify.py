"""The command and a real mailer process, with a queue and a clock of the test's own."""

import email
import json
import os
import threading
import time

import pytest

from htcondor_lowcpu.cli import daemons
from htcondor_lowcpu.cli.errors import CommandError
from htcondor_lowcpu.cli.main import main
from htcondor_lowcpu.cli.notify import events, mailer, told
from htcondor_lowcpu.cli.notify import main as notify
from htcondor_lowcpu.condor import ads

from ..slots import SLOT

MAILER = """#!/bin/sh
cd "$(dirname "$0")"
{ echo "X-Arguments: $*"; [ "$1" = -t ] || echo; cat; } > letter.$$
[ ! -e trouble ] || . ./trouble
mv letter.$$ "$(date +%s%N).eml"
"""
REASON = "Job used 0% of a core over the last 30m (site default: 1%); 1 process, python sleeping."
TAGGED = f"{REASON} [cause=idle timeout=1800]"
HELD = {"JobStatus": 5, "HoldReasonCode": 21, "HoldReasonSubCode": 1701, "HoldReason": TAGGED}


class Knobs(dict):
    """As a Config."""

    @property
    def as_user(self):
        return {}


class Site:
    def __init__(self, directory, capsys):
        self.directory, self.capsys = directory, capsys
        self.queue, self.slots, self.now = [], [], 1000
        self.mailer = directory / "mailer"
        self.mailer.write_text(MAILER)
        self.mailer.chmod(0o755)
        self.knobs = Knobs(SENDMAIL=str(self.mailer), LOG=str(directory), UID_DOMAIN="site")

    def add(self, **attributes):
        job = {"ClusterId": 7, "ProcId": len(self.queue), "Owner": "alice", "Cmd": "/a/sim"}
        job.update(GlobalJobId=f"ap#7.{len(self.queue)}", EnteredCurrentStatus=900)
        self.queue.append(ads.bindings().ClassAd({**job, **attributes}))
        return self.queue[-1]

    def add_quiet(self, **slot):
        """Quiet since 900, and to be held at 1600."""
        job = self.add(JobStatus=2, JobCurrentStartDate=100)
        self.slots.append(
            ads.bindings().ClassAd({**SLOT, "GlobalJobId": job["GlobalJobId"], **slot})
        )
        return job

    def query(self, where, _):
        """As a schedd does."""
        return [job for job in self.queue if ads.evaluate(where, job) is True]

    def collector(self, *_):
        if self.slots is None:
            raise CommandError("cannot ask the collector: no answer", fix="Check that it runs.")
        return self.slots

    def notify(self, *options, status=0):
        """The mails that arrive."""
        assert main(["notify", *options]) == status
        self.printed = self.capsys.readouterr()
        return self.arrived()

    def arrived(self):
        files = sorted(self.directory.glob("*.eml"))
        mails = [email.message_from_string(file.read_text("ascii")) for file in files]
        for file in files:
            file.unlink()
        return mails


@pytest.fixture
def site(tmp_path, monkeypatch, capsys):
    site = Site(tmp_path, capsys)
    monkeypatch.setattr(notify, "_CONFIG", site.knobs)
    monkeypatch.setattr(ads.htcondor(), "Schedd", lambda: site)
    monkeypatch.setattr(daemons, "query_collector", site.collector)
    monkeypatch.setattr(time, "time", lambda: site.now)
    return site


@pytest.mark.parametrize(
    ("now", "slot", "mails"),
    [
        (1249, {}, 0),
        (1250, {}, 1),
        (1600, {}, 0),
        (1250, {"LowCPUEnforced": False}, 0),
        (1250, {"LowCPUMode": "none"}, 0),
        (1250, {"LowCPUMonitorTime": 500}, 0),
        (1250, {"GlobalJobId": "another#7.0"}, 0),
    ],
)
def test_a_warning_comes_halfway_to_a_hold_that_will_happen(site, now, slot, mails):
    site.add_quiet(**slot)
    site.now = now
    assert len(site.notify()) == mails


@pytest.mark.parametrize(("now", "enforced", "count"), [(1299, 1, 0), (1300, 1, 1), (1300, 0, 0)])
def test_a_busy_job_with_an_idle_gpu_is_warned_halfway_too(site, now, enforced, count):
    gpu = {"LowGPUEnforced": bool(enforced), "LowGPURuleTimeout": 600, "LowGPUStallTime": 1600}
    site.add_quiet(LowCPUState="Working", LowCPUStallTime=0, **gpu)
    assert (ads.evaluate(events.SLOTS, site.slots[0]) is True) == enforced
    site.now = now
    mails = [mail.get_payload() for mail in site.notify()]
    assert len(mails) == count
    assert all("GPU idle for 5m" in mail and "condor_lowcpu allow 7.0" in mail for mail in mails)


def test_a_job_that_has_stalled_already_is_warned_as_its_notice_begins(site):
    stalled = {"LowCPUState": "Stalled", "LowCPUSince": 990, "LowCPURuleTimeout": 600}
    site.add_quiet(LowCPUHoldTime=1400, **stalled)
    (mail,) = site.notify()
    assert "Quiet for 10m 10s on n1. It will be held in 6m 40s" in mail.get_payload()


def test_each_run_and_each_hold_is_mentioned_once(site):
    job, site.now = site.add_quiet(), 1300
    (mail,) = site.notify()
    assert "Quiet for 6m 40s on n1. It will be held in 5m, at " in mail.get_payload()
    slots, site.slots = site.slots, []  # The collector forgets it for a while.
    assert site.notify() == []
    site.slots = slots
    assert site.notify() == []
    job["JobCurrentStartDate"] = 200
    assert len(site.notify()) == 1
    job.update(HELD)
    for held_at in (1600, 9000):
        job["EnteredCurrentStatus"] = site.now = held_at
        assert [len(site.notify()), len(site.notify())] == [1, 0]


def test_ten_thousand_jobs_make_one_short_mail_and_are_forgotten_when_they_leave(site):
    for _ in range(10_000):
        site.add(**HELD)
    site.add_quiet()
    site.now = 1300
    (mail,) = site.notify()
    assert mail["Subject"] == "[Condor] 1 job on course for a hold, 10,000 jobs held"
    assert "and 9,996 more" in mail.get_payload() and len(mail.get_payload()) < 3000
    site.queue, site.now = [], 9000
    assert site.notify() == []
    assert (site.directory / told.FILE_NAME).read_text() == ""


def test_a_trickle_of_holds_makes_three_mails_an_hour_and_none_is_lost(site):
    counts = []
    for site.now in range(1000, 4600, 300):
        site.add(**HELD)
        counts.append(len(site.notify()))
    assert counts == [1, 1, 1] + [0] * 9
    site.add(**HELD, Owner="bob")
    assert [mail["To"] for mail in site.notify()] == ["bob@site"]
    site.now = 4600
    assert [mail["Subject"] for mail in site.notify()] == ["[Condor] 9 jobs held"]


@pytest.mark.parametrize(("holds", "mails"), [(2, 0), (3, 1)])
def test_a_job_that_will_be_retried_is_left_out(site, holds, mails):
    site.add(**HELD, LowCPURetries=2, NumHoldsByReason={"StartdHeldJob": holds})
    assert len(site.notify()) == mails


@pytest.mark.parametrize(
    ("given", "to"),
    [
        ("bob, o'neil+x@lab.test", "bob@site, o'neil+x@lab.test"),
        ("", "alice@site"),
        ("-oQ/tmp", "alice@site"),
        ("a@lab.test\nBcc: b@lab.test", "alice@site"),
        ("|cat", "alice@site"),
        ("/tmp/file", "alice@site"),
        ("\u00e9@lab.test", "alice@site"),
        ("a " * 11, "alice@site"),
        (7, "alice@site"),
        (ads.bindings().ExprTree('strcat("b", "ob")'), "alice@site"),
    ],
    ids=ascii,
)
def test_notify_user_is_used_if_it_is_plainly_addresses(site, given, to):
    site.add(**HELD, NotifyUser=given)
    assert [mail["To"] for mail in site.notify()] == [to]


def test_without_sendmail_it_uses_mail(site):
    site.knobs.update(SENDMAIL="no-such-mailer", MAIL=str(site.mailer))
    site.knobs.update(MAIL_FROM="pool@site", EMAIL_DOMAIN="mail.test")
    site.add(**HELD, JobBatchName="x\n~!id\n.\n\x1b[2J\u00e9", LowCPUTimeout="long")
    site.queue[0]["HoldReason"] = "a " * 36 + "~!id\n~!id"
    (mail,) = site.notify()
    assert mail["X-Arguments"] == "-s [Condor] 1 job held -r pool@site alice@mail.test"
    lines = mail.get_payload().split("\n")
    assert all(line.isprintable() and not line.startswith(("~", ".")) for line in lines)


@pytest.mark.parametrize(
    "odd",
    [
        b'Cmd = "\xff"\nNotifyUser = "\xff"\nHoldReason = "\xff"',
        b'HoldReason = "over the last ' + b"9" * 400 + b'd ("',
        b'HoldReason = "x [cause=idle timeout=' + b"9" * 400 + b']"',
        b'HoldReason = 3\nLowCPUTimeout = real("NaN")\nEnteredCurrentStatus = "a"',
        b"EnteredCurrentStatus = 1e999\nJobBatchName = {1}",
    ],
    ids=range(5),
)
def test_one_owners_odd_ad_stops_no_mail(site, odd):
    job = site.add(**HELD)
    for line in odd.split(b"\n"):
        name, _, value = line.replace(b"\xff", b"\\377").decode().partition(" = ")
        job[name] = ads.bindings().ExprTree(value)
    site.add(**HELD, Owner="bob")
    assert [mail["To"] for mail in site.notify()] == ["alice@site", "bob@site"]


@pytest.mark.parametrize(
    ("trouble", "said"),
    [("echo no relay; exit 1", "status 1: no relay"), ("exec sleep 30", "had not finished")],
)
def test_a_failed_mail_stops_no_other_and_is_sent_next_time(site, monkeypatch, trouble, said):
    monkeypatch.setattr(mailer, "_SECONDS", 3)
    site.add(**HELD)
    site.add(**HELD, Owner="bob")
    (site.directory / "trouble").write_text(f"if grep -q alice letter.$$; then {trouble}; fi")
    assert [mail["To"] for mail in site.notify(status=2)] == ["bob@site"]
    assert said in site.printed.err
    (site.directory / "trouble").unlink()
    assert [mail["To"] for mail in site.notify()] == ["alice@site"]


def test_a_missing_mailer_is_named(site):
    site.add(**HELD)
    site.mailer.unlink()
    site.notify(status=2)
    assert f"cannot run {site.mailer}: No such file" in site.printed.err


def test_holds_are_mailed_while_the_collector_is_down(site):
    site.add(**HELD)
    site.slots = None
    assert len(site.notify("--json", status=2)) == 1
    (problem,) = json.loads(site.printed.out)["problems"]
    assert problem == "only holds can be mailed: cannot ask the collector: no answer"


def test_a_holds_tag_chooses_the_advice_and_is_not_mailed(site):
    site.add(**{**HELD, "HoldReason": f"{REASON} [cause=sleep timeout=16200]"})
    (mail,) = site.notify()
    assert "python sleeping.\n" in mail.get_payload() and "cause=" not in mail.get_payload()
    assert "condor_lowcpu allow 7.0 --timeout 18h" in mail.get_payload()


def test_a_dry_run_changes_nothing(site):
    site.add(**HELD)
    assert site.notify("--dry-run") == []
    assert site.printed.out.startswith("To: alice@site\nSubject: [Condor] 1 job held\n\n")
    assert os.listdir(site.directory) == ["mailer"]
    site.notify()
    site.notify("--dry-run")
    assert site.printed.out == "No mail is due.\n"


def test_nothing_is_sent_that_could_not_be_recorded(site):
    site.add(**HELD)
    site.knobs["LOG"] = str(site.directory / "gone")
    assert site.notify(status=2) == []
    assert "gone/.lowcpu_notified: No such file" in site.printed.err


def test_a_damaged_record_costs_one_repeat(site):
    site.add(**HELD)
    (site.directory / told.FILE_NAME).write_bytes(b"\xff\0mail x\nmail 1")
    assert [len(site.notify()), len(site.notify())] == [1, 0]


def test_two_runs_at_once_send_one_mail(site):
    site.add(**HELD)
    (site.directory / "trouble").write_text("sleep 0.5")
    runs = [threading.Thread(target=main, args=(["notify"],)) for _ in range(2)]
    for step in (threading.Thread.start, threading.Thread.join):
        for run in runs:
            step(run)
    assert len(site.arrived()) == 1


@pytest.mark.parametrize(
    ("knob", "logged"),
    [
        (None, ""),
        ("false", ""),
        ("maybe", "PROBLEM: notify: LOWCPU_NOTIFY = maybe is not true or false\n"),
        ("true", "Mailed alice@site: [Condor] 1 job held\n"),
    ],
)
def test_the_keepers_mailer_obeys_the_knob_and_prints_nothing(site, monkeypatch, knob, logged):
    log = site.directory / "log"
    log.touch()
    site.knobs.update(LOWCPU_NOTIFY=knob, LOWCPU_LOG=str(log))
    site.add(**HELD)
    monkeypatch.setattr("sys.argv", ["notify"])
    assert notify.from_keeper() == 0
    assert len(site.arrived()) == (knob == "true")
    assert (log.read_text()[18:], *site.capsys.readouterr()) == (logged, "", "")


@pytest.mark.parametrize(
    ("knobs", "own", "domain"),
    [({}, "lab", "lab"), ({"EMAIL_DOMAIN": "mail"}, "lab", "mail"), ({}, "x\nBcc: y", "site")],
)
def test_a_jobs_own_domain_comes_before_the_sites(site, knobs, own, domain):
    site.knobs.update(knobs)
    site.add(**HELD, UidDomain=own)
    assert [mail["To"] for mail in site.notify()] == [f"alice@{domain}"]


def test_holds_are_grouped_by_cause_and_place_with_a_command_for_each(site):
    for tag in ["network place=00aa"] * 11 + ["network place=00bb", "sleep"]:
        site.add(**{**HELD, "HoldReason": f"{REASON} [cause={tag} timeout=60]"}, DAGManJobId=1)
    (mail,) = site.notify()
    body = mail.get_payload()
    assert (body.count("Job used"), body.count("condor_lowcpu allow")) == (3, 3)
    assert "11 jobs held for a stall (network)" in body and "A DAG waits" in body


def test_the_groups_beyond_the_fifth_are_counted(site):
    for place in range(8):
        site.add(**{**HELD, "HoldReason": f"{REASON} [cause=lock place=000{place} timeout=60]"})
    (mail,) = site.notify()
    assert mail.get_payload().count("Job used") == 5 and "and 3 more" in mail.get_payload()


RECORDED = {"LowCPUMode": "none", "LowCPUState": "Stalled", "LowCPUEnforced": False}


@pytest.mark.parametrize(
    ("slot", "wanted"),
    [
        ({}, True),
        ({"LowCPUMode": "requested"}, False),
        ({"LowCPUState": "Low"}, False),
        ({"LowCPURuleWaiver": "exempt"}, False),
        ({"LowCPURuleWaiver": "opted out", "LowCPUCause": "silent"}, True),
    ],
)
def test_a_node_that_only_records_is_asked_for_what_it_would_hold(slot, wanted):
    ad = ads.bindings().ClassAd({**SLOT, **RECORDED, **slot})
    assert (ads.evaluate(events.SLOTS, ad) is True) == wanted


def test_a_site_that_only_records_mails_once_what_would_have_been_held(site):
    site.add_quiet(**RECORDED, LowCPUReason=REASON)
    (mail,) = site.notify("--json")
    assert mail["Subject"] == "[Condor] 1 job would have been held"
    assert "They keep running" in mail.get_payload() and "Job used 0%" in mail.get_payload()
    assert json.loads(site.printed.out)["mails"][0]["recorded"] == ["7.0"]
    assert site.notify() == []


def test_a_site_can_add_its_help_address_and_a_copy(site):
    site.knobs.update(LOWCPU_NOTIFY_HELP="https://help.test/\x1b", LOWCPU_NOTIFY_COPY="ops, b@c")
    site.add(**HELD)
    (mail,) = site.notify()
    assert (mail["To"], mail["Cc"]) == ("alice@site", "ops@site, b@c")
    assert mail.get_payload().endswith("For help: https://help.test/?\n")
    site.knobs.update(SENDMAIL="no-such-mailer", MAIL=str(site.mailer))
    site.add(**HELD)
    assert site.notify()[0]["X-Arguments"].endswith(" alice@site ops@site b@c")


def test_a_bad_address_for_the_copy_is_reported_and_the_owner_is_still_mailed(site):
    site.knobs["LOWCPU_NOTIFY_COPY"] = "|cat"
    site.add(**HELD)
    (mail,) = site.notify(status=2)
    assert mail["Cc"] is None and "LOWCPU_NOTIFY_COPY = |cat is not" in site.printed.err


def test_a_stalled_job_whose_hold_waits_for_its_notice_is_warned(site):
    site.add_quiet(LowCPUState="Stalled", LowCPUSince=100, LowCPUHoldTime=1400)
    assert ads.evaluate(events.SLOTS, site.slots[0]) is True
    (mail,) = site.notify()
    assert mail["Subject"] == "[Condor] 1 job on course for a hold"
    assert "It will be held in 6m 40s" in " ".join(mail.get_payload().split())
