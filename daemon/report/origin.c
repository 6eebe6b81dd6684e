#include "report/origin.h"

#include <fnmatch.h>
#include <string.h>

static const char *const LAUNCHERS[] = {"main",   "*.main",         "*::main",
                                        "start",  "libc_start_*",   "<module>",
                                        "<main>", "runtime.goexit", "runtime.systemstack",
                                        NULL};

/* By the base name of the file. */
static const char *const ENGINES[] = {
    "libjvm.so",   "libjli.so",    "libjava.so",   "libnio.so",    "libnet.so", "java",
    "libnode.so*", "node",         "libuv.so*",    "libpython*",   "libphp*",   "libruby*",
    "libperl*",    "libjemalloc*", "libtcmalloc*", "libmimalloc*", NULL};
static const char *const C_LIBRARIES[] = {"libc.so*", "libc-2.*",  "libpthread*", "ld-*",
                                          "libm.so*", "libgcc_s*", "libstdc++*",  "libc++*",
                                          "[[]vdso*", NULL};
static const char *const SYSTEM_FOLDERS[] = {"/usr/lib*", "/lib*", NULL};

/* What is linked into the program itself goes by its name, or its source. */
static const char *const NATIVE_STANDARD[] = {
    "start",   "libc_start_*", "std::*",    "core::*",    "alloc::*",
    "<std::*", "<core::*",     "<alloc::*", "gnu_cxx::*", NULL};
static const char *const NATIVE_PACKAGES[] = {"boost::*", "absl::*", "tokio::*", NULL};
static const char *const GO_STANDARD[] = {
    "archive",  "bufio",    "bytes",  "cmp",     "compress", "container", "context", "crypto",
    "database", "encoding", "errors", "fmt",     "hash",     "html",      "image",   "internal",
    "io",       "iter",     "log",    "maps",    "math",     "mime",      "net",     "os",
    "path",     "reflect",  "regexp", "runtime", "slices",   "sort",      "strconv", "strings",
    "sync",     "syscall",  "text",   "time",    "unicode",  "vendor",    NULL};

static const char *const JAVA_STANDARD[] = {
    "java.*", "javax.*", "jdk.*", "sun.*", "com.sun.*", "kotlin.*", "scala.*", "*$$Lambda*", NULL};
/* A class does not tell its jar. */
static const char *const JAVA_PACKAGES[] = {"org.apache.*",
                                            "org.springframework.*",
                                            "org.eclipse.*",
                                            "org.hibernate.*",
                                            "org.postgresql.*",
                                            "org.mariadb.*",
                                            "com.mysql.*",
                                            "oracle.*",
                                            "com.zaxxer.*",
                                            "com.mongodb.*",
                                            "redis.clients.*",
                                            "io.lettuce.*",
                                            "io.netty.*",
                                            "io.grpc.*",
                                            "okhttp3.*",
                                            "okio.*",
                                            "com.google.*",
                                            "com.fasterxml.*",
                                            "ch.qos.*",
                                            "org.slf4j.*",
                                            "jakarta.*",
                                            "kotlinx.*",
                                            "reactor.*",
                                            "software.amazon.*",
                                            NULL};

/* In a source file's path, the package's name follows one of these. */
static const char *const PACKAGE_FOLDERS[] = {
    "/site-packages/", "/dist-packages/", "/node_modules/",  "/gems/",  "/vendor/", "/vendor_ruby/",
    "/pkg/mod/",       "/registry/src/",  "/usr/share/php/", "/perl5/", NULL};
static const char *const STANDARD_SOURCES[] = {"*/lib/python3*",
                                               "*/lib64/python3*",
                                               "<frozen *",
                                               "node:*",
                                               "*/lib/ruby/*",
                                               "<internal:*",
                                               "/usr/share/perl/*",
                                               "/usr/lib/*/perl*",
                                               "/usr/include/*",
                                               "/rustc/*",
                                               NULL};

bool name_is_among(const char *name, const char *const *globs)
{
    for (; *globs; globs++)
        if ((**globs == *name || **globs == '*' || **globs == '[') && fnmatch(*globs, name, 0) == 0)
            return true;
    return false;
}

const char *frame_plain_name(const Frame *frame)
{
    return frame->function + (frame->kind == FRAME_NATIVE ? strspn(frame->function, "_") : 0);
}

/* NULL for a file outside every package. Packages nest, so the last one counts. */
static const char *path_in_packages(const char *file)
{
    const char *last = NULL;
    for (const char *const *folder = PACKAGE_FOLDERS; *folder; folder++) {
        const char *found = g_strrstr(file, *folder);
        if (found && (!last || found + strlen(*folder) > last))
            last = found + strlen(*folder);
    }
    return last;
}

static Origin source_origin(const char *file)
{
    if (path_in_packages(file))
        return ORIGIN_PACKAGE;
    return name_is_among(file, STANDARD_SOURCES) ? ORIGIN_STANDARD : ORIGIN_APPLICATION;
}

static Origin script_origin(const Frame *frame)
{
    if (frame->kind != FRAME_JAVA)
        /* What has no file is built into the interpreter. */
        return *frame->file || frame->unnamed ? source_origin(frame->file) : ORIGIN_STANDARD;
    if (name_is_among(frame->function, JAVA_STANDARD))
        return ORIGIN_STANDARD;
    return name_is_among(frame->function, JAVA_PACKAGES) ? ORIGIN_PACKAGE : ORIGIN_APPLICATION;
}

static bool is_standard_go(const Frame *frame)
{
    size_t length = strcspn(frame->function, "./");
    if (frame->unnamed || !frame->function[length] ||
        (*frame->file && !name_is_among(frame->file, ANY_OF("*.go", "*.s"))))
        return false;
    g_autofree char *root = g_strndup(frame->function, length);
    return g_strv_contains(GO_STANDARD, root);
}

static bool in_shared_library(const Frame *frame)
{
    return name_is_among(basename(frame->module), ANY_OF("*.so", "*.so.*", "*.node"));
}

static Origin native_origin(const Frame *frame)
{
    const char *module = basename(frame->module), *name = frame_plain_name(frame);
    if (name_is_among(module, ENGINES))
        return ORIGIN_ENGINE;
    if (name_is_among(module, C_LIBRARIES) || name_is_among(name, NATIVE_STANDARD) ||
        is_standard_go(frame))
        return ORIGIN_STANDARD;
    if (name_is_among(name, NATIVE_PACKAGES) ||
        (in_shared_library(frame) && name_is_among(frame->module, SYSTEM_FOLDERS)))
        return ORIGIN_PACKAGE;
    return source_origin(frame->file);
}

Provenance frame_provenance(const Frame *frame)
{
    if (frame->kind == FRAME_KERNEL)
        return (Provenance){.origin = ORIGIN_KERNEL};
    if (frame->kind == FRAME_MARKER || frame->kind == FRAME_SCOPE)
        return (Provenance){.origin = ORIGIN_MARKER};
    bool is_script = frame_is_interpreted(frame->kind);
    return (Provenance){
        .origin = is_script ? script_origin(frame) : native_origin(frame),
        .is_script = is_script,
        .in_executable = !is_script && !in_shared_library(frame),
        .is_launcher = name_is_among(frame_plain_name(frame), LAUNCHERS),
        .unnamed = frame->unnamed,
    };
}

bool frame_handles_memory(const Frame *frame)
{
    return frame->kind == FRAME_NATIVE &&
           name_is_among(frame_plain_name(frame),
                         ANY_OF("[mc]alloc", "realloc", "?[mc]alloc", "?realloc", "??_[mc]alloc",
                                "??_realloc", "operator new*", "rust_*alloc*", "rdl_*alloc*",
                                "rustc::__rust_*alloc*", "memset", "memcpy", "memmove",
                                "memset_*sse*", "memset_*avx*", "memset_evex*", "memmove_*sse*",
                                "memmove_*avx*", "memmove_evex*", "memcpy_*sse*", "memcpy_*avx*",
                                "memcpy_evex*"));
}

/* The text up to the end of so many parts. */
static char *first_parts(const char *text, const char *separator, int count)
{
    g_auto(GStrv) parts = g_strsplit(text, separator, count + 1);
    if (g_strv_length(parts) > (unsigned)count)
        g_clear_pointer(&parts[count], g_free);
    return g_strjoinv(separator, parts);
}

static char *package_of(const Frame *frame)
{
    if (frame->kind == FRAME_JAVA)
        return first_parts(frame->function, ".", 3);
    const char *path = path_in_packages(frame->file);
    return path ? first_parts(path, "/", 1) : g_strdup(frame->module);
}

bool frames_share_package(const Frame *one, const Frame *other)
{
    g_autofree char *package = package_of(one), *others = package_of(other);
    return g_str_equal(package, others);
}
