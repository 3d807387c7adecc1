# The library serves whichever Python the node has, so it is compiled there, not here.
%global __brp_python_bytecompile %{nil}
%global home /usr/libexec/%{name}

Name:           htcondor-lowcpu
Version:        @VERSION@
Release:        1
Summary:        Hold HTCondor jobs that have stopped using the CPU
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz
BuildArch:      noarch
Requires:       condor >= 23.0
Requires:       python3 >= 3.9
Requires:       python3-psutil

%description
Publishes the recent CPU use of each HTCondor slot, and holds jobs that stay
under a limit for too long.

%prep
%setup -q

%install
python3 packaging/stage.py %{buildroot}

%post
/usr/bin/python3 -I -m compileall -q %{home}/htcondor_lowcpu || :

%preun
find %{home} -name __pycache__ -prune -exec rm -rf {} + || :

%files
%license LICENSE
%{home}
/usr/bin/condor_lowcpu
/usr/share/condor/config.d/50-lowcpu-defaults.conf
%config(noreplace) /etc/condor/config.d/50-lowcpu.conf
/etc/condor/config.d/zz-lowcpu.conf
