"""Mail to owners, by hand and from the keeper, through a mailer of the test's own."""

import email
import json
import re

import pytest

from ...pool.machine import wait_for
from ...pool.pool import LOG, Pool
from ...pool.watch import HELD, RUNNING

SITE = """
POLLING_INTERVAL = 1
UPDATE_INTERVAL = 2
LOWCPU_RECENT_WINDOW = 4
SENDMAIL = /opt/sendmail
MAIL_FROM = pool@site.test
EMAIL_DOMAIN = site.test
SCHEDD_CRON_LOWCPU_PERIOD = 4
"""
SENDMAIL = """#!/bin/sh
[ ! -e /tmp/down ] || { echo "the relay is down" >&2; exit 75; }
{ echo "X-Run-As: $(id -un) $*"; cat; } > /tmp/mail/.$$
mv /tmp/mail/.$$ "/tmp/mail/$(date +%s%N).eml"
"""


@pytest.fixture(scope="module", params=["25", "23"])
def kind(request):
    return request.param


def mails(pool, to):
    files = sorted(pool.path("/tmp/mail").glob("*.eml"))
    found = [email.message_from_string(file.read_text()) for file in files]
    return [mail for mail in found if mail["To"] == to]


def mail_finding(pool):
    (finding,) = [
        f for f in pool.lowcpu("check", user="root")["findings"] if f["subject"] == "mail"
    ]
    return finding


@pytest.fixture(scope="module")
def pool(kind):
    with Pool(kind, False, SITE, install=False, start=False) as pool:
        pool.write("/opt/sendmail", SENDMAIL, 0o755)
        pool.run("install -d -m 777 /tmp/mail")
        pool.start()
        pool.install()
        pool.reread_config()
        pool.submit("exit:0", notification="complete", notify_user="htcondors-own")
        pool.pausing = pool.submit("hang pausing", "bob", LowCPUTimeout=3600)
        pool.submit("hang", "bob", LowCPUTimeout=0)
        pool.submit("hang", "bob", hold="true")
        three = pool.submit("hang", "carol", 3, LowCPUTimeout=6, notify_user="c@lab.test")
        pool.three = [f"{three.partition('.')[0]}.{process}" for process in range(3)]
        for job in pool.three:
            pool.wait_for_status(job, HELD)
        wait_for("HTCondor's own mail", lambda: mails(pool, "htcondors-own@site.test"))

        pool.dry = pool.run("condor_lowcpu notify --dry-run --json")
        pool.as_alice = pool.run("condor_lowcpu notify", "alice", check=False)
        pool.write("/tmp/down", "")
        pool.failed = pool.run("condor_lowcpu notify", check=False)
        pool.reconfigure("LOWCPU_NOTIFY = maybe")
        wait_for(
            "the mailer to run", lambda: "notify: LOWCPU_NOTIFY = maybe is not" in pool.read(LOG)
        )
        pool.reconfigure("LOWCPU_NOTIFY = on")
        wait_for("the mailer to log the failure", lambda: "the relay is down" in pool.read(LOG))
        pool.before = mails(pool, "c@lab.test")
        pool.checked = [mail_finding(pool)]
        pool.path("/tmp/down").unlink()
        pool.checked.append(mail_finding(pool))
        pool.hanging = pool.submit("hang", LowCPUTimeout=50)
        wait_for("alice's two mails", lambda: len(mails(pool, "alice@site.test")) >= 2)
        pool.again = pool.run("condor_lowcpu notify")
        pool.reconfigure("LOWCPU_NOTIFY = off")
        yield pool


def test_a_dry_run_shows_the_mail(pool):
    (mail,) = json.loads(pool.dry.stdout)["mails"]
    assert (mail["owner"], mail["to"], mail["held"]) == ("carol", ["c@lab.test"], pool.three)


def test_an_ordinary_user_is_told_who_can_run_it(pool):
    assert pool.as_alice.returncode == 2
    assert "Run this as root or as user condor" in pool.as_alice.stderr


def test_a_mail_that_failed_is_sent_later_and_once(pool):
    assert (pool.failed.returncode, pool.before) == (2, [])
    assert "/opt/sendmail exited with status 75: the relay is down" in pool.failed.stderr
    (mail,) = mails(pool, "c@lab.test")
    assert mail["Subject"] == "[Condor] 3 jobs held"
    assert mail.get_payload().count("Job used") == 1
    assert "3 jobs held for a stall (sleep)" in mail.get_payload()
    assert pool.again.stdout == "No mail is due.\n"
    assert pool.read(LOG).count("Mailed c@lab.test: [Condor] 3 jobs held") == 1


def test_check_tries_the_mailer_as_the_keepers_user(pool):
    failed, passed = pool.checked
    assert failed["level"] == "error" and "the relay is down" in failed["message"]
    (mail,) = [mail for mail in mails(pool, "root@ep.test") if "A test by" in mail["Subject"]]
    assert (passed["level"], mail["X-Run-As"]) == ("ok", "condor -t -i")


def test_it_is_sent_as_htcondor_sends_its_own(pool):
    theirs, ours = mails(pool, "htcondors-own@site.test")[0], mails(pool, "alice@site.test")[0]
    for mail in (theirs, ours):
        assert (mail["X-Run-As"], mail["From"]) == ("condor -t -i", "pool@site.test")


def test_an_owner_is_warned_before_the_hold_and_told_after_it(pool):
    warning, hold = mails(pool, "alice@site.test")
    assert warning["Subject"] == "[Condor] 1 job on course for a hold"
    assert re.search(r"It will be held in \d+s, at ", warning.get_payload())
    assert f"condor_ssh_to_job {pool.hanging}\n" in warning.get_payload()
    assert hold["Subject"] == "[Condor] 1 job held"
    for mail in (warning, hold):
        assert f"condor_lowcpu allow {pool.hanging} --timeout 2h\n" in mail.get_payload()


def test_a_short_pause_an_opt_out_and_another_hold_cause_no_mail(pool):
    assert pool.slot(pool.pausing)["LowCPUState"] == "Low"
    assert mails(pool, "bob@site.test") == []


def test_the_command_in_the_mail_releases_all_of_the_owners_jobs_and_no_others(pool):
    body = mails(pool, "c@lab.test")[0].get_payload()
    pool.run(re.search(r"condor_lowcpu allow .*", body)[0], "carol")
    jobs = pool.jobs()
    assert [(jobs[j]["JobStatus"] == HELD, jobs[j]["LowCPUTimeout"]) for j in pool.three] == [
        (False, 7200)
    ] * 3
    assert (jobs[pool.hanging]["JobStatus"], jobs[pool.hanging]["LowCPUTimeout"]) == (HELD, 50)


def test_the_metrics_of_a_real_pool(pool):
    lines = pool.run("condor_lowcpu status --prometheus", "alice").stdout.splitlines()
    assert 'lowcpu_nodes{condition="alive"} 1' in lines
    counted = r'lowcpu_jobs\{state="\w+",cause="[\w-]*",owner="bob"\} (\d+)'
    assert sum(map(int, re.findall(counted, "\n".join(lines)))) == 2


def test_a_site_that_only_records_mails_what_would_have_been_held(pool):
    knobs = "LOWCPU_NOTIFY_HELP = help@site.test\nLOWCPU_NOTIFY_COPY = admin"
    pool.reconfigure(f"LOWCPU_NOTIFY = on\nLOWCPU_ENFORCE = none\n{knobs}")
    job = pool.submit("hang", LowCPUTimeout=6, notify_user="trial@lab.test")
    (mail,) = wait_for("the mail", lambda: mails(pool, "trial@lab.test"))
    assert (mail["Subject"], mail["Cc"]) == (
        "[Condor] 1 job would have been held",
        "admin@site.test",
    )
    assert mail.get_payload().endswith("For help: help@site.test\n")
    assert pool.job(job)["JobStatus"] == RUNNING
