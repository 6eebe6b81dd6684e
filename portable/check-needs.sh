#!/usr/bin/env bash
# check-needs.sh PROGRAM VERSION
# Fails if PROGRAM needs any library but glibc's, or a glibc newer than VERSION.
set -euo pipefail

program=$1 oldest=$2
said=$(LC_ALL=C readelf --wide --dynamic --version-info "$program")
faults=$(
    sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' <<<"$said" |
        grep -Ev '^(lib(c|m|dl|rt|pthread)|ld-linux-[a-z0-9-]+)\.so\.[0-9]$' || true
    sed -n 's/.* Name: \([^ ]*\) .*/\1/p' <<<"$said" | sort -u | while read -r version; do
        printf '%s\n' GLIBC_2 "$version" "GLIBC_$oldest" | sort --version-sort --check=quiet ||
            { echo "$version" && nm --dynamic "$program" | grep -o "[^ ]*@$version\$"; }
    done
)
if [ -n "$faults" ]; then
    echo "$program needs more than glibc $oldest: ${faults//$'\n'/ }" >&2
    exit 1
fi
