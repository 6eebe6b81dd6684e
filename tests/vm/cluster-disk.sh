#!/usr/bin/env bash
# cluster-disk.sh IMAGE PROGRAM...
# Debian 12 with what a Kubernetes node needs, and the programs in /usr/bin.
set -euo pipefail
PATH=$PATH:/usr/sbin

image=$1
shift
"$(dirname "$0")/make-disk.sh" "$image" --release bookworm \
    apparmor,containerd,containernetworking-plugins,curl,iproute2,kmod,mount,runc
resize2fs "$image" 4G >/dev/null 2>&1
for program in "$@"; do
    [ -x "$program" ] || { echo "$program is missing. It comes from conda-forge." >&2; exit 1; }
    printf 'cd /usr/bin\nwrite "%s" %s\n' "$program" "${program##*/}" |
        debugfs -w -f - "$image" >/dev/null 2>&1
done
