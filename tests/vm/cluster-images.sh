#!/usr/bin/env bash
# cluster-images.sh FOLDER
# Writes the images of the cluster's pods: pause.tar and workloads.tar.
set -euo pipefail

top=$(dirname "$0")/../..
# shellcheck source=scripts/private-buildah.sh
. "$top/scripts/private-buildah.sh" "$1/workloads.tar"

"$top/scripts/unpack-packages.sh" bookworm amd64 "$work/workloads" busybox-static python3-minimal
rm -r "$work/workloads/usr/share"
gcc -D_GNU_SOURCE -O2 -fomit-frame-pointer -fno-optimize-sibling-calls \
    -o "$work/workloads/chain" "$top/tests/workloads/chain.c"
cp "$top/tests/workloads/python_spin.py" "$work/workloads"
install -D "$work/workloads/bin/busybox" "$work/pause/sleep"

import_image pause:test "$work/pause" --entrypoint '["/sleep", "1000d"]'
import_image workloads:test "$work/workloads"
export_image pause:test "$1/pause.tar"
export_image workloads:test "$1/workloads.tar"
