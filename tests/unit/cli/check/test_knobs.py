"""What check says of settings that work against each other."""

import pytest

from htcondor_lowcpu.cli.check import knobs
from htcondor_lowcpu.condor.settings import Settings

from ...condor.jobs import GPU_JOB


@pytest.mark.parametrize(
    ("exempt", "default", "warns"),
    [
        ("RequestGPUs > 0", {"default_gpu_timeout": 7200}, True),
        ("RequestGPUs > 0", {"expressions": {"default_gpu_timeout": "3600 * RequestGPUs"}}, True),
        ("RequestGPUs > 0", {}, False),
        (GPU_JOB, {"default_gpu_timeout": 7200}, False),
        (f"{GPU_JOB} || RequestGPUs > 3", {"default_gpu_timeout": 7200}, False),
        ("RequestGPUs == 1", {"default_gpu_timeout": 7200}, False),
        ('AcctGroup =!= "physics"', {"default_gpu_timeout": 7200}, False),
    ],
)
def test_an_exemption_that_undoes_the_gpu_default_is_named(exempt, default, warns):
    site = Settings(enforce="all", exempt=exempt, **default)
    fixes = [finding.fix for finding in knobs.values(site) if finding.level == "warning"]
    assert ["$(LOWCPU_IS_GPU_JOB)" in fix for fix in fixes] == [True] * warns
