import json

import pytest

from htcondor_lowcpu.cli.main import main

from .records import write


@pytest.fixture
def command(capsys):
    def run(*arguments):
        try:
            status = main(["report", *map(str, arguments)])
        except SystemExit as usage:
            status = usage.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def report(command, tmp_path):
    def of(*records, options=()):
        status, output, _ = command("--json", *options, write(tmp_path / "history", *records))
        assert status == 0
        return json.loads(output)

    return of
