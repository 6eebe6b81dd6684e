#!/usr/bin/env bash
# debian13.sh BUILD COMMAND...
# Builds the source for both architectures in a new Debian 13 root, where a warning is a failure.
# Then runs a command whose guests get those programs. The x86-64 ones get Debian 13's libraries too.
set -euo pipefail

ours=$(realpath "$1")
shift
work=$(mktemp -d "$ours/debian13.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
source=$work/root/src

mkdir "$work/src"
tar -c --exclude=./build --exclude=./.git --exclude="./${ours#"$PWD"/}" . | tar -x -C "$work/src"
cat >"$work/src/steps.sh" <<'STEPS'
cd /src
scripts/setup.sh build >/dev/null
make -j"$(nproc)" 2>warnings || echo 'make failed' >>warnings
scripts/setup.sh cross >/dev/null
make -j"$(nproc)" -o /src/build/arm64-root.ok arm64-program 2>>warnings || echo 'make failed' >>warnings
clang --version | head -n 1
STEPS
mkdir -p "$work/src/build/vm"
cp -al "$ours/arm64-root" "$work/src/build"

# shellcheck disable=SC2016 # mmdebstrap gives a hook the root as $1.
scripts/debian-sources.sh trixie | mmdebstrap --variant=apt --include=make \
    --customize-hook="mv '$work/src' '$source'" \
    --customize-hook='chroot "$1" env -i PATH=/usr/bin:/usr/sbin sh -e /src/steps.sh' \
    trixie "$work/root"

mapfile -t libraries < <(grep -e -dev$ scripts/packages/build.txt)
scripts/unpack-packages.sh trixie amd64 "$work/system" "${libraries[@]}" base-files busybox-static \
    coreutils python3-minimal util-linux
tests/vm/make-disk.sh "$source/build/vm/amd64.ext4" --folder "$work/system"
for shared in "$ours"/vm/*; do
    [ -e "$source/build/vm/${shared##*/}" ] || ln -s "$shared" "$source/build/vm"
done

GUEST_BUILD=$source/build "$@"
[ ! -s "$source/warnings" ] || { cat "$source/warnings" >&2; exit 1; }
