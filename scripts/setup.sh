#!/usr/bin/env bash
# Installs the Debian packages of the named groups (scripts/packages/GROUP.txt) that are missing.
set -euo pipefail

lists=()
for group in "$@"; do
    lists+=("$(dirname "$0")/packages/$group.txt")
done
mapfile -t wanted < <(sed -e 's/#.*//' "${lists[@]}" | xargs -n 1 | sort -u)

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. You need the equivalents of: ${wanted[*]}" >&2
    exit 0
fi

mapfile -t missing < <(comm -23 <(printf '%s\n' "${wanted[@]}") \
    <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u))
[ "${#missing[@]}" -gt 0 ] || exit 0

# The tests start their own redis, nginx and the like, so the packages should not.
as_root=(env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1)
[ "$(id -u)" -eq 0 ] || as_root=(sudo "${as_root[@]}")
echo "Installing: ${missing[*]}" >&2
"${as_root[@]}" apt-get -qq update
"${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=600 install -y --no-install-recommends "${missing[@]}"
