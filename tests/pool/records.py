"""What a pool writes down as it runs: the ads that its monitors print, and its event log.

Reading these starts no process, and misses no state however briefly it lasted.
"""

import calendar
import html
import json
import re
import time
from collections import defaultdict

from htcondor_lowcpu.condor import attributes, table

DIRECTORY = "/var/recorded"
EVENT_LOG = "/var/log/condor/EventLog"
# The startd runs this in place of the shell that starts the monitor, which is still its child.
RECORDER = f'#!/bin/bash\nexec /bin/sh "$@" > >(exec tee -a {DIRECTORY}/$PPID)\n'
RECORD_ADS = "STARTD.STARTD_CRON_LOWCPU_EXECUTABLE = /opt/recorder\n"
CONFIG = f"""{RECORD_ADS}
EVENT_LOG = {EVENT_LOG}
EVENT_LOG_FORMAT_OPTIONS = XML
EVENT_LOG_MAX_SIZE = 0
"""
_AD = re.compile(r"(?s)(.*?)(?m:^)- (\S+)[^\n]*\n")
_EVENT = re.compile(r"(?s)<c>(.*?)\n</c>")
_FIELD = re.compile(r'(?m)^    <a n="(\w+)"><([si])>(.*?)</\2>')


class _Growing:
    def __init__(self):
        self._done = defaultdict(int)

    def new(self, path, pattern):
        """The whole entries that have been added to a file since the last call."""
        text = path.read_text(errors="replace") if path.exists() else ""
        start = self._done[path.name] * (len(text) >= self._done[path.name])
        while entry := pattern.search(text, start):
            start = self._done[path.name] = entry.end()
            yield entry


class Published(_Growing):
    """What each slot showed after each sample: its own ad, with its row of the table."""

    def __init__(self):
        super().__init__()
        # By job id. Each ad also has "time", "Name", "JobStart", and "startd" for whose it is.
        self.ads = defaultdict(list)
        self.heartbeats = defaultdict(list)  # By startd.
        self.times = defaultdict(set)  # By startd: when its monitor is known to have sampled.
        # The rest is by startd and slot.
        self._own, self._rows = {}, {}
        self._unnamed = defaultdict(list)  # The ads before the startd named the job.
        self._unlisted = set()  # Those with a new row, which an ad of their own may yet follow.

    def read(self, pool):
        for path in sorted(pool.path(DIRECTORY).glob("*")):
            for entry in self.new(path, _AD):
                self._add(path.name, entry[2], dict(_attributes(entry[1])))

    def _add(self, startd, tag, ad):
        if tag == "monitor":
            self.heartbeats[startd].append(ad)
            self.times[startd].add(ad["LowCPUMonitorTime"])
        elif tag == "table":
            for slot in [slot for slot in self._unlisted if slot[0] == startd]:
                self._list(slot)
            for name in filter(lambda name: name.startswith(table.ROW), ad):
                slot = startd, name.removeprefix(table.ROW)
                self._rows[slot] = ad[name]
                self._unlisted.add(slot)
        elif "LowCPUState" in ad:
            self._own[startd, tag.removeprefix("slot_")] = ad
            self._list((startd, tag.removeprefix("slot_")))
        else:  # Its job has left the slot.
            for by_slot in (self._own, self._rows, self._unnamed):
                by_slot.pop((startd, tag.removeprefix("slot_")), None)

    def _list(self, slot):
        self._unlisted.discard(slot)
        ad = dict(self._own.get(slot, {}))
        if table.SENTENCE in ad and slot in self._rows:  # Release 1.2.0 has no table.
            _, *figures, rate = self._rows[slot]
            ad.update({a.name: f for a, f in zip(attributes.IN_TABLE, figures) if f is not None})
            ad["LowCPUReason"] = rate.join(ad[table.SENTENCE])
        if "LowCPUSampleTime" not in ad:
            return
        ad.update(time=ad["LowCPUSampleTime"], Name=ad["SlotName"], startd=slot[0])
        self.times[slot[0]].add(ad["time"])
        job, _, start = ad.get("LowCPURun", "").partition("@")
        if not job:
            self._unnamed[slot].append(ad)
        elif slot not in self._rows or self._rows[slot][0] == int(start):
            named = [*self._unnamed.pop(slot, []), ad]
            self.ads[job] += [{**each, "JobStart": int(start)} for each in named]


def _attributes(lines):
    """An attribute that is undefined is left out."""
    for name, value in re.findall(r"(?m)^(\S+) = (.*)$", lines):
        if value.startswith("{"):
            yield name, json.loads(f"[{re.sub('(?<=,)undefined(?=,)', 'null', value[1:-1])}]")
        elif value != "undefined" and name != "SlotMergeConstraint":
            yield name, json.loads(value)


class Events(_Growing):
    def __init__(self):
        super().__init__()
        self.by_job = defaultdict(list)  # Each event also has "time".

    def read(self, pool):
        for entry in self.new(pool.path(EVENT_LOG), _EVENT):
            event = {
                name: int(value) if kind == "i" else html.unescape(value)
                for name, kind, value in _FIELD.findall(entry[1])
            }
            when = time.strptime(event["EventTime"][:19], "%Y-%m-%dT%H:%M:%S")
            job = f"{event.get('Cluster')}.{event.get('Proc')}"  # The log's header has neither.
            self.by_job[job].append({**event, "time": calendar.timegm(when)})
