"""The man page keeps in step with the command."""

import re

import pytest

from htcondor_lowcpu.cli.main import SUBCOMMANDS, main

from .tools import CHECKOUT

PAGE = (CHECKOUT / "packaging/condor_lowcpu.1").read_text().replace("\\-", "-")
SECTIONS = dict(re.findall(r"(?ms)^\.S[HS] (\w+)(.*?)(?=^\.S[HS] |\Z)", PAGE))


def long_options(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


def test_it_has_a_section_for_each_subcommand():
    assert re.findall(r"(?m)^\.SS (\w+)", PAGE) == list(SUBCOMMANDS)


@pytest.mark.parametrize(("words", "usage"), [([], "[-h]"), (["help", "check"], "check")])
def test_help_needs_no_dashes(words, usage, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(words)
    assert capsys.readouterr().out.startswith(f"usage: condor_lowcpu {usage}")


@pytest.mark.parametrize("subcommand", ["OPTIONS", *SUBCOMMANDS])
def test_each_section_names_exactly_the_options_that_exist(subcommand, capsys):
    with pytest.raises(SystemExit):
        main([subcommand, "--help"] if subcommand in SUBCOMMANDS else ["--help"])
    common = long_options(SECTIONS["OPTIONS"])
    offered = long_options(capsys.readouterr().out)
    assert offered | common == long_options(SECTIONS[subcommand]) | common
