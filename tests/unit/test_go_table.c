/* Go's table gives the functions, lines and inlined calls that the same program's DWARF gives. */
#include "symbolizer/unwind/go_table.h"
#include "tests/unit/unwind_rig.h"

#define SCRATCH "build/tests/unit/go"

/* As `addr2line -i -f` prints it. */
static void describe(GString *text, const GoTable *table, uint64_t address)
{
    GoLine lines[GO_MAX_LINES];
    for (size_t i = go_table_lines(table, address, lines); i-- > 0;)
        g_string_append_printf(text, "%s\n%s:%u\n", lines[i].function, lines[i].file,
                               lines[i].line);
}

static Elf *open_table(const char *path, GoTable *table)
{
    Elf *elf = rig_open(path);
    Image image;
    g_assert_true(image_init(&image, elf) && go_table_init(table, &image));
    return elf;
}

static void test_against_dwarf(void)
{
    g_free(rig_shell("go build -o " SCRATCH " tests/workloads/gophers.go"));
    GoTable table;
    Elf *elf = open_table(SCRATCH, &table);
    g_autoptr(GString) command = g_string_new("llvm-addr2line -a -i -f -e " SCRATCH);
    g_autoptr(GString) ours = g_string_new(NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t count = 0;
    GoFunction function;
    for (uint32_t i = 0; go_table_function(&table, i, &function); i++) {
        /* Up to 32 bytes at the end are padding. */
        int32_t size = (int32_t)(function.end - function.start) - 32;
        for (int j = 0; j < size / 100; j++, count++) {
            uint64_t address = function.start + g_rand_int_range(random, 0, size);
            g_string_append_printf(command, " %#lx", address);
            g_string_append_printf(ours, "%#lx\n", address);
            describe(ours, &table, address);
        }
    }
    elf_end(elf);

    /* The table shortens what is in brackets, and has no ABI suffixes or folder for generated code.
     */
    g_string_append(command, " | sed '/^type/s,[[].*[]],[...],; s,^[.]/<,<,; s,[.]abi0$,,'");
    g_autofree char *theirs = rig_shell(command->str);
    g_strchomp(ours->str);
    g_auto(GStrv) expected = g_strsplit(theirs, "\n0x", -1);
    g_auto(GStrv) found = g_strsplit(ours->str, "\n0x", -1);
    g_assert_cmpuint(count, >, 2000);
    g_assert_cmpuint(g_strv_length(expected), ==, count);

    /* At a few instructions Go's DWARF gives a function the line of one that is inlined into it. */
    size_t different = 0;
    for (size_t i = 0; i < count; i++)
        different += !g_str_equal(found[i], expected[i]);
    g_test_message("%zu of %zu addresses differ", different, count);
    g_assert_cmpuint(different, <=, count / 500);
}

/* Since Go 1.20; and with the table in another section, found through relocations alone. */
static void test_other_layouts(void)
{
    g_free(rig_shell("seeds=$PWD/tests/fuzz/seeds; cd build/tests/unit; $seeds/go_table.sh"));
    for (const char *const *path = (const char *[]){SCRATCH, SCRATCH "-pie", NULL}; *path; path++) {
        GoTable table;
        Elf *elf = open_table(*path, &table);
        g_autoptr(GString) text = g_string_new(NULL);
        describe(text, &table, table.text - 1); /* nothing */
        describe(text, &table, table.text + 5);
        g_assert_cmpstr(text->str, ==, "main.inlined\nmain.go:11\nmain.main\nmain.go:9\n");
        /* The last byte of padding stands for the next function. */
        g_string_truncate(text, 0);
        describe(text, &table, table.text + 11);
        g_assert_cmpstr(text->str, ==, "runtime.systemstack\nmain.go:9\n");
        elf_end(elf);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/go-table/other-layouts", test_other_layouts);
    g_test_add_func("/go-table/against-dwarf", test_against_dwarf);
    return g_test_run();
}
