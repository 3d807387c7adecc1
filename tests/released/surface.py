"""What programs, config and submit files can rely on, read from whichever copy is imported."""

import argparse
import re

from htcondor_lowcpu.cli.main import SUBCOMMANDS, module_of
from htcondor_lowcpu.condor import settings, wiring
from htcondor_lowcpu.condor.attributes import ATTRIBUTES
from htcondor_lowcpu.publish import slot_ad


def flags():
    found = {}
    for name in SUBCOMMANDS:
        parser = argparse.ArgumentParser()
        module_of(name).add_arguments(parser)
        found[name] = sorted(parser._option_string_actions)
    return found


def configuration():
    text = wiring.wiring(lambda executable: executable.path)
    return {
        "knobs": sorted([*settings.KNOBS, "LOWCPU_CHAIN_PREPARE_JOB", "LOWCPU_STANDARD_EXEMPT"]),
        "defaults": sorted(re.findall(r"(?m)^(\w+ = \$\(LOWCPU_\w+:.*\))$", text)),
        "attributes": sorted(
            {
                *(each.name for each in ATTRIBUTES),
                *re.findall(r"(?m)^LowCPU\w+", slot_ad.heartbeat(0, 1) + text),
            }
        ),
        "executables": sorted(" ".join(executable) for executable in wiring.EXECUTABLES),
    }
