#!/usr/bin/env bash
# check-build-needs.sh PROGRAMS MODULES HEADERS
# Names all that the build needs and cannot find: programs, pkg-config's modules, and the headers of
# libraries that have no module. $PKG_CONFIG and $COMPILE are the commands that look for those.
set -uo pipefail

missing=()
for program in $1; do
    command -v "$program" >/dev/null || missing+=("$program")
done
eval "$PKG_CONFIG --version" >/dev/null 2>&1 || missing+=(pkg-config)
for module in $2; do
    eval "$PKG_CONFIG --exists $module" 2>/dev/null || missing+=("$module.pc")
done
for header in $3; do
    echo "#include <$header>" | eval "$COMPILE -E -" >/dev/null 2>&1 || missing+=("$header")
done
[ "${#missing[@]}" -gt 0 ] || exit 0

cat >&2 <<TEXT
The build cannot find: ${missing[*]}
On Debian and Ubuntu, "scripts/setup.sh build" installs them. Elsewhere, install the equivalents
of the packages in scripts/packages/build.txt.
TEXT
exit 1
