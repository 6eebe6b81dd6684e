#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/go_table.sh"
compile="clang -O2 -fuse-ld=lld -o"
source=$here/../../workloads/variety.c
$compile eh-frame "$source" -s
$compile debug-frame "$source" -fno-asynchronous-unwind-tables -gline-tables-only
$compile no-entries "$source" -fno-asynchronous-unwind-tables -s
gcc -O2 -s -Wl,-z,noseparate-code -o expressions "$source"
echo 'int g(void); int f(void) { return g() + 1; }' |
    $compile arm64 --target=aarch64-linux-gnu -mbranch-protection=standard -shared -nostdlib -x c -
clang -o assembly "$here/../../workloads/assembly.s" -fuse-ld=lld -shared -nostdlib -s
