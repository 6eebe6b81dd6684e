/* Perf maps and jitdump files, from their bytes to tidy names. */
#include <sys/mman.h>

#include "base/fd.h"
#include "base/units.h"
#include "capture/jit/code_map.h"
#include "capture/jit/tidy.h"

#define MANY 30000

typedef struct {
    JitFormat format;
    int fd;
    CodeMap map;
    size_t max_bytes;
} File;

static void file_clear(File *file)
{
    close(file->fd);
    code_map_clear(&file->map);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(File, file_clear)

static File new_file(JitFormat format)
{
    return (File){format, memfd_create("map", 0), .max_bytes = MIB};
}

static void put(File *file, const void *bytes, size_t size)
{
    g_assert_cmpint(write(file->fd, bytes, size), ==, size);
}

static void put_text(File *file, const char *text)
{
    put(file, text, strlen(text));
}

/* The name, "" for none, or the error. */
static char *name_at(File *file, uint64_t address)
{
    g_autoptr(GRefString) name = NULL;
    g_autoptr(GError) error = NULL;
    CodeQuestion question = {&address, 1, &name, file->max_bytes, INT64_MAX};
    code_map_answer(&file->map, file->format, file->fd, &question, &error);
    return g_strdup(name ?: error ? error->message : "");
}

#define ASSERT_NAME(file, address, expected)                                                       \
    do {                                                                                           \
        g_autofree char *found = name_at(file, address);                                           \
        g_assert_cmpstr(found, ==, expected);                                                      \
    } while (0)

static void test_lines(void)
{
    g_auto(File) file = new_file(JIT_PERF_MAP);
    put_text(&file, "1000 10 plain name\n"
                    "0x0000000000002000 0x0000000000000010 as Java writes\n"
                    "  3A00\t10   saved elsewhere \r\n");
    ASSERT_NAME(&file, 0xfff, "");
    ASSERT_NAME(&file, 0x1000, "plain name");
    ASSERT_NAME(&file, 0x100f, "plain name");
    ASSERT_NAME(&file, 0x1010, "");
    ASSERT_NAME(&file, 0x2000, "as Java writes");
    ASSERT_NAME(&file, 0x3a00, "saved elsewhere");
}

static void test_garbage_lines(void)
{
    g_auto(File) file = new_file(JIT_PERF_MAP);
    g_autofree char *endless = g_strnfill(100000, 'z');
    put_text(&file, "1000 10 before\n\n1000\n1000 10\n1000 0 empty\n1000 -1 negative\n"
                    "0 ffffffffffff all\n1000g 10 x\n10000000000001000 10 wraps\n"
                    "1000000001000 10 too high\n");
    put(&file, "1000 10 \0\xff\n", 11);
    put_text(&file, "2000 10 ");
    put_text(&file, endless);
    put_text(&file, "\n3000 10 after\n");
    ASSERT_NAME(&file, 0x1000, "before");
    ASSERT_NAME(&file, 0x2000, endless + strlen(endless) - JIT_MAX_NAME_BYTES);
    ASSERT_NAME(&file, 0x3000, "after");
}

static void test_latest_wins(void)
{
    g_auto(File) file = new_file(JIT_PERF_MAP);
    put_text(&file, "1000 100 old\n2000 10 a\n2010 10 b\n3000 10 first\n3000 10 second\n");
    ASSERT_NAME(&file, 0x1000, "old");
    ASSERT_NAME(&file, 0x3000, "second");
    put_text(&file, "1080 10 inside\n1ff0 100 over both\n");
    ASSERT_NAME(&file, 0x1080, "inside");
    ASSERT_NAME(&file, 0x1000, "");
    ASSERT_NAME(&file, 0x2010, "over both");
}

static void test_half_written_line(void)
{
    g_auto(File) file = new_file(JIT_PERF_MAP);
    put_text(&file, "1000 10 ha");
    ASSERT_NAME(&file, 0x1000, "");
    put_text(&file, "lf\n");
    ASSERT_NAME(&file, 0x1000, "half");
}

static void put_many(File *file, uint64_t first, const char *prefix)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < MANY; i++) {
        unsigned scattered = i * 7919 % MANY;
        g_string_append_printf(text, "%" G_GINT64_MODIFIER "x 10 %s%u\n", first + scattered * 16UL,
                               prefix, scattered);
    }
    put_text(file, text->str);
}

static void test_reads_only_what_is_new(void)
{
    g_auto(File) file = new_file(JIT_PERF_MAP);
    put_many(&file, 0x100000, "f");
    off_t middle = lseek(file.fd, 0, SEEK_CUR);
    put_text(&file, "1000 10 read once\n");
    put_many(&file, 0x100000, "g");
    ASSERT_NAME(&file, 0x100000 + 16 * 777, "g777");
    g_assert_cmpuint(file.map.index.count, ==, MANY + 1);

    g_assert_cmpint(pwrite(file.fd, "2", 1, middle), ==, 1);
    put_text(&file, "3000 10 new\n");
    ASSERT_NAME(&file, 0x3000, "new");
    ASSERT_NAME(&file, 0x2000, "");
    ASSERT_NAME(&file, 0x1000, "");
}

static void test_written_anew(void)
{
    g_auto(File) file = new_file(JIT_PERF_MAP);
    put_text(&file, "1000 10 one\n");
    ASSERT_NAME(&file, 0x1000, "one");
    lseek(file.fd, 0, SEEK_SET);
    put_text(&file, "2000 10 two\n3000 10 three\n");
    ASSERT_NAME(&file, 0x2000, "two");
    ASSERT_NAME(&file, 0x1000, "");
}

static void test_limits(void)
{
    g_auto(File) file = new_file(JIT_PERF_MAP);
    file.max_bytes = KIB;
    put_many(&file, 0x100000, "f");
    put_many(&file, 0x200000, "g");
    ASSERT_NAME(&file, 0x100000, "f0");
    file.map.reread_after_ns = INT64_MAX;
    ASSERT_NAME(&file, 0x100000, "f0");
    ASSERT_NAME(&file, 0x200000 + 16 * 777, "has too many entries: raise memory in [limits]");
    file.map.reread_after_ns = 1;
    ASSERT_NAME(&file, 0x200000 + 16 * 777, "g777");
    g_assert_cmpuint(code_index_bytes(&file.map.index), <=, KIB);

    g_assert_no_errno(ftruncate(file.fd, JIT_MAX_FILE_MIB * MIB + 1));
    ASSERT_NAME(&file, 0x100000, "is larger than 256 MiB");
}

static File new_dump(void)
{
    File file = new_file(JIT_DUMP);
    put(&file, (uint32_t[10]){0x4a695444, 1, 40}, 40);
    return file;
}

static void put_prefix(File *file, uint32_t type, uint32_t length)
{
    put(file, (uint32_t[4]){type, length}, 16);
}

static void put_load(File *file, uint64_t start, uint64_t size, const char *name)
{
    g_autofree char *code = g_malloc0(size);
    put_prefix(file, 0, 56 + strlen(name) + 1 + size);
    put(file, (uint64_t[]){0, start, start, size, 0}, 40);
    put(file, name, strlen(name) + 1);
    put(file, code, size);
}

static void put_move(File *file, uint64_t from, uint64_t to, uint64_t size)
{
    put_prefix(file, 1, 64);
    put(file, (uint64_t[]){0, to, from, to, size, 0}, 48);
}

static void test_dump(void)
{
    g_auto(File) file = new_dump();
    put_load(&file, 0x100000, 100001, "large");
    put_prefix(&file, 99, 16);
    put_load(&file, 0x1000, 16, "mover");
    put_load(&file, 0x4000, 16, "covered");
    put_move(&file, 0x1000, 0x2000, 16);
    ASSERT_NAME(&file, 0x100000 + 100000, "large");
    ASSERT_NAME(&file, 0x2000, "mover");

    put_move(&file, 0x2000, 0x3000, 16);
    put_move(&file, 0x9000, 0x4000, 16);
    put_prefix(&file, 0, 100);
    ASSERT_NAME(&file, 0x3000, "mover");
    ASSERT_NAME(&file, 0x4000, "");
}

static void test_damaged_dump(void)
{
    g_auto(File) file = new_dump(), text = new_file(JIT_DUMP);
    put_prefix(&file, 0, 0);
    ASSERT_NAME(&file, 0x1000, "is damaged at byte 40");
    put_text(&text, "1000 10 a perf map under the name of a jitdump file\n");
    ASSERT_NAME(&text, 0x1000, "is damaged at byte 0");
}

static void test_tidy(void)
{
    static const struct {
        const char *label, *function, *file;
        uint32_t line;
    } CASES[] = {
        {"JS:*parse /srv/my app/a.js:10:5", "parse", "/srv/my app/a.js", 10},
        {"LazyCompile:~get size node:internal/url:7", "get size", "node:internal/url", 7},
        {"JS:^ file:///srv/a.mjs:3:1", "(anonymous a.mjs:3)", "file:///srv/a.mjs", 3},
        {"Builtin:ArrayPush", "Builtin:ArrayPush", NULL, 0},
        {"RegExp:a b.c(d)", "RegExp:a b.c(d)", NULL, 0},
        {"long[] shop.Cart.total(java.util.List, int[])", "shop.Cart.total", NULL, 0},
        {"void a.B$$Lambda$12/0x0000000800c00a00.run()", "a.B$$Lambda.run", NULL, 0},
        {"StubRoutines (1)", "StubRoutines (1)", NULL, 0},
        {"instance void [shop] Shop.Cart`1[System.__Canon]::Add(!0)[OptimizedTier1]",
         "Shop.Cart`1::Add", NULL, 0},
        {"valuetype [lib]A.B [shop] Shop.Cart::Get(class [lib]A.C)[QuickJitted]", "Shop.Cart::Get",
         NULL, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(TidyName) name = tidy_name(CASES[i].label);
        g_assert_cmpstr(name.function, ==, CASES[i].function);
        g_assert_cmpstr(name.file, ==, CASES[i].file);
        g_assert_cmpuint(name.line, ==, CASES[i].line);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/jit/lines", test_lines);
    g_test_add_func("/jit/garbage-lines", test_garbage_lines);
    g_test_add_func("/jit/latest-wins", test_latest_wins);
    g_test_add_func("/jit/half-written-line", test_half_written_line);
    g_test_add_func("/jit/reads-only-what-is-new", test_reads_only_what_is_new);
    g_test_add_func("/jit/written-anew", test_written_anew);
    g_test_add_func("/jit/limits", test_limits);
    g_test_add_func("/jit/dump", test_dump);
    g_test_add_func("/jit/damaged-dump", test_damaged_dump);
    g_test_add_func("/jit/tidy", test_tidy);
    return g_test_run();
}
