from htcondor_lowcpu.condor import rules
from htcondor_lowcpu.condor.ads import bindings
from htcondor_lowcpu.condor.settings import Settings


def rule_of(attributes, **site):
    return rules.rule_for(bindings().ClassAd(f"[{attributes}]"), Settings(**site))
