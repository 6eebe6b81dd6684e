Name:           smolder
Version:        0.1.0
Release:        1%{?dist}
Summary:        Continuous profiler for every process of a host
License:        MIT
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  binutils-devel bpftool clang gcc llvm make protobuf-c-compiler
BuildRequires:  systemd-rpm-macros zydis-devel
BuildRequires:  pkgconfig(glib-2.0) pkgconfig(jansson) pkgconfig(libbpf) pkgconfig(libcurl)
BuildRequires:  pkgconfig(libdw) pkgconfig(libelf) pkgconfig(liblzma) pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libprotobuf-c) pkgconfig(libseccomp)
BuildRequires:  pkgconfig(libdeflate) pkgconfig(libzstd) pkgconfig(ncursesw) pkgconfig(zlib)
%{?sysusers_requires_compat}

%description
smolder samples the stacks of all processes with BPF, and needs no frame
pointers and no change to the programs. It names the functions on the host,
keeps a history there, and can push one profile for each service to a
Pyroscope server.

%prep
%autosetup

%build
%make_build

%install
make install-files DESTDIR=%{buildroot} PREFIX=%{_prefix}

%pre
%{?sysusers_create_inline:%sysusers_create_inline u smolder - "smolder profiler" /var/lib/smolder}

%post
%systemd_post smolder.service

%preun
%systemd_preun smolder.service

%postun
%systemd_postun_with_restart smolder.service

%files
%license LICENSE
%doc README.md CHANGELOG.md docs/*.md
%{_bindir}/smolder
%{_prefix}/lib/systemd/system/smolder.service
%{_prefix}/lib/sysusers.d/smolder.conf
%{_mandir}/man1/smolder.1*
%{_mandir}/man5/smolder.conf.5*
%{_datadir}/bash-completion/completions/smolder
%dir %{_sysconfdir}/smolder
%dir %{_sysconfdir}/smolder/conf.d
%config(noreplace) %{_sysconfdir}/smolder/smolder.conf

%changelog
* Fri Dec 25 2026 The smolder authors <smolder@example.org> - 0.1.0-1
- First release.
