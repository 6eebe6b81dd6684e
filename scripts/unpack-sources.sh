#!/usr/bin/env bash
# unpack-sources.sh RELEASE DIR SOURCE...
# Unpacks each of Debian's source packages into DIR/SOURCE, with Debian's patches applied.
set -euo pipefail

release=$1 folder=$(realpath -m "$2")
shift 2
# shellcheck source=scripts/private-apt.sh
. "$(dirname "$0")/private-apt.sh" deb-src "$release" amd64

cd "$work/debs"
"${apt[@]}" source --download-only --only-source "$@"
rm -rf "$folder"
mkdir -p "$folder"
for source in "$@"; do
    # apt has checked the files against the signed index.
    dpkg-source -q --no-check --no-copy --extract "$source"_*.dsc "$folder/$source"
done
