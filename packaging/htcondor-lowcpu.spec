# The library serves whichever Python the node has, so it is compiled there, not here.
%global __brp_python_bytecompile %{nil}

Name:           htcondor-lowcpu
Version:        @VERSION@
Release:        1%{?dist}
Summary:        Hold HTCondor jobs that have stopped using the CPU
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz
BuildArch:      noarch
BuildRequires:  python3 >= 3.9
# This brings HTCondor's Python bindings.
Requires:       condor >= 23.0
Requires:       python3 >= 3.9
Requires:       python3-psutil
# For setpriv, with which the helper gives up root.
Requires:       util-linux
Recommends:     elfutils
Requires(posttrans): python3 grep
Requires(preun): coreutils findutils grep sed
Requires(postun): coreutils

%description
Publishes the recent CPU use of each HTCondor slot, and holds jobs that stay
under a limit for too long.

%prep
%autosetup

%build
# There is nothing to compile.

%install
python3 -B packaging/stage.py %{buildroot}

%check
sh packaging/check.sh %{buildroot}

# On an upgrade the old package cleans up after the new one is in, so compiling must wait.
%posttrans -f packaging/postinst

%preun -f packaging/prerm

%postun -f packaging/postrm

%files
%license LICENSE
%doc %{_docdir}/%{name}
%{_mandir}/man1/condor_lowcpu.1*
%{_bindir}/condor_lowcpu
%{_prefix}/libexec/%{name}
%{_datadir}/%{name}
%{_datadir}/condor/config.d/50-lowcpu-defaults.conf
%config(noreplace) %{_sysconfdir}/condor/config.d/50-lowcpu.conf
%{_sysconfdir}/condor/config.d/zz-lowcpu.conf

%changelog
* Fri Dec 25 2026 htcondor-lowcpu <maintainers@users.noreply.htcondorlowcpu.example> - @VERSION@-1
- Package this version.
