"""The RPM and the deb as files. tests/live/packaging/ installs them."""

import subprocess

import pytest

from htcondor_lowcpu import __version__

from .tools import CHECKOUT, build, copy_sources, require, run


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return copy_sources(tmp_path_factory.mktemp("packages") / "sources")


@pytest.fixture(scope="module")
def rpm(sources):
    require("rpmbuild")
    return build("rpm", sources / "dist", sources)


@pytest.fixture(scope="module")
def deb(sources):
    require("dpkg-deb")
    return build("deb", sources / "dist", sources)


def query(rpm, *options):
    return run("rpm", "--dbpath", rpm.parent / "db", "-qp", *options, rpm).splitlines()


def rpm_files(rpm):
    """The mode of each file that is not a directory."""
    listed = query(rpm, "--queryformat", "[%{FILEMODES:perms} %{FILENAMES}\n]")
    return {line.split()[1]: line.split()[0] for line in listed if line[0] != "d"}


def test_rpmlint_finds_nothing(rpm):
    require("rpmlint")
    config = CHECKOUT / "packaging/rpmlint.toml"
    assert " 0 errors, 0 warnings" in run("rpmlint", "-c", config, *rpm.parent.glob("*.rpm"))


def test_lintian_finds_nothing(deb):
    require("lintian")
    assert run("lintian", "--fail-on", "error,warning", deb) == ""


def test_the_source_rpm_rebuilds(rpm, tmp_path):
    (source,) = rpm.parent.glob("*.src.rpm")
    places = ("--define", f"_topdir {tmp_path}/again", "--define", f"_dbpath {tmp_path}/db")
    assert "Executing(%check)" in run("rpmbuild", "--rebuild", "--nodeps", *places, source)
    (again,) = tmp_path.glob("again/RPMS/noarch/*.rpm")
    assert rpm_files(again) == rpm_files(rpm)


@pytest.mark.parametrize(("kind", "tool"), [("rpm", "rpmbuild"), ("deb", "dpkg-deb")])
def test_a_broken_command_fails_the_build(kind, tool, tmp_path):
    require(tool)
    sources = copy_sources(tmp_path / "sources")
    (sources / "htcondor_lowcpu/cli/errors.py").unlink()
    done = subprocess.run(["make", "-C", sources, kind], capture_output=True, text=True)
    assert done.returncode != 0
    assert "htcondor_lowcpu.cli.errors" in done.stderr
    assert not list(sources.glob("dist/*"))


def test_both_packages_have_the_same_files_and_version(rpm, deb):
    listed = [line.split() for line in run("dpkg-deb", "--contents", deb).splitlines()]
    assert {words[1] for words in listed} == {"root/root"}
    in_deb = {words[5][1:]: words[0] for words in listed if words[0][0] != "d"}
    in_rpm = rpm_files(rpm)
    differing = {path.rpartition("/")[2] for path, _ in in_deb.items() ^ in_rpm.items()}
    # The last is lintian's overrides.
    only_debian = {"copyright", "changelog.gz", "changelog.Debian.gz", "htcondor-lowcpu"}
    assert differing == {"LICENSE", *only_debian}
    for name in ("docs/install.md", "examples/protected.sub"):
        assert f"/usr/share/doc/htcondor-lowcpu/{name}" in in_rpm
    assert "/usr/share/man/man1/condor_lowcpu.1.gz" in in_rpm
    assert query(rpm, "--queryformat", "%{VERSION}") == [__version__]
    assert run("dpkg-deb", "--field", deb, "Version") == f"{__version__}-1\n"


def test_only_the_site_file_is_the_sites(rpm, deb):
    conffiles = run("dpkg-deb", "--info", deb, "conffiles").split()
    assert query(rpm, "--configfiles") == conffiles == ["/etc/condor/config.d/50-lowcpu.conf"]
