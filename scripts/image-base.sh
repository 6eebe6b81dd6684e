#!/usr/bin/env bash
# image-base.sh TAR
# Bootstraps a small Debian 13 for deploy/Dockerfile, in place of a registry's debian:13-slim.
set -euo pipefail

mkdir -p "$(dirname "$1")"
# mmdebstrap copies in this machine's name, resolver and mirrors, and gives a hook the root as $1.
# shellcheck disable=SC2016
"$(dirname "$0")/debian-sources.sh" trixie |
    mmdebstrap --quiet --variant=essential --include=ca-certificates,passwd --format=tar \
        --dpkgopt='path-exclude=/usr/share/'{locale,man,info,doc}'/*' \
        --dpkgopt='path-include=/usr/share/doc/*/copyright' \
        --customize-hook='cd "$1" && rm -f etc/hostname etc/resolv.conf etc/apt/sources.list \
            etc/apt/sources.list.d/* etc/apt/apt.conf.d/99mmdebstrap' \
        trixie "$1"
