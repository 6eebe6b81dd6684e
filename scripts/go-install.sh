#!/usr/bin/env bash
# go-install.sh PREFIX VERSION GO
# Has the program GO, of 1.21 or later, fetch that version of Go from the module proxy into PREFIX,
# unless that has been done. It is no error if it cannot be had: its tests skip, and the reason is
# kept in PREFIX.log.
set -euo pipefail

mkdir -p "$(dirname "$1")"
prefix=$(realpath "$1") version=$2 go=$3

[[ -e $prefix/installed ]] && exit
modules=$(mktemp -d "$prefix.XXXXXX")
# Go makes what it fetches read-only.
trap 'chmod -R u+w "$modules" && rm -rf "$modules"' EXIT
if root=$(GOMODCACHE=$modules GOTOOLCHAIN=go$version timeout 300 env -u GOROOT "$go" env GOROOT \
    2>"$prefix.log") && [[ $root == "$modules"/* ]]; then
    chmod -R u+w "$root"
    rm -rf "$prefix"
    mv "$root" "$prefix"
    touch "$prefix/installed"
else
    echo "Go $version will not be tested: $(tail -n 1 "$prefix.log")" >&2
fi
