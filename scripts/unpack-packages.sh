#!/usr/bin/env bash
# unpack-packages.sh ARCH DIR PACKAGE...
# Unpacks Debian packages of any architecture into DIR, with what they depend on, from this
# machine's package sources. Installs nothing and runs none of their scripts.
set -euo pipefail

arch=$1 root=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/debs/partial"

apt=(apt-get -qq -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o Debug::NoLocking=1
    -o "Dir::State=$work" -o Dir::State::status=/dev/null -o "Dir::Cache=$work"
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
