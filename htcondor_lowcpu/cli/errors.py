"""Exit statuses, and the one exception that subcommands raise for their users."""

from __future__ import annotations

OK, FOUND, UNABLE = 0, 1, 2  # Nothing wrong; the answer is bad news; no answer could be had.


class CommandError(Exception):
    """Its text names the cause and the fix. It is printed without a traceback."""

    def __init__(self, message: str, status: int = UNABLE, fix: str = "") -> None:
        """Give `fix` separately if a caller may want to show `message` without it."""
        super().__init__(f"{message}. {fix}" if fix else message)
        self.message, self.status = message, status
