#!/usr/bin/env bash
# debian-sources.sh RELEASE
# Prints a sources.list for any release of Debian, from this machine's mirrors.
# Debian 11 has ended, and the packages of its security updates are gone from them.
set -euo pipefail

release=$1
keys=/usr/share/keyrings/debian-archive-keyring.gpg
# shellcheck disable=SC2016 # These are apt's variables.
apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' 'Identifier: Packages' |
    while read -r mirror suite; do
        case $suite in
        *-security) [ "$release" = bullseye ] || echo "deb [signed-by=$keys] $mirror $release-security main" ;;
        *-*) ;;
        *) echo "deb [signed-by=$keys] $mirror $release main" ;;
        esac
    done | sort -u
