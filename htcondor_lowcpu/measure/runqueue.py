"""Time spent waiting for a CPU, from each thread's schedstat, where there is no cpu.pressure."""

from __future__ import annotations

from .procfs import GONE, Process, Procfs


class RunQueue:
    def __init__(self, proc: Procfs) -> None:
        self._proc = proc
        self._last: dict[int, list[bytes]] = {}
        self.runnable = False  # Whether a thread wanted a CPU at the last look.

    def waited(self, processes: list[Process], seconds: float) -> float:
        """Seconds of waiting in the `seconds` since the last call."""
        total, current, self.runnable = 0.0, {}, False
        for process in processes:
            for thread in self._proc.threads(process):
                try:
                    figures = self._proc.file(process.pid, f"task/{thread}/schedstat").split()
                except GONE:  # The thread has ended, or this kernel keeps no such figures.
                    figures = [b"0", b"0"]
                current[thread], last = figures, self._last.get(thread)
                total += max(0, int(figures[1]) - (int(last[1]) if last else 0)) / 1e9
                if self._wants_a_cpu(process, thread):
                    self.runnable = True
                    # The kernel books a wait only when it ends. This one has not ended yet.
                    total += seconds if figures == last else 0
        self._last = current
        return min(total, seconds)

    def _wants_a_cpu(self, process: Process, thread: int) -> bool:
        task = process if thread == process.pid else self._proc.process(thread)
        return task is not None and task.state == b"R"
