import json
from dataclasses import dataclass

import pytest

from htcondor_lowcpu.cli.main import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def jobs(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def job(self):
        (job,) = self.jobs
        return job

    @property
    def answers(self):
        return [(job["job"], job["cpu_seconds"], job["findings"]) for job in self.jobs]


@pytest.fixture
def audit(tmp_path, capsys, monkeypatch):
    """Run the command on files with the given contents, named input0, input1 and so on."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CONDOR_CONFIG", "ONLY_ENV")

    def run(*contents, options=("--json",)):
        names = [f"input{number}" for number in range(len(contents))]
        for name, content in zip(names, contents):
            data = content if isinstance(content, bytes) else str(content).encode()
            (tmp_path / name).write_bytes(data)
        return Result(main(["audit", *names, *options]), *capsys.readouterr())

    return run
