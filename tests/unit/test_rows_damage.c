/* Damaged files: refused with the reason, or at the cost of the damaged entries alone. */
#include "symbolizer/symbolizer.h"
#include "symbolizer/unwind/spans.h"
#include "tests/unit/unwind_rig.h"

/* A copy of this very program. */
typedef struct {
    char *bytes;
    size_t size;
    Elf *elf;
    Image image;
    Spans spans;
    uint64_t bias; /* of the code: its address less its offset */
} File;

static void set_up(File *file, G_GNUC_UNUSED const void *data)
{
    g_assert_true(g_file_get_contents("/proc/self/exe", &file->bytes, &file->size, NULL));
    file->elf = elf_memory(file->bytes, file->size);
    g_assert_true(image_init(&file->image, file->elf));
    spans_init(&file->spans, &file->image);
    file->bias = file->image.segments[0].region.address;
}

static void tear_down(File *file, G_GNUC_UNUSED const void *data)
{
    spans_clear(&file->spans);
    elf_end(file->elf);
    g_free(file->bytes);
}

static GBytes *build(File *file, size_t size, GError **error)
{
    Elf *elf = elf_memory(file->bytes, size);
    GBytes *table = rows_build(elf, error);
    elf_end(elf);
    return table;
}

static void assert_refused(File *file, size_t size, const char *message)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(build(file, size, &error));
    g_assert_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_BAD_FILE);
    g_assert_cmpstr(error->message, ==, message);
}

static void test_refusals(File *file, G_GNUC_UNUSED const void *data)
{
    assert_refused(file, 0, "not an ELF program or library");
    assert_refused(file, 70, "not an ELF program or library");
    assert_refused(file, file->spans.spans[file->spans.count / 2].start - file->bias,
                   "the file is truncated");
    ((Elf64_Ehdr *)file->bytes)->e_machine = EM_RISCV;
    assert_refused(file, file->size, "the code is for neither x86-64 nor arm64");
    file->bytes[1] = 'X';
    assert_refused(file, file->size, "not an ELF program or library");
}

static bool same_rules(const File *file, GBytes *a, GBytes *b, const Span *span)
{
    for (uint64_t at = span->start - file->bias; at < span->end - file->bias; at++) {
        struct unwind_rule first = rig_rule(&(UnwindContext){.table = a}, at);
        struct unwind_rule second = rig_rule(&(UnwindContext){.table = b}, at);
        if (memcmp(&first, &second, sizeof(first)) != 0)
            return false;
    }
    return true;
}

static void test_lost_section_headers(File *file, G_GNUC_UNUSED const void *data)
{
    g_autoptr(GBytes) whole = build(file, file->size, NULL);
    g_autoptr(GBytes) cut = build(file, file->image.header.e_shoff, NULL);
    g_assert_cmpuint(file->spans.count, >, 50);
    for (size_t i = 0; i < file->spans.count; i++)
        g_assert_true(same_rules(file, whole, cut, &file->spans.spans[i]));
}

static void test_one_damaged_entry(File *file, G_GNUC_UNUSED const void *data)
{
    g_autoptr(GBytes) whole = build(file, file->size, NULL);
    const Span *victim = &file->spans.spans[file->spans.count / 2];
    Fde fde;
    g_assert_true(cfi_find_fde(&file->spans.eh_frame, victim->key, &fde));
    memset((void *)fde.instructions.at, 0x3f, fde.instructions.left);

    g_autoptr(GBytes) damaged = build(file, file->size, NULL);
    g_assert_cmpint(rig_rule(&(UnwindContext){.table = damaged}, victim->start - file->bias).kind,
                    ==, UNWIND_UNSUPPORTED);
    for (const Span *span = file->spans.spans; span < file->spans.spans + file->spans.count; span++)
        g_assert_true(same_rules(file, whole, damaged, span) == (span != victim));
}

static void test_entries(File *file, G_GNUC_UNUSED const void *data)
{
    extern char __ehdr_start[];
    uint64_t self = (uintptr_t)test_entries - (uintptr_t)__ehdr_start + file->bias;
    const Spans *spans = &file->spans;
    g_assert_cmphex(spans->spans[spans_find(spans, self)].start, ==, self);
    g_assert_cmphex(spans->spans[spans_find(spans, self + 20)].start, ==, self);
    g_assert_cmpuint(spans_find(spans, 1), ==, 0);
    g_assert_cmpuint(spans_find(spans, UINT64_MAX), ==, spans->count);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    elf_version(EV_CURRENT);
    g_test_add("/rows/refusals", File, NULL, set_up, test_refusals, tear_down);
    g_test_add("/rows/lost-sections", File, NULL, set_up, test_lost_section_headers, tear_down);
    g_test_add("/rows/one-damaged-entry", File, NULL, set_up, test_one_damaged_entry, tear_down);
    g_test_add("/rows/entries", File, NULL, set_up, test_entries, tear_down);
    return g_test_run();
}
