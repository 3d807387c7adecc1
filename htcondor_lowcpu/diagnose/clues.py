"""From what each of a job's threads was doing to the one sentence that says most. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import text
from ..core.process import Process
from ..core.states import IDLE, SLOW
from ..measure.waits import Wait
from .scene import Link, Scene

# What a thread can be found doing: a sign, its cause and its words. The most telling come first,
# and a job's diagnosis is the first that any of its threads shows.
# fmt: off
_SIGNS = {
    "stopped":    ("stopped",  "was stopped by a signal"),
    "traced":     ("stopped",  "was stopped by a debugger"),
    "lock":       ("lock",     "waits for a file lock{on_path}{holder}"),
    "file":       ("file",     "is blocked on {path}{mount}"),
    "blocked":    ("file",     "blocked on I/O"),
    "fifo":       ("pipe",     "waits for the other end of the FIFO{named}"),
    "connecting": ("network",  "cannot connect to {peer}"),
    "sending":    ("network",  "waits to send to {peer}"),
    "unanswered": ("network",  "has had nothing from {peer} for {silent}"),
    "receiving":  ("network",  "waits for data from {peer}"),
    "terminal":   ("terminal", "waits for a terminal"),
    "deadlock":   ("deadlock", "waits for a lock or a thread{threads}"),
    "full pipe":  ("pipe",     "cannot write to a full pipe{that} does not read"),
    "open pipe":  ("pipe",     "waits for input from a pipe{that} keeps open"),
    "unasked":    ("maybe-network", "has had nothing from {peer} for {silent}{or_not}"),
    "maybe":      ("maybe-network", "may be waiting for {peer}{whose}"),
    "sleep":      ("sleep",    "sleeps on a timer"),
    "listening":  ("network",  "waits for a connection to port {peer}"),
    "signal":     (IDLE,       "waits for a signal"),
    "running":    (IDLE,       "runnable"),
    "sleeping":   (IDLE,       "sleeping"),
    "timed":      (IDLE,       "waits for a timer or a thread"),
    "event":      (IDLE,       "waits for an event or a timer"),
    "shared":     (IDLE,       "waits for a lock that processes share"),
    "inner":      (IDLE,       "waits for another of the job's processes"),
    "futex":      (IDLE,       "waits for a thread"),
    "child":      (IDLE,       "waits for a child process"),
    "busy":       (SLOW,       "is running"),
}
# fmt: on
_RANK = {sign: rank for rank, sign in enumerate(_SIGNS)}
_BY_STATE = {b"T": "stopped", b"t": "traced", b"D": "blocked", b"R": "running"}
_TOOLS = (b"flock", b"sleep")  # The script that runs one of these says more than its name does.
_WRAPPER = re.compile(rb"sh$|^(timeout|time|env|condor_exec.exe)$")
_JVM_HOUSEKEEPING = re.compile(
    rb"(GC|G1|VM|C1|C2|Sweeper|Service|Monitor|Signal|Notification|Reference|Attach) "
    rb"|Finalizer|Common-Cleaner"
)


class Clue(NamedTuple):
    sign: str
    process: Process
    thread: int = 0
    path: str = ""
    mount: str = ""
    words: dict[str, str] = {}  # noqa: RUF012  For the sign's sentence.
    place: str | None = None
    link: Link | None = None

    @property
    def cause(self) -> str:
        return _SIGNS[self.sign][0]

    def sentence(self, scene: Scene, paths: bool) -> str:
        path = text.inert(self.path, 200) if paths else ""
        words = {
            **dict.fromkeys(("holder", "whose"), ""),
            "or_not": ", and may be waiting for it",
            "who": _subject(self.process, scene),
            "path": path or "a file",
            "named": path and f" {path}",
            "on_path": path and f" on {path}",
            "mount": f", on {text.inert(self.mount, 150)}" if self.mount and paths else "",
            **self.words,
        }
        return f"{words['who']} {_SIGNS[self.sign][1].format(**words)}"


def best(scene: Scene, waits: Sequence[Wait], quiet_seconds: float, busy: bool) -> Clue:
    """The most telling clue. A `busy` job has threads that wait too, but is not held for those."""
    if busy:
        return Clue("busy", max(scene.processes, key=lambda p: (p.state == b"R", p.cpu)))
    by_thread = {wait["thread"]: wait for wait in waits if "call" in wait}
    parents = {process.parent for process in scene.processes}
    clues = [c for process in scene.processes for c in _of_process(process, scene, by_thread)]

    def rank(clue: Clue) -> tuple[int, bool, int]:
        """Among equal signs, prefer a process without children, and then one that has worked."""
        return _RANK[clue.sign], clue.process.pid in parents, -clue.process.cpu

    found = min(clues, key=rank)
    # Only if the threads' waits could not be read is a silent connection taken as a guess.
    if found.sign == "sleeping" and not by_thread:
        return min([found, *_of_connections(found.process, scene, quiet_seconds)], key=rank)
    return found


def _name(process: Process) -> str:
    return text.inert(process.name.decode(errors="replace"), 20)


def _subject(process: Process, scene: Scene) -> str:
    parent = [p for p in scene.processes if p.pid == process.parent and process.name in _TOOLS]
    return _name((parent or [process])[0])


def _of_process(process: Process, scene: Scene, waits: dict[int, Wait]) -> Iterator[Clue]:
    threads = [t for t in scene.threads[process.pid] if not _JVM_HOUSEKEEPING.match(t.name)]
    clues = {t.pid: _of_thread(process, t, waits.get(t.pid), scene) for t in threads}
    signs, main = {clue.sign for clue in clues.values()}, clues.get(process.pid)
    # Joining a thread looks the same as waiting for a lock that processes share. So such a wait
    # counts towards a deadlock only if no other process of the job could release that lock.
    others = [
        p
        for p in scene.processes
        if p is not process and waits.get(p.pid, {}).get("call") != "child"
    ]
    if signs and signs <= ({"futex"} if others else {"futex", "shared"}):
        count = f", as do all its {len(threads)} threads" * (len(threads) > 1)
        words = {"threads": count or ", and has no other thread to wake it"}
        last = max(clues, key=lambda thread: clues[thread].sign == "futex")
        yield Clue("deadlock", process, last, words=words)
    elif main and main.sign not in ("futex", "shared", "timed", "running", "event"):
        # The main thread waits for something definite. The others are likely to be background
        # threads, which always wait, so they count only if they are stopped or stuck on a file.
        yield main
        yield from (clue for clue in clues.values() if _RANK[clue.sign] <= _RANK["fifo"])
    else:
        yield from clues.values() or [Clue("sleeping", process)]


def _of_thread(process: Process, thread: Process, wait: Wait | None, scene: Scene) -> Clue:
    clue = Clue(_BY_STATE.get(thread.state, "sleeping"), process, thread.pid)
    if clue.sign in ("stopped", "traced"):
        return clue
    call, files = (wait["call"], wait.get("files", [])) if wait else ("", [])
    holder = scene.lock_holders.get(process.pid)
    if (holder and not call) or (call == "lock" and (holder or clue.sign == "sleeping")):
        path = files[0].get("path", "") if files else ""
        words = {"holder": f" that {holder} has"} if holder else {}
        return clue._replace(sign="lock", path=path, words=words, place=path or None)
    if wait and call == "futex":
        sign = "timed" if wait["timed"] else "shared" if wait["shared"] else "futex"
        return clue._replace(sign=sign)
    if call in ("sleep", "signal", "child"):
        return clue._replace(sign=call)
    # A call that waits on several files is an event loop. That watches its listeners and unused
    # connections all the time, so they say less about why it waits.
    found = [_of_file(clue, call if len(files) == 1 else "loop", file, scene) for file in files]
    return min(found, key=lambda clue: _RANK[clue.sign], default=clue)


def _of_file(clue: Clue, call: str, file: Wait, scene: Scene) -> Clue:
    kind = file["kind"]
    if kind == "socket":
        links = [link for link in scene.links if link.inode == file["inode"] and link.state]
        if not links or (call == "loop" and links[0].state == "listening"):
            return clue._replace(sign="event")
        return _of_link(clue, links[0], hedged=call == "loop" and not links[0].asked)
    if kind == "pipe":
        return _of_pipe(clue, call, file, scene)
    if kind == "file":
        mount = f"the mount {file['mount']} ({file['type']})" if "mount" in file else ""
        return clue._replace(sign=kind, path=file["path"], mount=mount, place=file.get("mount"))
    sign = {"fifo": "fifo", "terminal": "terminal", "other": "event"}[kind]
    return clue._replace(sign=sign, path=file.get("path", ""))


def _of_link(clue: Clue, link: Link, hedged: bool) -> Clue:
    sign = "unanswered" if link.state == "receiving" and (link.silent or 0) >= 2 else link.state
    if hedged:
        sign = "unasked" if sign == "unanswered" and link.sure else "maybe"
    words = {"peer": link.peer, "silent": text.duration(link.silent or 0)}
    place = None if sign == "listening" else link.peer
    return clue._replace(sign=sign, words=words, place=place, link=link)


def _of_pipe(clue: Clue, call: str, file: Wait, scene: Scene) -> Clue:
    """Reading a pipe is normal while its writer is still part of the job's family of processes.

    It explains a hang if the writer is the reader itself, or a process whose parent has ended.
    """
    pids = {p.pid for p in scene.processes}
    first = min(scene.processes, key=lambda p: (p.started, p.pid))  # Many can start in one tick.
    ends = [process for process in scene.processes if process.pid in file["other_end"]]
    that = f" that {_name(ends[0]) if ends else 'another process'}"
    if file["writing"]:
        return clue._replace(sign="full pipe", words={"that": that})
    if ends == [clue.process] and call == "read" and clue.process.threads == 1:
        return clue._replace(sign="open pipe", words={"that": " that only it itself"})
    if clue.process in ends:  # As an event loop has one, to wake itself.
        return clue._replace(sign="event")
    if any(process.parent in pids or process is first for process in ends):
        return clue._replace(sign="inner")
    return clue._replace(sign="open pipe", words={"that": that})


def _of_connections(process: Process, scene: Scene, quiet_seconds: float) -> Iterator[Clue]:
    """A guess from the job's sockets alone: the connection that fell silent last."""
    waiting = [link for link in scene.links if link.state not in ("", "listening")]
    silent = [link for link in waiting if link.is_silent(quiet_seconds)]
    parents = {p.parent for p in scene.processes}
    programs = [p for p in scene.processes if not (p.pid in parents and _WRAPPER.search(p.name))]
    for link in sorted(silent, key=lambda link: (not link.sure, link.silent or 0))[:1]:
        # A connection that was silent long before the job went quiet may just be kept open.
        timely = link.silent is not None and link.silent <= 2 * quiet_seconds
        clue = _of_link(Clue("", process), link, hedged=not (link.sure and link.asked and timely))
        if len({program.name for program in programs}) > 1:
            clue.words["who"] = "the job"
        if not link.sure:
            clue.words["whose"] = " (the connection may be another job's)"
        yield clue
