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
    "unix":       ("network",  "waits {for_what} {unix_socket}"),
    "terminal":   ("terminal", "waits for a terminal"),
    "deadlock":   ("deadlock", "waits for a lock or a thread{threads}"),
    "circle":     ("pipe",     "waits for input from a {channel} that {other} keeps open, "
                               "while {other} waits for it"),
    "full pipe":  ("pipe",     "cannot write to a full pipe{that} does not read"),
    "own pipe":   ("pipe",     "cannot write to a full pipe that only it itself could read"),
    "open pipe":  ("pipe",     "waits for input from a pipe{that} keeps open"),
    "unasked":    ("maybe-network", "has had nothing from {peer} for {silent}{or_not}"),
    "answered":   ("maybe-network", "waits in an event loop, though {peer} has answered it"),
    "maybe":      ("maybe-network", "may be waiting for {peer}"),
    "maybe unix": ("maybe-network", "may be waiting for {unix_socket}"),
    "polling":    ("maybe-network", "{does}, and may be polling {peer} (heard {silent} ago)"),
    "refused":    ("maybe-network", "{does}, and may be retrying {peer} (connections fail)"),
    "calling":    ("maybe-network", "{does}, and may be polling {peer} over short connections"),
    "sleep":      ("sleep",    "sleeps on a timer"),
    "listening":  ("network",  "waits for a connection to port {peer}"),
    "signal":     (IDLE,       "waits for a signal"),
    "running":    (IDLE,       "runnable"),
    "sleeping":   (IDLE,       "sleeping"),
    "timed":      (IDLE,       "waits for a timer or a thread"),
    "event":      (IDLE,       "waits for an event or a timer"),
    "socket":     (IDLE,       "waits on a socket"),
    "futex":      (IDLE,       "waits for a lock or a thread"),
    "either":     (IDLE,       "{does}, and {other}"),
    "shared":     (IDLE,       "waits for a lock that processes share"),
    "inner":      (IDLE,       "waits for {other}, another of the job's processes"),
    "child":      (IDLE,       "waits for a child process"),
    "busy":       (SLOW,       "is running"),
}
# fmt: on
# Where the usual advice for a sign's cause would point the wrong way.
_ADVICE = {
    "own pipe": "Nobody will take what it has queued: empty the queue, or discard it.",
    "answered": "Look for a task that has died, unless that answer stopped half way.",
}
_READ_FIRST = "The parent must read all that the child writes before it waits for the child."
_RANK = {sign: rank for rank, sign in enumerate(_SIGNS)}
_TIMERS = ("sleep", "timed")
_FOLLOWERS = ("inner", "child")  # These only wait for the rest of the job.
_LASTING = ("stopped", "traced", "lock", "fifo", "terminal", "deadlock", "circle")
_BY_STATE = {b"T": "stopped", b"t": "traced", b"D": "blocked", b"R": "running"}
_MOST_READERS = 20  # That are tried for a circle.
_TOOLS = (b"flock", b"sleep")  # The script that runs one of these says more than its name does.
_WRAPPER = re.compile(rb"sh$|^(timeout|time|env|condor_exec.exe)$")
# What a container runtime puts beside the job. Starting the container costs these some CPU.
_RUNTIME = re.compile(
    rb"(docker-init|tini|dumb-init|catatonit|starter|starter-suid|appinit|sinit)$"
    rb"|squashfuse|fuse-overlayfs|fuse2fs"
)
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
    awaited: Sequence[int] = ()  # The processes of the job that alone can end this wait.
    own_advice: str = ""

    @property
    def cause(self) -> str:
        return _SIGNS[self.sign][0]

    @property
    def advice(self) -> str:
        return self.own_advice or _ADVICE.get(self.sign, "")

    @property
    def is_vague(self) -> bool:
        """Any healthy program may be found like this, such as one that only logs or serves."""
        return _RANK[self.sign] >= _RANK["sleep"]

    def lasts(self, quiet_seconds: float) -> bool:
        """Whether this is more than one of the short waits of a program that works."""
        silent = self.link and self.cause == "network" and self.link.is_silent(quiet_seconds)
        return self.sign in _LASTING or (bool(silent) and not self.is_vague)

    def extended(self, sign: str, **words: str) -> Clue:
        """A sign whose sentence begins with that of this clue."""
        does = _SIGNS[self.sign][1].format(**self.words)
        return self._replace(sign=sign, words={"does": does, **words}, place=words.get("peer"))

    def sentence(self, scene: Scene, paths: bool, servers: bool = True) -> str:
        path = text.inert(self.path, 200) if paths else ""
        words = {
            "or_not": ", and may be waiting for it",
            "who": _subject(self.process, scene),
            "path": path or "a file",
            "named": path and f" {path}",
            "unix_socket": f"the Unix socket {path}" if path else "a Unix socket",
            "on_path": path and f" on {path}",
            "mount": f", on {text.inert(self.mount, 150)}" if self.mount and paths else "",
            **self.words,
        }
        if not servers and self.sign != "listening":
            words["peer"] = "a server"
        return f"{words['who']} {_SIGNS[self.sign][1].format(**words)}"


def best(scene: Scene, waits: Sequence[Wait], quiet_seconds: float) -> Clue:
    """The most telling clue."""
    by_thread = {wait["thread"]: wait for wait in waits if "call" in wait}
    parents = {process.parent for process in scene.processes}
    processes = own(scene)
    actors = {p.pid for p in processes if by_thread.get(p.pid, {}).get("call") != "child"}
    clues = [c for process in processes for c in _of_process(process, scene, by_thread, actors)]

    def rank(clue: Clue) -> tuple[int, bool, int]:
        """Among equal signs, prefer a process without children, and then one that has worked."""
        return _RANK[clue.sign], clue.process.pid in parents, -clue.process.cpu

    clues = sorted([*clues, *_circles(clues, parents)], key=rank)
    found, programs = clues[0], _programs(scene)
    # Only if the threads' waits could not be read is a silent connection taken as a guess.
    if found.sign == "sleeping" and not by_thread:
        found = _of_connections(found.process, scene, quiet_seconds) or found
    if not found.is_vague:
        return found
    programs.discard(found.process)
    rivals = [clue for clue in clues if clue.process in programs and clue.sign not in _FOLLOWERS]
    if rivals:
        return _of_main_program(found, rivals, scene)
    return _of_loop(found, scene, quiet_seconds)


def own(scene: Scene) -> Sequence[Process]:
    """The job's processes, without those of a container's runtime if there are others."""
    return [p for p in scene.processes if not _RUNTIME.match(p.name)] or scene.processes


def _programs(scene: Scene) -> set[Process]:
    """All of its processes but the shells and the like that run the others."""
    parents = {p.parent for p in scene.processes}
    wrappers = {p for p in scene.processes if p.pid in parents and _WRAPPER.search(p.name)}
    return set(own(scene)) - wrappers


def _of_main_program(found: Clue, rivals: list[Clue], scene: Scene) -> Clue:
    """Of processes that all wait vaguely, the main program is the one that has done the work.

    Without a clear one, a process that ticks is not blamed alone for one that does not.
    """
    main = max(rivals, key=lambda clue: clue.process.cpu)
    if main.process.cpu > 2 * found.process.cpu + 2:
        return main
    stuck = [clue for clue in rivals if clue.sign not in (*_TIMERS, "shared")]
    if found.sign in _TIMERS and stuck:
        return found.extended("either", other=stuck[0].sentence(scene, paths=False))
    return found


def _of_loop(found: Clue, scene: Scene, quiet_seconds: float) -> Clue:
    """A program that is found on a timer may spend it between two requests to a server."""
    if scene.retry and found.sign in (*_TIMERS, "event"):
        return found.extended("refused" if scene.retry.fails else "calling", peer=scene.retry.peer)
    lively = [
        link
        for link in scene.links
        if link.sure and link.answered and link.state and not link.is_silent(quiet_seconds)
    ]
    if found.sign in _TIMERS and len({link.peer for link in lively}) == 1:
        silent = text.duration(min(link.silent or 0 for link in lively))
        return found.extended("polling", peer=lively[0].peer, silent=silent)
    return found


def _circles(clues: list[Clue], parents: set[int]) -> Iterator[Clue]:
    """A child that waits for input which only processes that wait for it in turn could give."""
    awaited = {clue.process.pid: clue.awaited for clue in clues if clue.awaited}

    def reach(pid: int) -> set[int]:
        found, pending = set[int](), [pid]
        while pending:
            new = set(awaited.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return found

    readers = [c for c in clues if c.sign == "inner" and parents.intersection(c.awaited)]
    for clue in readers[:_MOST_READERS]:
        others = reach(clue.process.pid)
        if all(clue.process.pid in reach(other) for other in others):
            yield clue._replace(sign="circle")


def name_of(process: Process) -> str:
    return text.inert(process.name.decode(errors="replace"), 20)


def _subject(process: Process, scene: Scene) -> str:
    parent = [p for p in scene.processes if p.pid == process.parent and process.name in _TOOLS]
    return name_of((parent or [process])[0])


def _of_process(
    process: Process, scene: Scene, waits: dict[int, Wait], actors: set[int]
) -> Iterator[Clue]:
    """`actors` are the job's processes that do more than wait for a child."""
    threads = [t for t in scene.threads[process.pid] if not _JVM_HOUSEKEEPING.match(t.name)]
    clues = {t.pid: _of_thread(process, t, waits.get(t.pid), scene) for t in threads}
    signs, main = {clue.sign for clue in clues.values()}, clues.get(process.pid)
    # Joining a thread looks the same as waiting for a lock that processes share. So such a wait
    # counts towards a deadlock only if no other process of the job could release that lock.
    has_others = any(pid != process.pid for pid in actors)
    if signs and signs <= ({"futex"} if has_others else {"futex", "shared"}):
        count = f", as do all its {len(threads)} threads" * (len(threads) > 1)
        words = {"threads": count or ", and has no other thread to wake it"}
        last = max(clues, key=lambda thread: clues[thread].sign == "futex")
        yield Clue("deadlock", process, last, words=words)
    elif main and main.sign not in ("futex", "shared", "timed", "running", "event", "socket"):
        # The main thread waits for something definite. The others are likely to be background
        # threads, which always wait, so they count only if they are stopped or stuck on a file.
        may_yet_write = any(clue.sign != "futex" for clue in clues.values() if clue is not main)
        yield main._replace(awaited=()) if may_yet_write else main
        yield from (clue for clue in clues.values() if _RANK[clue.sign] <= _RANK["fifo"])
    elif main and main.sign not in ("shared", "running"):
        # Another thread may be what it waits for, but not one that merely ticks or serves.
        yield main
        yield from (clue for clue in clues.values() if not clue.is_vague)
    else:
        yield from (clue._replace(awaited=()) for clue in clues.values())
        if not clues:
            yield Clue("sleeping", process)


def _of_thread(process: Process, thread: Process, wait: Wait | None, scene: Scene) -> Clue:
    clue = Clue(_BY_STATE.get(thread.state, "sleeping"), process, thread.pid)
    if clue.sign in ("stopped", "traced"):
        return clue
    call, files = (wait["call"], wait.get("files", [])) if wait else ("", [])
    holder, listed = scene.lock_holders.get(process.pid), process.pid in scene.lock_holders
    if (listed and not call) or (call == "lock" and (listed or clue.sign == "sleeping")):
        path = files[0].get("path", "") if files else ""
        words = {"holder": f" that {holder} has" if holder else ""}
        return clue._replace(sign="lock", path=path, words=words, place=path or None)
    if wait and call == "futex":
        sign = "timed" if wait["timed"] else "shared" if wait["shared"] else "futex"
        return clue._replace(sign=sign)
    if call == "child":
        children = [p.pid for p in scene.processes if p.parent == process.pid]
        return clue._replace(sign=call, awaited=children)
    if call in ("sleep", "signal"):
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
            return clue._replace(sign="event" if call in ("loop", "poll") else "socket")
        link = links[0]._replace(sure=True)  # Its thread has it open.
        found = _of_link(clue, link, hedged=call == "loop" and not link.asked)
        return (
            found._replace(sign="answered") if found.sign == "unasked" and link.answered else found
        )
    if kind == "unix":
        return _of_unix_socket(clue, call, file, scene)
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
        sign = "unasked" if sign == "unanswered" else "maybe"
    words = {"peer": link.peer, "silent": text.duration(link.silent or 0)}
    place = None if sign == "listening" else link.peer
    return clue._replace(sign=sign, words=words, place=place, link=link)


def _of_unix_socket(clue: Clue, call: str, file: Wait, scene: Scene) -> Clue:
    ends = [process for process in scene.processes if process.pid in file["other_end"]]
    if ends and clue.process not in ends:
        return _inner(clue, call, file, ends, "socket")
    if ends or not file["path"]:
        return clue._replace(sign="event" if call in ("loop", "poll") else "socket")
    sign = "maybe unix" if call == "loop" else "unix"
    words = {"for_what": "to send to" if file["writing"] else "for data from"}
    return clue._replace(sign=sign, words=words, path=file["path"], place=file["path"])


def _inner(clue: Clue, call: str, file: Wait, ends: list[Process], channel: str) -> Clue:
    parent = [process for process in ends if process.pid == clue.process.parent]
    words = {"other": name_of((parent or ends)[0]), "channel": channel}
    awaited = [] if call == "loop" or file["writing"] else [process.pid for process in ends]
    return clue._replace(sign="inner", words=words, awaited=awaited)


def _of_pipe(clue: Clue, call: str, file: Wait, scene: Scene) -> Clue:
    """Reading a pipe is normal while its writer is still part of the job's family of processes.

    It explains a hang if the writer is the reader itself, or a process whose parent has ended.
    """
    pids = {p.pid for p in scene.processes}
    first = min(scene.processes, key=lambda p: (p.started, p.pid))  # Many can start in one tick.
    ends = [process for process in scene.processes if process.pid in file["other_end"]]
    that = f" that {name_of(ends[0]) if ends else 'another process'}"
    if file["writing"]:
        return _of_full_pipe(clue, ends)
    if ends == [clue.process] and call == "read" and clue.process.threads == 1:
        return clue._replace(sign="open pipe", words={"that": " that only it itself"})
    if clue.process in ends:  # As an event loop has one, to wake itself.
        return clue._replace(sign="event")
    if any(process.parent in pids or process is first for process in ends):
        return _inner(clue, call, file, ends, "pipe")
    return clue._replace(sign="open pipe", words={"that": that})


def _of_full_pipe(clue: Clue, ends: list[Process]) -> Clue:
    """Both ends often have the same name, so the sentence says how they are related."""
    writer, readers = clue.process, [process for process in ends if process != clue.process]
    if ends and not readers:
        return clue._replace(sign="own pipe")
    reader, advice = name_of(readers[0]) if readers else "another process", ""
    if parent := [process for process in readers if process.pid == writer.parent]:
        reader, advice = f"its parent {name_of(parent[0])}", _READ_FIRST
    elif children := [process for process in readers if process.parent == writer.pid]:
        reader = f"its child {name_of(children[0])}"
    return clue._replace(sign="full pipe", words={"that": f" that {reader}"}, own_advice=advice)


def _of_connections(process: Process, scene: Scene, quiet_seconds: float) -> Clue | None:
    """A guess from the sockets that are surely the job's: the connection that fell silent last."""
    waiting = [link for link in scene.links if link.sure and link.state not in ("", "listening")]
    silent = [link for link in waiting if link.is_silent(quiet_seconds)]
    if not silent:
        return None
    link = min(silent, key=lambda link: link.silent or 0)
    # A connection that was silent long before the job went quiet may just be kept open.
    timely = link.silent is not None and link.silent <= 2 * quiet_seconds
    clue = _of_link(Clue("", process), link, hedged=not (link.asked and timely))
    if len({program.name for program in _programs(scene)}) > 1:
        clue.words["who"] = "the job"
    return clue
