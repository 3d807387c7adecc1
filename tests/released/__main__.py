"""Write the pins. Run it in a checkout of the release, with this directory copied in."""

import json
import subprocess
import sys
from pathlib import Path

from htcondor_lowcpu.history.writer import HistoryWriter

from . import outputs, surface


def write(name, content):
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    Path(__file__).with_name(name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


ads, records = outputs.live()
history = HistoryWriter()
for record in records:
    history.add(record)
outputs.HISTORY.unlink(missing_ok=True)
history.write_to(str(outputs.HISTORY))
history.flush()
trial = subprocess.check_output([sys.executable, "bin/condor_lowcpu", "try", "--json", "true"])

write("surface.json", {**surface.configuration(), **surface.flags(), "trial": [*json.loads(trial)]})
write("outputs.json", {"ads": ads, **outputs.seen_from_afar(ads), **outputs.of_files()})
