#!/bin/sh
# Installs or upgrades smolder under /usr/local, from the folder that holds this script. It keeps
# the configuration and the history.
# shellcheck disable=SC2034 # For activate.sh, which is appended.
set -eu
cd "$(dirname "$0")"
umask 022

is_new=true
[ ! -e /usr/local/lib/systemd/system/smolder.service ] || is_new=false
install -D bin/smolder /usr/local/bin/smolder
find lib share -type f -exec install -Dm644 {} /usr/local/{} \;
mkdir -p /etc/smolder/conf.d
[ -e /etc/smolder/smolder.conf ] || install -m644 etc/smolder/smolder.conf /etc/smolder

