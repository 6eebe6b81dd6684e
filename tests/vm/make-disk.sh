#!/usr/bin/env bash
# make-disk.sh IMAGE --system PROGRAM   a Debian system with systemd and the program's libraries
# make-disk.sh IMAGE --folder DIR       the packages that are unpacked in DIR
set -euo pipefail
PATH=$PATH:/usr/sbin

image=$1
mkdir -p "$(dirname "$image")"
root=$(mktemp -d "$image.XXXXXX")
trap 'rm -rf --one-file-system "$root"' EXIT

if [ "$2" = --system ]; then
    libraries=$(readelf -d "$3" | sed -n 's|.*NEEDED.*\[\(.*\)\]|*/x86_64-linux-gnu/\1|p' |
        xargs dpkg-query --search | cut -d: -f1 | sort -u | paste -sd,)
    # shellcheck disable=SC2016 # These are apt's variables.
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' \
        'Origin: Debian' 'Identifier: Packages' |
        mmdebstrap --quiet --variant=essential --dpkgopt='path-exclude=/usr/share/locale/*' \
            --include="systemd,dbus,busybox-static,python3,ca-certificates,$libraries" bookworm "$root"
else
    cp -al "$3/." "$root"
fi

mkdir -p "$root"/{dev,proc,sys,run,tmp}
install "$(dirname "$0")/init.sh" "$root/init"
rm -f "$image"
mkfs.ext4 -q -O ^has_journal -d "$root" "$image" 1G >/dev/null
