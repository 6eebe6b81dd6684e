#!/usr/bin/env bash
# Installs the Debian packages of the named groups (scripts/packages/GROUP.txt) that are missing.
set -euo pipefail

# For a release that lacks a package: another that serves, or none if its tests can skip.
declare -A STAND_INS=(
    [binutils-gold]=binutils                       # Debian 12 and Ubuntu 24.04
    [bpftool]=linux-tools-generic                  # Ubuntu 24.04
    [chromium]=''                                  # Ubuntu has only a snap, which cannot read /tmp
    [firefox-esr]=''                               # likewise
    [linux-perf]=linux-tools-generic               # Ubuntu 24.04
    [openjdk-17-jdk-headless]=default-jdk-headless # Debian 13
)

lists=()
for group in "$@"; do
    lists+=("$(dirname "$0")/packages/$group.txt")
done
mapfile -t wanted < <(sed -e 's/#.*//' "${lists[@]}" | xargs -n 1 | sort -u)

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. You need the equivalents of: ${wanted[*]}" >&2
    exit 0
fi

not_installed() {
    comm -23 <(sort -u) \
        <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u)
}

# Until apt has fetched its lists, every package may exist.
release_lacks() {
    [ -n "$(apt-get indextargets 'Identifier: Packages')" ] &&
        [[ $(LC_ALL=C apt-cache policy "$1") != *'Candidate: '[0-9]* ]]
}

find_missing() {
    printf '%s\n' "${wanted[@]}" | not_installed | while read -r package; do
        if [ -v "STAND_INS[$package]" ] && release_lacks "$package"; then
            package=${STAND_INS[$package]}
        fi
        [ -z "$package" ] || echo "$package"
    done | not_installed
}

[ -n "$(find_missing)" ] || exit 0

# The tests start their own redis, nginx and the like, so the packages should not.
as_root=(env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1)
[ "$(id -u)" -eq 0 ] || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get -qq update
mapfile -t missing < <(find_missing)
[ "${#missing[@]}" -gt 0 ] || exit 0
echo "Installing: ${missing[*]}" >&2
"${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=600 install -y --no-install-recommends "${missing[@]}"
