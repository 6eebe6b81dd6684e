#!/usr/bin/env bash
# unpack-packages.sh RELEASE ARCH DIR PACKAGE...
# Unpacks Debian packages of any release and architecture into DIR, with what they depend on, from
# this machine's mirrors. Installs nothing and runs none of their scripts.
set -euo pipefail

release=$1 arch=$2 root=$3
shift 3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/debs/partial"
"$(dirname "$0")/debian-sources.sh" "$release" >"$work/sources.list"

apt=(apt-get -qq -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o Debug::NoLocking=1
    -o "Dir::State=$work" -o Dir::State::status=/dev/null -o "Dir::Cache=$work"
    -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::Cache::archives=$work/debs" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" install -y --download-only --no-install-recommends "$@"

rm -rf "$root"
mkdir -p "$root"
for package in "$work"/debs/*.deb; do
    dpkg-deb --extract "$package" "$root"
done

# A linker follows an absolute link out of the folder.
find "$root" -type l -lname '/*' -name '*.so*' | while read -r link; do
    ln -sfr "$root$(readlink "$link")" "$link"
done
