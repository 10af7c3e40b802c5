# The same files, user and units as debian/. The source is the tarball of `make dist`.
# The scripts call systemctl themselves, since Debian's rpmbuild lacks systemd's macros.

# Where systemd looks on every architecture, unlike _libdir.
%global unitdir %{_prefix}/lib/systemd/system

Name:           cachemon
Version:        0.1.0
Release:        1%{?dist}
Summary:        Always-on cache-miss profiler
# rpmbuild insists on this tag. The project has not chosen a licence, and this grants none.
License:        LicenseRef-not-chosen
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

# binutils-devel has libiberty.
BuildRequires:  binutils-devel
BuildRequires:  bpftool
BuildRequires:  clang >= 14
BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  python3
BuildRequires:  pkgconfig(capstone)
BuildRequires:  pkgconfig(glib-2.0)
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libbpf)
BuildRequires:  pkgconfig(libcap)
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(libevent)
BuildRequires:  pkgconfig(liblzma)
BuildRequires:  pkgconfig(libseccomp)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  pkgconfig(ncursesw)
BuildRequires:  pkgconfig(sqlite3)
BuildRequires:  pkgconfig(zlib)
Requires(post): systemd
Requires(preun): systemd
Suggests:       curl
Suggests:       elfutils-debuginfod-client
Suggests:       sqlite

%description
The daemon, cachemond, samples cache misses on every CPU and keeps their
history by process and function. The client, cachectl, shows who misses the
cache now or did last week, down to source lines and the fields of a struct.

It uses hardware counters where there are any, and elsewhere estimates the
time spent waiting for memory. It needs Linux 6.1.36 or later, with BTF.

%prep
%setup -q

# There is no check section: the tests need root and a kernel that lets them sample.
%build
%configure --docdir=%{_docdir}/%{name}
%make_build

%install
%make_install
install -D -m 644 generated/cachemon.conf %{buildroot}%{_sysconfdir}/cachemon.conf

%post
systemd-sysusers cachemon.conf
if [ "$1" -eq 1 ]; then
	systemctl --quiet --no-reload enable cachemon.service cachemon.socket || :
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
	if [ "$1" -eq 1 ]; then
		systemctl start cachemon.socket cachemon.service || :
	else
		systemctl try-restart cachemon.service || :
	fi
fi

%preun
if [ "$1" -eq 0 ]; then
	units='cachemon-ship.timer cachemon.socket cachemon.service'
	[ ! -d /run/systemd/system ] || systemctl stop $units || :
	systemctl --quiet --no-reload disable $units || :
fi

# The history stays, and so do the user and the group, whose numbers must not pass to someone else.
%postun
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

%files
%config(noreplace) %{_sysconfdir}/cachemon.conf
%{_bindir}/cachectl
%{_bindir}/cachemon-ship
%{_sbindir}/cachemond
%{unitdir}/cachemon*
%{_prefix}/lib/sysusers.d/cachemon.conf
%{_datadir}/%{name}/
%{_datadir}/bash-completion/completions/cache*
%{_datadir}/zsh/site-functions/_cachemon
%{_docdir}/%{name}/
%{_mandir}/man*/cache*
