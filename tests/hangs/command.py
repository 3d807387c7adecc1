"""The `try` command of this checkout."""

import sys
from pathlib import Path

HERE = Path(__file__).parent
TRY = [sys.executable, HERE.parents[1] / "bin/condor_lowcpu", "try", "--json", "--kill"]
