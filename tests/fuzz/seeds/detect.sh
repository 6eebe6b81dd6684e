#!/bin/sh
# Small libraries that pass for each runtime.
set -eu
library() {
    gcc -O2 -s -shared -fPIC -nostdlib -fno-toplevel-reorder -Wl,-z,noseparate-code,-z,norelro \
        -o "$1" -xc -
}

# A Python that publishes its offsets, and one that does not.
for version in 0x030b00f0 0x030e00f0; do
    library $version <<END
const long Py_Version = $version;
char _PyRuntime[700] = "xdebugpy";
__attribute__((cold)) void PyEval_EvalCode(void) {}
int _PyEval_EvalFrameDefault(int n) { if (n == 1) PyEval_EvalCode(); return n; }
END
done

library php <<END
char executor_globals[600], id[] = "API20220829,NTS";
__attribute__((noipa)) void zend_compile_file(void) {}
void execute_ex(void) { __asm__(".fill 5000, 1, 0x90"); zend_compile_file(); __asm__(""); }
END

library ruby <<END
const int ruby_api_version[] = {3, 4, 0};
long symbols[4] = {246};
void rb_profile_frames(void) {}
static __attribute__((noipa)) void core(void) { __asm__(".fill 9000, 1, 0x90"); }
static __attribute__((noipa)) void loop(void) { core(); __asm__(""); }
void rb_iseq_eval_main(void) { loop(); }
END

library perl <<END
const char PL_revision = 5, PL_version = 36, PL_bincompat_options[] = " USE_ITHREADS";
void Perl_runops_standard(void) {}
END

# A HotSpot with every field and type that its detector asks for, but the one heap of Java 8.
detector=$(dirname "$0")/../../../symbolizer/runtimes/hotspot/detect.c
library hotspot <<END
static int version = 25;
static struct { const void *words[6]; } fields[] = {
    $(sed -n '/"_heap"/d; s/^ *{HS_\w*, \(".*", ".*"\), .*/{\1},/p' "$detector")
    {"Abstract_VM_Version", "_vm_major_version", 0, (void *)1, 0, &version}, {0}};
static struct { const void *words[5]; } types[] = {
    $(sed -n 's/^ *{HS_\w*, \(".*"\), NULL.*/{\1},/p' "$detector") {0}};
void *gHotSpotVMStructs = fields, *gHotSpotVMTypes = types;
void JNI_CreateJavaVM(void) {}
END

# The constants of Node.js 22, and a stretch of code without unwind entries.
{
    echo 'int _ZN2v88internal7Version6major_E = 12, _ZN2v88internal7Version6minor_E = 4;'
    for name in TaggedSize frametype_IrregexpFrame frametype_WasmFrame scopeinfo_idx_first_vars \
        type_SharedFunctionInfo__T type_ScopeInfo__T type_Script__T type_DebugInfo__T \
        type_InstructionStream__T type_TrustedFixedArray__T class_JSFunction__shared__T \
        class_SharedFunctionInfo__name_or_scope_info__T class_SharedFunctionInfo__script__T \
        class_InstructionStream__instruction_start__T; do
        echo "int v8dbg_$name = 8;"
    done
    echo 'void before(void) {} __asm__(".fill 65536, 1, 0xcc"); void after(void) {}'
} | library v8
