#!/bin/sh
# Small libraries with each source of names: DWARF in each form, stubs, MiniDebugInfo, no section headers.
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
objcopy --compress-debug-sections=zstd x86-64 zstd

# These hold the sections of their own packages.
for version in 4 5; do
    echo 'void far(void); static int once(int n) { if (__builtin_expect(n, 0)) far(); return n; }
          int near(int n) { return once(n) * once(n + 1); }' |
        clang --target=x86_64-linux-gnu -O2 -gdwarf-$version -gsplit-dwarf -c -o unit.o -xc -
    ld.lld -shared -o split$version unit.o
    llvm-dwp -o package unit.dwo
    for name in $(llvm-readelf -SW package | grep -o '\.debug_[a-z_.]*'); do
        llvm-objcopy --dump-section="$name=section" package
        llvm-objcopy --add-section="$name=section" split$version
    done
done
rm unit.o unit.dwo package section
