"""An access point with a real store, and a queue and a condor_tail of the test's own."""

import os
import pwd
from concurrent import futures

from htcondor_lowcpu.condor.config import ToolError
from htcondor_lowcpu.core import named_files
from htcondor_lowcpu.keep.keeper import Keeper
from htcondor_lowcpu.keep.queries import NearHold
from htcondor_lowcpu.keep.store import Store

# Its arguments are: -debug -maxbytes N JOB [-stderr | -no-stdout NAME].
TAIL = """#!/bin/sh
cd "$(dirname "$0")"
echo "$4 $5 $6" >> calls
[ ! -e "trouble-$4" ] || . "./trouble-$4"
case $5 in -stderr) file=err ;; -no-stdout) file=$6 ;; *) file=out ;; esac
[ ! -d "sandbox/$file" ] || exit 0
[ ! -e "sandbox/$file" ] || exec tail -c "$3" "sandbox/$file"
echo 'Retry = true' >&2
exec sleep 60
"""
OUR_HOLD = {"JobStatus": 5, "HoldReasonCode": 21, "HoldReasonSubCode": 1701}
ME = pwd.getpwuid(os.getuid()).pw_name


class Site:
    def __init__(self, directory, workers=6):
        self.directory, self.workers, self.now = directory, workers, 1000
        self.queue, self.history, self.near, self.complaints = {}, {}, {}, []
        self.tool, self.sandbox = directory / "condor_tail", directory / "sandbox"
        self.tool.write_text(TAIL)
        self.tool.chmod(0o755)
        self.sandbox.mkdir()
        (self.sandbox / "out").write_text("begun\n")
        (self.sandbox / "err").write_text("no route\n")
        self.store = Store(directory / "store")
        self.keeper, self.users, self.looks = None, [ME], True
        self.restart()

    def restart(self):
        if self.keeper:
            self.keeper.close()
        self.keeper = Keeper(self.store, self, str(self.tool), self.workers, self.complaints.append)

    def add(self, machine="n1", **attributes):
        """A job that will be held at 1120."""
        name = f"7.{len(self.queue)}"
        job = {
            "GlobalJobId": f"ap#{name}",
            "User": f"{ME}@site",
            "Out": "job.out",
            "Err": "job.err",
        }
        self.queue[name] = {**job, "JobStatus": 2, "JobCurrentStartDate": 100, **attributes}
        self.near[name] = NearHold(name, f"ap#{name}", machine, 1120, "site")
        return name

    def trouble(self, job, script):
        (self.directory / f"trouble-{job}").write_text(script)

    def round(self, seconds=10, wanted=True, spared=0):
        """It ends once no more than `spared` fetches are under way."""
        self.now += seconds
        self.keeper.round(self.now, wanted)
        while True:
            self.keeper.collect()
            self.keeper.start_fetches(self.now)
            running = [future for _, future in self.keeper.fetching.values()]
            if len(running) <= spared:
                return
            assert futures.wait(running, 60, futures.FIRST_COMPLETED).done

    def hold(self, job):
        del self.near[job]
        self.queue[job].update(OUR_HOLD)

    def copy(self, job, started=100):
        return self.store.read(f"{job}-{started}")

    def kept(self, job, started=100):
        copy = self.copy(job, started)
        return {f.name: (self.store.directory(copy) / f.path).read_text() for f in copy.files}

    def calls(self):
        calls = self.directory / "calls"
        return [line.split() for line in calls.read_text().splitlines()] if calls.exists() else []

    # As Queries.

    def near_holds(self):
        return [near._replace(listing=self.listing(job)) for job, near in self.near.items()]

    def listing(self, job):
        names = named_files.names(self.queue[job].get("TransferOutput"))
        found = {name: self.sandbox / name for name in names if os.path.exists(self.sandbox / name)}
        kinds = {n: "f" if p.is_file() else "d" if p.is_dir() else "s" for n, p in found.items()}
        return named_files.listing(kinds) if self.looks else ""

    def accounts(self):
        if self.users is None:
            raise ToolError("no answer")
        return self.users

    def queued(self, jobs):
        return {name: job for name, job in self.queue.items() if name in jobs}

    def departed(self, jobs, _since):
        return {name: job for name, job in self.history.items() if name in jobs}
