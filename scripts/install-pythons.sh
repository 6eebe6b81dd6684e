#!/usr/bin/env bash
# install-pythons.sh DIR
# Installs conda-forge's build of each CPython that the tests run, as DIR/VERSION/bin/python.
# One that cannot be had is no error: its tests skip, and give the reason kept in DIR/VERSION.log.
set -euo pipefail

mkdir -p "$1"
root=$(realpath "$1")

install_python() {
    local name=$1 prefix=$root/$1
    shift
    [[ -e $prefix/installed ]] && return
    rm -rf "$prefix"
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is not installed" >"$prefix.log"
    elif timeout 300 micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@" \
        >"$prefix.log" 2>&1; then
        touch "$prefix/installed"
        return
    fi
    echo "Python $name will not be tested: $(tail -n 1 "$prefix.log")" >&2
}

for version in 3.9 3.10 3.11 3.12 3.13 3.14; do
    install_python "$version" "python=$version"
done
install_python 3.14t python=3.14 python-freethreading
