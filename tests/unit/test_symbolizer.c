/* The parent against a child that misbehaves. This program plays the child too: the file's ID
 * tells it what to do. */
#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/units.h"
#include "symbolizer/batch.h"
#include "symbolizer/sandbox/wire.h"
#include "symbolizer/symbolizer.h"
#include "symbolizer/table_check.h"
#include "symbolizer/unwind_row.h"

#define MEMORY MIB

typedef enum {
    ACT_HONEST,
    ACT_UGLY_NAME,
    ACT_CRASH,
    ACT_CRASH_ON_LINES,
    ACT_CUT_RESULT,
    ACT_HUGE_RESULT,
    ACT_WANT_FOR_EVER,
    ACT_WANT_TEXT_FILE,
    ACT_WANT_OUTSIDE_DEBUG_FOLDER,
} Act;

static GBytes *batch_of(const char *name)
{
    g_autoptr(BatchWriter) writer = batch_writer_new();
    batch_writer_add(writer, &(SymbolAnswer){1, 1, &(SymbolLine){name, name, "a.c", .line = 7}, 1});
    return batch_writer_finish(writer, "00ff", "");
}

static void reply(const char *name, size_t cut)
{
    g_autoptr(GBytes) batch = batch_of(name);
    WireMessage message = {WIRE_RESULT, .size = g_bytes_get_size(batch) - cut,
                           .data = (char *)g_bytes_get_data(batch, NULL)};
    wire_send(WIRE_CHILD_SOCKET, &message, NULL);
}

static void receive(WireMessage *message)
{
    if (!wire_receive(WIRE_CHILD_SOCKET, MEMORY, true, NULL, message))
        _exit(0);
}

static const char *want(Place place, const char *name)
{
    g_auto(WireMessage) answer = {0};
    wire_send_text(WIRE_CHILD_SOCKET, WIRE_WANT, place, name);
    receive(&answer);
    return answer.has_fd ? "granted" : strerrorname_np(answer.detail);
}

static void act(const NamesRequest *request)
{
    Act what = request->file_id;
    if (what == ACT_CRASH || (what == ACT_CRASH_ON_LINES && request->lines == LINES_WANTED))
        _exit(1);
    if (what == ACT_WANT_FOR_EVER)
        for (;;)
            want(PLACE_SUBJECT, "");

    if (what == ACT_HUGE_RESULT)
        wire_send_text(WIRE_CHILD_SOCKET, WIRE_RESULT, 0, g_strnfill(MEMORY + 1, 'x'));
    else if (what == ACT_WANT_TEXT_FILE)
        reply(want(PLACE_ROOT, "/Makefile"), 0);
    else if (what == ACT_WANT_OUTSIDE_DEBUG_FOLDER)
        reply(want(PLACE_HOST,
                   g_strconcat("../../..", g_file_read_link("/proc/self/exe", NULL), NULL)),
              0);
    else
        reply(what == ACT_UGLY_NAME ? "a\033[2J\n\xff\xc3" : "honest", what == ACT_CUT_RESULT);
}

G_NORETURN static void play_child(void)
{
    for (;;) {
        g_auto(WireMessage) message = {0};
        receive(&message);
        if (message.type == WIRE_NAMES)
            act((const NamesRequest *)message.data);
        else if (message.type == WIRE_ROWS)
            wire_send_text(WIRE_CHILD_SOCKET, WIRE_RESULT, 0, "this is not a table of any kind!");
    }
}

/* The name that comes back, or the error's message. */
static char *ask(Symbolizer *symbolizer, Act what)
{
    g_auto(Fd) fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    g_auto(Fd) root = open(".", O_PATH | O_CLOEXEC);
    g_autoptr(GError) error = NULL;
    g_autoptr(SymbolBatch) batch =
        symbolizer_names(symbolizer, &(SymbolFile){what, fd, root, "/program", .by_address = false},
                         (uint64_t[]){1}, 1, &error);
    return g_strdup(batch ? batch->answers[0].lines[0].function : error->message);
}

static Symbolizer *new_symbolizer(void)
{
    return symbolizer_new(
        &(SymbolizerOptions){.memory_bytes = MEMORY, .timeout_ns = 60 * NS_PER_S});
}

static void test_acts(void)
{
    static const char MALFORMED[] = "the symbolizer gave a malformed answer on it";
    static const struct {
        Act act;
        const char *result;
        uint64_t restarts; /* in three calls */
    } CASES[] = {
        {ACT_UGLY_NAME, "a?[2J???", 0},     {ACT_CRASH, "the symbolizer crashed on it", 2},
        {ACT_CRASH_ON_LINES, "honest", 1},  {ACT_CUT_RESULT, MALFORMED, 2},
        {ACT_HUGE_RESULT, MALFORMED, 2},    {ACT_WANT_FOR_EVER, MALFORMED, 2},
        {ACT_WANT_TEXT_FILE, "ENOEXEC", 0}, {ACT_WANT_OUTSIDE_DEBUG_FOLDER, "ENOENT", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Symbolizer) symbolizer = new_symbolizer();
        for (int call = 0; call < 3; call++) {
            g_autofree char *result = ask(symbolizer, CASES[i].act);
            g_assert_cmpstr(result, ==, CASES[i].result);
        }
        g_autofree char *other = ask(symbolizer, ACT_HONEST);
        g_assert_cmpstr(other, ==, "honest");
        g_assert_cmpuint(symbolizer_stats(symbolizer).restarts, ==, CASES[i].restarts);
    }
}

static void test_false_table_is_refused(void)
{
    g_autoptr(Symbolizer) symbolizer = new_symbolizer();
    g_autoptr(GError) error = NULL;
    g_assert_null(symbolizer_rows(symbolizer, &(SymbolFile){0}, &error));
    g_assert_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_CRASHED);
}

static void test_each_word_of_a_table_is_checked(void)
{
    /* One page, with two rows; two rules. */
    const uint32_t table[16] = {0, 1, 6, 8, 0, 2, 1 << UNWIND_PAGE_BITS, 5};
    g_assert_true(table_is_sound(table, sizeof table));
    g_assert_false(table_is_sound(table, sizeof table - sizeof(struct unwind_rule)));
    for (size_t word = 1; word < 8; word++) {
        g_autofree uint32_t *damaged = g_memdup2(table, sizeof table);
        damaged[word] = 2 << UNWIND_PAGE_BITS;
        g_assert_false(table_is_sound(damaged, sizeof table));
    }
}

static void test_any_byte_is_repaired_in_any_place(void)
{
    for (unsigned byte = 1; byte <= UINT8_MAX; byte++) {
        for (size_t place = 0; place < strlen("eleven byte"); place++) {
            char name[] = "eleven byte";
            name[place] = (char)byte;
            g_autoptr(GBytes) flat = batch_of(name);
            g_autoptr(SymbolBatch) batch =
                batch_read(g_bytes_get_data(flat, NULL), g_bytes_get_size(flat), 1);
            name[place] = (char)(g_ascii_isprint(byte) ? byte : '?');
            g_assert_cmpstr(batch->answers->lines->function, ==, name);
        }
    }
}

int main(int argc, char **argv)
{
    if (g_str_equal(argv[0], WIRE_CHILD_NAME))
        play_child();
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/symbolizer/acts", test_acts);
    g_test_add_func("/symbolizer/false-table", test_false_table_is_refused);
    g_test_add_func("/symbolizer/table-words", test_each_word_of_a_table_is_checked);
    g_test_add_func("/symbolizer/any-byte", test_any_byte_is_repaired_in_any_place);
    return g_test_run();
}
