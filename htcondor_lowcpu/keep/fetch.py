"""One attempt to copy a job's output, within the limits on its size."""

from __future__ import annotations

from ..condor.config import ToolError
from .sources import MOST_FILES, OVER_THE_LIMITS, Source, described
from .store import STDERR, STDOUT, Copy, KeptFile, Store
from .tail import NotThere, tail

FILE_BYTES, RUN_BYTES = 10_000_000, 50_000_000


def fetch(tool: str, store: Store, copy: Copy, sources: list[Source], budget: int) -> Copy:
    """The copy with what could be fetched now. What could not stays as it was fetched before."""
    fresh, problems, over = {}, [], []
    earlier_sizes = {file.path: file.size for file in copy.files}
    for source in sources:
        most = min(FILE_BYTES, budget)
        if source.path == STDOUT and len(sources) > 1:
            most = min(most, budget // 2)  # The error file must get its share.
        if most <= 0:
            over.append(source.name)
            continue
        target = store.directory(copy) / source.path
        budget -= earlier_sizes.get(source.path, 0)  # If this attempt fails, that file stays.
        try:
            tail(tool, copy.job, source.selection, most, target)
            size = target.stat().st_size
        except NotThere as problem:
            if source.path in (STDOUT, STDERR):  # A job may delete or rename its other files.
                # A fetch that meets the hold gets this answer, whatever stopped the earlier ones.
                has_cause = copy.problem and not copy.files
                problems.append(copy.problem if has_cause else f"{source.name}: {problem}")
            continue
        except ToolError as problem:
            problems.append(f"{source.name}: {problem}")
            continue
        except OSError as problem:  # The node or the disk would fail for the next file too.
            problems.append(problem.strerror or str(problem))
            break
        budget -= size - earlier_sizes.get(source.path, 0)
        fresh[source.path] = KeptFile(source.name, source.path, size, cut=size >= most)

    files = list(fresh.values())
    for earlier in (file for file in copy.files if file.path not in fresh):
        if len(files) < MOST_FILES and sum(file.size for file in [*files, earlier]) <= RUN_BYTES:
            files.append(earlier)
        else:
            (store.directory(copy) / earlier.path).unlink(missing_ok=True)
            over.append(earlier.name)
    lost = [name for name in dict.fromkeys(over) if name not in {file.name for file in files}]
    not_kept = (*copy.not_kept, described(lost, OVER_THE_LIMITS)) if lost else copy.not_kept
    said = "; ".join([*dict.fromkeys(problems)][:3])
    return copy._replace(files=tuple(files), problem=said, not_kept=not_kept)
