"""More time for a running job, as its node takes it up."""

import os

import pytest

from htcondor_lowcpu.core import allowance
from htcondor_lowcpu.core.rule import Rule

from ..runs import output_rule, shown, with_rules


def ask(node, job, seconds, parent=None):
    """In a login that lasts for one sample, unless the request is to have another parent."""
    login, request = node.new_pid(), node.new_pid()
    if not parent:
        node.add_process(login, job.starter, ["sshd"])
    node.add_process(request, parent or login, allowance.request(seconds))
    node.step()
    for pid in (request,) if parent else (request, login):
        node.remove_process(pid)


def restart(node):
    """With nothing but the allowances' own file."""
    if os.path.exists(node.saved_path):
        os.unlink(node.saved_path)
    node.restart_monitor()
    node.monitor.allowances.keep_in(f"{node.root}/allowed")


@pytest.fixture
def job(node):
    restart(node)
    job = node.add_job(timeout=120)
    node.states(job, 8)
    return job


def test_it_applies_at_once_to_that_job_alone_and_the_job_is_held_when_it_is_up(node, job):
    other = node.add_job(timeout=120)
    ask(node, job, 600)
    ad = shown(node.ledger_of(job), 0)
    assert (ad["LowCPURuleTimeout"], ad["LowCPURuleAllowed"]) == (600, 600)
    assert node.states(job, 70).index("Stalled") == 59
    assert node.ledger_of(other).cpu.rule.timeout == 120


def test_it_outlasts_a_reconfig_and_a_restart_but_not_the_run(node, job):
    ask(node, job, 600)
    for upset in (lambda: node.monitor.configure(node.settings), lambda: restart(node)):
        upset()
        node.states(job, 2)
        assert node.ledger_of(job).cpu.rule.timeout == 600
    node.end_job(job)
    later = node.add_job(timeout=120)
    node.states(later, 2)
    assert node.ledger_of(later).cpu.rule.timeout == 120


def test_a_shorter_request_takes_nothing_back(node, job):
    ask(node, job, 600)
    ask(node, job, 300)
    assert node.ledger_of(job).cpu.rule.timeout == 600


def test_the_jobs_own_process_is_not_listened_to(node, job):
    node.add_process(node.new_pid(), job.starter, ["sshd"])
    ask(node, job, 600, parent=job.pid)
    assert node.ledger_of(job).cpu.rule.allowed == 0


@pytest.mark.parametrize("content", ["", "[1]", '{"a": "b"}', '{"a": null}'])
def test_a_damaged_file_is_logged(node, job, content):
    with open(f"{node.root}/allowed", "w") as file:
        file.write(content)
    restart(node)
    assert "lose the time that they were allowed" in node.log()


def test_it_applies_even_if_it_cannot_be_saved(node, job):
    node.monitor.allowances.keep_in(f"{node.root}/gone/allowed")
    ask(node, job, 600)
    assert node.ledger_of(job).cpu.rule.timeout == 600 and "a restart would lose" in node.log()


@pytest.mark.parametrize(
    ("rule", "timeouts", "narrowed"),
    [
        (Rule(60, 1), (600, 0), False),
        (with_rules(Rule(900, 1), output=output_rule(60)), (900, 600), False),
        (with_rules(Rule(60, 1), output=output_rule(900)), (600, 900), False),
        (Rule(60, 1, longest=600), (600, 0), False),
        (with_rules(Rule(60, 1, longest=599), output=output_rule(60)), (599, 600), True),
    ],
)
def test_no_timeout_gets_shorter_or_passes_the_bound(rule, timeouts, narrowed):
    longer, output = (*allowance.extended(with_rules(rule), 600).values(), Rule(0, 0))[:2]
    assert ((longer.timeout, output.timeout), bool(longer.narrowed)) == (timeouts, narrowed)
    assert not longer.enforced


@pytest.mark.parametrize(
    ("arguments", "seconds"),
    [
        ([b"condor_docker_enter", b"grep lowcpu-allow=60"], 60),
        ([b"lowcpu-allow=9999999"], 30 * 86400),
        ([b"lowcpu-allow=" + b"9" * 99], 0),
        ([b"lowcpu-allow=-1"], 0),
    ],
)
def test_what_a_command_asks_for(arguments, seconds):
    assert allowance.requested(arguments) == seconds
