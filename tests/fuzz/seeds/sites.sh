#!/bin/sh
# A small allocator with tail calls and a jump table, for each processor.
set -eu
for target in x86_64 aarch64; do
    clang --target=$target-linux-gnu -fuse-ld=lld -O2 -shared -fPIC -nostdlib -fno-builtin \
        -Wl,-z,norelro,-z,max-page-size=16 -o $target -xc - <<END
void *memset(void *, int, unsigned long), *volatile sink;
void *malloc(unsigned long size) {
    switch (size) { case 0: return 0; case 1: sink = 0; case 2: sink++; case 3: sink--;
                    case 4: sink += 9; case 5: sink -= 7; }
    return sink;
}
void *calloc(unsigned long a, unsigned long b) { return memset(malloc(a * b), 0, a * b); }
void *valloc(unsigned long size) { return malloc(size); }
void free(void *block) { while (sink != block) sink = calloc(1, 2); }
END
done
