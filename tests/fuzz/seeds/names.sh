#!/bin/sh
# Small libraries with each source of names: DWARF, stubs, MiniDebugInfo, no section headers.
set -eu

library() {
    echo 'void far(void); static int twice(int n) { far(); return 2 * n; }
          int near(int n) { return twice(n) + twice(n + 1); }' |
        clang -O2 -g -shared -nostdlib -fuse-ld=lld -Wl,--build-id -xc - "$@"
}

library -o x86-64 --target=x86_64-linux-gnu
library -o arm64 --target=aarch64-linux-gnu -gz
llvm-objcopy --strip-sections x86-64 bare
xz --keep x86-64
llvm-objcopy --strip-all --add-section=.gnu_debugdata=x86-64.xz --add-gnu-debuglink=x86-64 x86-64 mini
rm x86-64.xz
