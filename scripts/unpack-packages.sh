#!/usr/bin/env bash
# unpack-packages.sh RELEASE ARCH DIR PACKAGE...
# Unpacks Debian packages of any release and architecture into DIR, with what they depend on, from
# this machine's mirrors. Installs nothing and runs none of their scripts. DIR/.packages/NAME has a
# line "NAME SOURCE VERSION", and then the package's files.
set -euo pipefail

release=$1 arch=$2 root=$3
shift 3
# shellcheck source=scripts/private-apt.sh
. "$(dirname "$0")/private-apt.sh" deb "$release" "$arch"
"${apt[@]}" install -y --download-only --no-install-recommends "$@"

rm -rf "$root"
mkdir -p "$root/.packages"
for package in "$work"/debs/*.deb; do
    # shellcheck disable=SC2016 # These are dpkg's variables.
    origin=$(dpkg-deb --show --showformat '${Package} ${source:Package} ${source:Version}' "$package")
    { echo "$origin" && dpkg-deb --vextract "$package" "$root"; } >"$root/.packages/${origin%% *}"
done

# A linker follows an absolute link out of the folder.
find "$root" -type l -lname '/*' -name '*.so*' | while read -r link; do
    ln -sfr "$root$(readlink "$link")" "$link"
done
