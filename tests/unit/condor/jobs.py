import re

from htcondor_lowcpu.condor import rules, wiring
from htcondor_lowcpu.condor.ads import bindings
from htcondor_lowcpu.condor.settings import Settings

GPU_JOB = re.search(r"(?m)^LOWCPU_IS_GPU_JOB = (.*)", wiring.wiring(str))[1]


def rule_of(attributes, kind="cpu", **site):
    return rules.rules_for(bindings().ClassAd(f"[{attributes}]"), Settings(**site)).get(kind)
