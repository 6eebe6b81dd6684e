#!/usr/bin/env bash
# make-disk.sh IMAGE --system PROGRAM             Debian 12 with systemd and the program's libraries
# make-disk.sh IMAGE --release RELEASE [PACKAGE]  that release with systemd
# make-disk.sh IMAGE --folder DIR                 the packages that are unpacked in DIR
set -euo pipefail
PATH=$PATH:/usr/sbin

image=$1
mkdir -p "$(dirname "$image")"
root=$(mktemp -d "$image.XXXXXX")
trap 'rm -rf --one-file-system "$root"' EXIT

# bootstrap RELEASE PACKAGES
bootstrap() {
    "$(dirname "$0")/../../scripts/debian-sources.sh" "$1" |
        mmdebstrap --quiet --variant=essential --dpkgopt=force-unsafe-io \
            --dpkgopt='path-exclude=/usr/share/locale/*' \
            --include="systemd,dbus,busybox-static,python3,ca-certificates,$2" "$1" "$root"
}

case $2 in
--system)
    bootstrap bookworm "$(readelf -d "$3" | sed -n 's|.*NEEDED.*\[\(.*\)\]|*/x86_64-linux-gnu/\1|p' |
        xargs dpkg-query --search | cut -d: -f1 | sort -u | paste -sd,)"
    ;;
--release) bootstrap "$3" "${4-}" ;;
--folder) cp -al "$3/." "$root" ;;
esac

mkdir -p "$root"/{dev,proc,sys,run,tmp}
install "$(dirname "$0")/init.sh" "$root/init"
rm -f "$image"
mkfs.ext4 -q -O ^has_journal -d "$root" "$image" 1G >/dev/null
