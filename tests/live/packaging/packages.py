"""Making the next release, and installing packages on a machine."""

from htcondor_lowcpu import __version__

from ...packaging.tools import build, copy_sources
from ...pool.pool import HOME

NEXT_VERSION = f"{__version__}.1"
SITE_FILE = "/etc/condor/config.d/50-lowcpu.conf"
# The dependencies are installed already, so apt need not read Debian's long list of packages.
APT = "apt-get -y -o Dir::Etc::sourcelist=/dev/null -o Dpkg::Options::=--force-confold"
# Debian's HTCondor is not in RPM's database.
INSTALL = {"rpm": "rpm -U --nodeps", "deb": f"{APT} install"}
REMOVE = {"rpm": "rpm -e htcondor-lowcpu", "deb": f"{APT} remove htcondor-lowcpu"}


def install(machine, package):
    machine.copy(package, f"/tmp/{package.name}")
    machine.run(f"{INSTALL[package.suffix[1:]]} /tmp/{package.name}")


def append(path, text):
    path.write_text(path.read_text() + text)


def next_release(form, directory):
    sources = copy_sources(directory / "sources")
    module = sources / "htcondor_lowcpu/__init__.py"
    module.write_text(module.read_text().replace(__version__, NEXT_VERSION))
    for name in ("cron/defaults.conf", "packaging/include.conf", "packaging/site.conf"):
        append(sources / name, "# The next release.\n")
    return build(form, directory / "next", sources)


def monitors(pool):
    return pool.instances(f"{HOME}/cron/monitor")
