"""`make picture`: the first screen of `report --html`, from made-up records, for the manual."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .bench.report import COMMAND, records

PICTURE = Path(__file__).resolve().parents[1] / "docs/report.png"
RECORDS = 20_000
SECOND_WEEK = ("--since", "2025-03-08", "--until", "2025-03-15")
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def write_history(path):
    """The benchmark's two weeks of runs, as a site that only records would have them."""
    path.write_text("".join(json.dumps(record) + "\n" for record in records(RECORDS)))


def main():
    browser = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not browser:
        sys.exit("make picture needs Chromium: install chromium")
    with tempfile.TemporaryDirectory() as scratch:
        history, page = Path(scratch, "history.jsonl"), Path(scratch, "report.html")
        write_history(history)
        report = [sys.executable, COMMAND, "report", *SECOND_WEEK, "--top", "3", "--html", page]
        subprocess.run([*report, history], check=True)
        # Chromium's sandbox refuses to run as root. The page is our own, and has no script.
        options = ["--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=1000,680"]
        options += ["--disable-background-networking", f"--user-data-dir={scratch}/profile"]
        shot = Path(scratch, "report.png")
        taken = subprocess.run(
            [browser, *options, f"--screenshot={shot}", page.as_uri()],
            capture_output=True,
            text=True,
            check=False,
        )
        if not shot.exists():
            sys.exit(f"{taken.stderr}{browser} made no picture")
        shutil.copyfile(shot, PICTURE)
    print(f"\nWrote {PICTURE}")


if __name__ == "__main__":
    main()
