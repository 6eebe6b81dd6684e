#!/usr/bin/env bash
# conda-install.sh PREFIX PACKAGE...
# Installs conda-forge's packages under PREFIX, unless that has been done. It is no error if they
# cannot be had: their tests skip, and the reason is kept in PREFIX.log.
set -euo pipefail

mkdir -p "$(dirname "$1")"
prefix=$(realpath "$1")
shift

[[ -e $prefix/installed ]] && exit
rm -rf "$prefix"
if ! command -v micromamba >/dev/null; then
    echo "micromamba is not installed" >"$prefix.log"
elif timeout 300 micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@" \
    >"$prefix.log" 2>&1; then
    touch "$prefix/installed"
    exit
fi
echo "$* will not be tested: $(tail -n 1 "$prefix.log")" >&2
