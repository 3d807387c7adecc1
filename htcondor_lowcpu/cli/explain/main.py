"""condor_lowcpu explain: find a job and its slot, and tell what it is doing."""

from __future__ import annotations

import argparse
import contextlib
import json
import re
import shlex
import time
from collections.abc import Callable

from ... import text
from ...condor import ads, isolation
from ...condor.figures import PROJECTION, Figures, figures_of
from .. import daemons, terminal
from ..errors import FOUND, OK, CommandError
from . import story, use

_STARTD_SECONDS = 5
_EVALUATION_SECONDS, _CPU_SECONDS = 20, 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="a job id, such as 12.0")
    daemons.add_pool_argument(parser)
    parser.add_argument("-name", "--name", help="the schedd that has the job")


def run(options: argparse.Namespace) -> int:
    match = re.fullmatch(r"([0-9]{1,9})(?:\.([0-9]{1,9}))?", options.job)
    if not match:
        raise CommandError(f"{options.job!r} is not a job id such as 12.0; condor_q lists them")
    cluster, process = int(match[1]), int(match[2] or 0)
    name = f"{cluster}.{process}"
    job = _find_job(options, name, f"ClusterId == {cluster} && ProcId == {process}")
    plain = _without_expressions(job)
    slot, source = _find_slot(options, plain) if story.is_on_a_slot(plain) else (None, None)

    reach = ["-pool", options.pool] if options.pool else []
    reach += ["-name", options.name] if options.name else []
    now = time.time()
    told = _told(lambda ad: story.tell(ad, name, shlex.join([*reach, name]), slot, now), job, plain)
    used = use.of_job(job, slot, now)
    told.sentences.extend(use.sentences(used) if used else [])
    if slot and slot.sample_time:
        age = text.duration(now - slot.sample_time)
        fallback = ", from the collector, as its node did not answer" * (source == "collector")
        told.sentences.append(f"These figures are {age} old{fallback}.")
    if options.json:
        result = {
            "job": name,
            "situation": told.situation,
            "cause": told.cause,
            "explanation": told.sentences,
            "advice": [{"purpose": why, "command": command} for why, command in told.advice],
            "figures": slot._asdict() if slot else None,
            "figures_from": source,
            "use": used._asdict() if used else None,
        }
        print(json.dumps(result))
        return OK
    print("\n".join(map(terminal.paragraph, told.sentences)))
    if told.advice:
        width = max(len(why) for why, _ in told.advice) + 1
        print()
        for why, command in told.advice:
            print(f"{why + ':':<{width}}  {text.printable(command)}")
    return OK


def _without_expressions(job: ads.Ad) -> ads.Ad:
    """A copy in which each expression is `error`."""
    plain = ads.bindings().ClassAd(ads.literals(job, job.keys()))
    for name in set(job.keys()) - set(plain.keys()):
        if ads.source(job, name) != "undefined":
            plain[name] = ads.bindings().ExprTree("error")
    return plain


def _told(tell: Callable[[ads.Ad], story.Story], job: ads.Ad, plain: ads.Ad) -> story.Story:
    """In a child, as an owner's expression may never end, or may crash the bindings."""
    try:
        return isolation.call(lambda: tell(job), _EVALUATION_SECONDS, _CPU_SECONDS)
    except isolation.Failed as failure:
        told = tell(plain)
        told.sentences.append(
            f"Its expressions could not be evaluated ({failure}), so each counts as an error here."
        )
        return told


def _find_job(options: argparse.Namespace, name: str, where: str) -> ads.Ad:
    schedd = daemons.schedd(options.pool, options.name)
    whom = f"the schedd {options.name}" if options.name else "this machine's schedd"
    with daemons.asking(whom, "Check that it runs, or name another with -name."):
        found = schedd.query(where) or list(schedd.history(where, [], 1))
    if not found:
        raise CommandError(
            f"{whom} has no job {name}, in its queue or its history. "
            "If it was submitted elsewhere, name that access point with -name.",
            FOUND,
        )
    return found[0]


def _find_slot(options: argparse.Namespace, job: ads.Ad) -> tuple[Figures | None, str | None]:
    """The startd has the freshest figures, but a firewall or its security settings may hide it."""
    where = f"GlobalJobId == {ads.bindings().quote(ads.string(job, 'GlobalJobId'))}"
    where += " && IsDataSlot =!= true"
    address = ads.string(job, "StartdIpAddr")
    if address.startswith("<"):
        ads.htcondor().param["QUERY_TIMEOUT"] = str(_STARTD_SECONDS)
        with contextlib.suppress(CommandError):
            for slot in daemons.query_collector(address, "Startd", where, PROJECTION):
                return figures_of(slot), "startd"
    for slot in daemons.query_collector(options.pool, "Startd", where, PROJECTION):
        return figures_of(slot), "collector"
    return None, None
