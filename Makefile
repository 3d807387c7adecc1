PYTHON ?= python3
VENV ?= .venv
VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' htcondor_lowcpu/__init__.py)
NAME := htcondor-lowcpu-$(VERSION)
DIST ?= dist
SOURCES := CHANGELOG.md LICENSE README.md pyproject.toml setup.cfg bin cron docs examples hooks htcondor_lowcpu packaging
# Starts a recipe: leaves the sources in $$work/$(NAME).tar.gz, and removes $$work afterwards.
TARBALL = set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	tar -czf $$work/$(NAME).tar.gz --owner=0 --group=0 --exclude=__pycache__ --transform 's,^,$(NAME)/,S' $(SOURCES)

.PHONY: try bench demo picture test test-all test-quick test-oldest test-vm mutants lint rpm deb wheel pool clean

$(VENV)/installed: setup.cfg
	@echo "Setting up $(VENV) ..."
	@$(PYTHON) -m venv $(VENV)
	@$(VENV)/bin/pip install --quiet --editable .
	@touch $@

$(VENV)/ready: $(VENV)/installed
	@echo "Adding the test tools to $(VENV) ..."
	@$(VENV)/bin/pip install --quiet --editable '.[dev]'
	@touch $@

# Installs what the pool needs and builds its roots, or says why it cannot.
POOL_TOOLS = debootstrap debian-archive-keyring rpm
pool:
	@sh tests/pool/prepare.sh $(POOL_TOOLS)
	@$(PYTHON) -m tests.pool.roots

# Needs neither root nor HTCondor. COMMAND may be a command of your own.
COMMAND ?= sh -c 'echo Working; timeout --foreground 5 yes > /dev/null; echo Waiting for a server; \
	sleep 10; echo Working again; timeout --foreground 4 yes > /dev/null; echo Done'
TIMEOUT ?= 5
try: $(VENV)/installed
	@test -e $(VENV)/bin/py-spy || $(VENV)/bin/pip install --quiet py-spy || :
	@$(VENV)/bin/python bin/condor_lowcpu try --timeout $(TIMEOUT) -- $(COMMAND)

demo:
	@sh tests/pool/prepare.sh $(POOL_TOOLS)
	@exec $(PYTHON) -m tests.demo

# The manual's picture of the report, from made-up records. Needs Chromium.
picture: $(VENV)/ready
	$(VENV)/bin/python -m tests.picture

# A worker runs one pool at a time, and mostly waits for it.
WORKERS ?= 9
PYTEST = $(VENV)/bin/pytest -n $(WORKERS) --dist loadgroup
test: $(VENV)/ready
	@sh tests/pool/prepare.sh gcc g++ elfutils libc6-dev default-jdk-headless mpich libmpich-dev iproute2
	@$(MAKE) --silent pool || test -z "$$CI"
	@echo "With the live tests this takes about ten minutes; make test-quick takes one."
	@$(PYTEST) -m 'not extra'

# Adds the repeats on HTCondor 23, the tests of the packages, the largest nodes and the oldest Python.
test-all: test test-oldest
	@sh tests/pool/prepare.sh git rpmlint lintian
	@$(PYTEST) -m extra

test-quick: $(VENV)/ready
	$(VENV)/bin/pytest -q -n 2 tests/unit

# The unit tests on the oldest Python and the oldest bindings that are supported.
test-oldest:
	@test -e $(VENV)-3.9/ready || { python=$$(sh tests/old-python.sh $(CURDIR)/$(VENV)-conda) && \
	$$python -m venv $(VENV)-3.9 && $(VENV)-3.9/bin/pip install --quiet 'htcondor==23.0.*' psutil pytest && \
	touch $(VENV)-3.9/ready; }
	$(VENV)-3.9/bin/python -m pytest -q tests/unit

# Boots emulated nodes, one at a time. ONLY may be part of a test's name, such as 23-v1.
test-vm: $(VENV)/ready
	@sh tests/pool/prepare.sh $(POOL_TOOLS)
	$(VENV)/bin/pytest -v tests/vm -k "$(ONLY)"

# ONLY may be part of a file's name or of a condition.
mutants: $(VENV)/ready
	$(VENV)/bin/python -m tests.mutants $(ONLY)

# PARTS may name some of: sampling counter startd arrival stacks memory hooks verdicts keeper sweep commands lives report audit
bench: $(VENV)/ready pool
	$(VENV)/bin/python -m tests.bench $(PARTS)

lint: $(VENV)/ready
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

rpm:
	@command -v rpmbuild >/dev/null || { echo "make rpm needs rpmbuild: install rpm-build (EL) or rpm (Debian)"; exit 1; }
	@mkdir -p $(DIST); rm -f $(DIST)/htcondor-lowcpu-*.rpm
	@$(TARBALL); \
	sed 's/@VERSION@/$(VERSION)/' packaging/htcondor-lowcpu.spec > $$work/htcondor-lowcpu.spec; \
	rpmbuild -ba --nodeps --define "_topdir $$work" --define "_dbpath $$work/db" --define "_sourcedir $$work" \
		$$work/htcondor-lowcpu.spec > $$work/log 2>&1 || { cat $$work/log >&2; exit 1; }; \
	mv $$work/RPMS/noarch/*.rpm $$work/SRPMS/*.rpm $(DIST); ls $(DIST)/*.rpm

deb:
	@command -v dpkg-deb >/dev/null || { echo "make deb needs dpkg-deb: install dpkg"; exit 1; }
	@mkdir -p $(DIST); rm -f $(DIST)/htcondor-lowcpu_*.deb
	@sh packaging/debian/build.sh $(VERSION) $(DIST) && ls $(DIST)/*.deb

wheel:
	@mkdir -p $(DIST); rm -f $(DIST)/htcondor_lowcpu-*.whl
	@$(TARBALL); $(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir $(DIST) $$work/$(NAME).tar.gz; ls $(DIST)/*.whl

clean:
	rm -rf $(VENV) $(VENV)-* dist build *.egg-info
