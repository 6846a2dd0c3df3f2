# For Fedora and RHEL 8 or later. There is no ExclusiveArch: it builds wherever libpfm does.
%bcond_without check
# The event tables are made from perf's files in Linux's source.
%bcond_without tables
%global linux_version 6.12

%global pcp_var_dir %{_localstatedir}/lib/pcp
%global pmda_dir %{pcp_var_dir}/pmdas/tally

Name:           pmtally
Version:        1.1.0
Release:        1%{?dist}
Summary:        Hardware performance counter agent for Performance Co-Pilot
License:        GPL-2.0-or-later%{?with_tables: AND GPL-2.0-only}
Source0:        %{name}-%{version}.tar.gz
%if %{with tables}
Source1:        https://cdn.kernel.org/pub/linux/kernel/v6.x/linux-%{linux_version}.tar.xz
%endif

BuildRequires:  clang
BuildRequires:  gcc
BuildRequires:  meson >= 0.58
BuildRequires:  libpfm-devel
BuildRequires:  pcp-libs-devel >= 5.2
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libbpf)
BuildRequires:  pkgconfig(libcap)
BuildRequires:  pkgconfig(ncursesw)
BuildRequires:  pkgconfig(smartcols)
BuildRequires:  scdoc
BuildRequires:  systemd-rpm-macros
%if %{with check}
BuildRequires:  papi
BuildRequires:  pkgconfig(cmocka)
%endif
# The agent opens libbpf at run time, so rpm does not find this by itself.
Requires:       libbpf
Requires:       pcp >= 5.2
Requires:       procps-ng
Requires:       util-linux
Requires(post): pcp
Requires(preun): pcp
Recommends:     papi

%description
pmtally serves the processor's performance counters to PCP: always-on counters
for each CPU, PAPI presets on demand, and counts for each process and job. A
value is right or absent, with the reason.

Installing this package makes pmcd use it in place of pmdaperfevent, with the
same config and metric names. Removing it brings pmdaperfevent back.

%prep
%autosetup
%if %{with tables}
tar -xf %{SOURCE1} --strip-components=3 --wildcards '*/tools/perf/pmu-events'
%endif

%build
%meson %{?with_tables:-Devent_tables=pmu-events} -Dbpf=enabled -Dman=enabled -Dtests=%{?with_check:enabled}%{!?with_check:disabled}
%meson_build

%install
%meson_install
mkdir -p %{buildroot}%{_sysconfdir}/pmtally %{buildroot}%{pcp_var_dir}/pmtally

%if %{with check}
%check
%meson_test
%endif

# Install enables and starts the unit, once pmdaperfevent has let go of the counters.
%post
if [ "$1" -eq 1 ]; then
    %{pmda_dir}/package-hook installed || :
else
    %{pmda_dir}/package-hook upgraded || :
fi

%preun
if [ "$1" -eq 0 ]; then
    %{pmda_dir}/Remove -Q || :
fi

# Erasing PCP's agent runs its Remove, which drops whichever agent has its domain.
%triggerpostun -- pcp-pmda-perfevent
if [ "$2" -eq 0 ] && [ -x %{pmda_dir}/package-hook ] && grep -qs '^[[:space:]]*tally[[:space:]]' %{pcp_var_dir}/pmns/root; then
    %{pmda_dir}/package-hook installed || :
fi

%files
%license COPYING
%doc README.md docs/*.md
%{_bindir}/pmtally
%{_bindir}/pmtally-rewrite
%{_libexecdir}/pmtally/
%{_datadir}/pmtally/
%{_datadir}/bash-completion/completions/pmtally
%{_mandir}/man1/pmdatally.1*
%{_mandir}/man1/pmtally*.1*
%{_mandir}/man5/pmtally*.5*
%{_unitdir}/pmdatally.service
%dir %{_sysconfdir}/pmtally
%config(noreplace) %{_sysconfdir}/pcp/pmrep/*.conf
%{pmda_dir}/
%dir %{pcp_var_dir}/pmtally
%{pcp_var_dir}/config/derived/*.conf
%{pcp_var_dir}/config/pmieconf/tally/
%{pcp_var_dir}/config/pmlogconf/tally/

%changelog
* Tue Dec 29 2026 Pmtally maintainers <maintainers@users.noreply.pmtally.example> - 1.1.0-1
- Job accounting with BPF, job reports, event tables, and a takeover that keeps identifiers

* Fri Dec 25 2026 Pmtally maintainers <maintainers@users.noreply.pmtally.example> - 1.0.0-1
- First release
