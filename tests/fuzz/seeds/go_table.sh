#!/bin/sh
set -eu
source=$(dirname "$0")/go_table.s
link="clang --target=x86_64-linux-gnu -nostdlib -s -fuse-ld=lld"
$link -static -o go "$source"
sed 's/gopclntab, "a"/go.buildinfo, "a"/' "$source" | $link -static-pie -o go-pie -x assembler -
