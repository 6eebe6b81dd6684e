#!/bin/sh
# Small libraries with the symbols of a version that publishes its offsets, and of one that does not.
set -eu
for version in 0x030b00f0 0x030e00f0; do
    gcc -O2 -s -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro -o $version -xc - <<END
const long Py_Version = $version;
char _PyRuntime[700] = "xdebugpy";
__attribute__((cold)) void PyEval_EvalCode(void) {}
int _PyEval_EvalFrameDefault(int n) { if (n == 1) PyEval_EvalCode(); return n; }
END
done
