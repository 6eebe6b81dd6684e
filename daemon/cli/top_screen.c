#include "cli/top_screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <locale.h>
#include <unistd.h>
#include <wchar.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "format/quantity.h"

#define ESCAPE_DELAY_MS 50
#define BAR_WIDTH 20
/* The heading, a blank line and a column header above each table, and the line of keys. */
#define FIXED_ROWS 6

enum {
    PAIR_WARM = 1,
    PAIR_KERNEL,
    PAIR_PROBLEM
};

bool top_screen_open(GError **error)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return fail(error,
                    "top needs a terminal. For a table to pipe or save, use \"smolder dump\".");

    setlocale(LC_CTYPE, "");
    if (!newterm(NULL, stdout, stdin))
        return fail(error, "the terminal type \"%s\" is unknown here. Try TERM=xterm.",
                    g_getenv("TERM") ?: "");
    if (!tigetstr("cup")) {
        endwin();
        return fail(error, "the terminal \"%s\" cannot move its cursor. Use \"smolder dump\".",
                    termname());
    }

    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    start_color();
    use_default_colors();
    init_pair(PAIR_WARM, COLOR_YELLOW, -1);
    init_pair(PAIR_KERNEL, COLOR_CYAN, -1);
    init_pair(PAIR_PROBLEM, COLOR_RED, -1);
    return true;
}

/* Adds text at the cursor. What would reach the last column is dropped, so no line ever wraps. */
G_GNUC_PRINTF(2, 3) static void put(attr_t style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *printable = text_printable(text);
    attrset(style);
    for (const char *at = printable; *at; at = g_utf8_next_char(at)) {
        wchar_t character = (wchar_t)g_utf8_get_char(at);
        if (wcwidth(character) < 0)
            character = L'?';
        if (getcurx(stdscr) + wcwidth(character) >= COLS)
            return;
        addnwstr(&character, 1);
    }
}

/* The problem and each caveat have a row. The first takes the blank one below the heading. */
static int more_note_rows(const TopState *state)
{
    int notes =
        (state->problem != NULL) + (state->caveats ? (int)g_strv_length(state->caveats) : 0);
    return MAX(MIN(notes - 1, (LINES - FIXED_ROWS) / 3), 0);
}

static unsigned service_rows(const TopState *state)
{
    unsigned room = MAX((LINES - FIXED_ROWS) / 3, 1);
    return MIN(state->services->len, room);
}

unsigned top_screen_function_rows(const TopState *state)
{
    return MAX(LINES - FIXED_ROWS - more_note_rows(state) - (int)service_rows(state), 0);
}

static double cores(const TopState *state, int64_t ns)
{
    return (double)ns / (double)MAX(profile_info(state->profile)->duration_ns, 1);
}

static void draw_heading(const TopState *state)
{
    move(0, 0);
    put(A_BOLD | COLOR_PAIR(PAIR_WARM), "smolder top");
    if (state->paused)
        put(A_BOLD, "  paused");
    if (!state->profile)
        return;

    const ProfileInfo *info = profile_info(state->profile);
    Ledger ledger = profile_ledger(state->profile);
    g_autoptr(GDateTime) end =
        g_date_time_new_from_unix_local((info->start_ns + info->duration_ns) / NS_PER_S);
    g_autofree char *clock = g_date_time_format(end, "%T");
    put(A_NORMAL, "  %s  %.0f s to %s  %" G_GUINT64_FORMAT " samples", info->hostname,
        (double)info->duration_ns / NS_PER_S, clock, ledger.taken);
    if (!*state->caveats || ledger.complete < ledger.taken)
        put(A_NORMAL, ", %.1f%% complete", percent((double)ledger.complete, (double)ledger.taken));
}

static void draw_column_header(int y, const char *text)
{
    move(y, 0);
    put(A_REVERSE, "%-*s", COLS, text);
}

static void draw_bar(double share)
{
    const char *block = g_get_charset(NULL) ? "■" : "|";
    for (int cell = 0; cell < BAR_WIDTH; cell++)
        put(COLOR_PAIR(PAIR_WARM), "%s", (cell + 0.5) * 100 / BAR_WIDTH <= share ? block : " ");
}

static void draw_services(const TopState *state, int y)
{
    unsigned rows = service_rows(state);
    unsigned first = state->selected < rows ? 0 : state->selected - rows + 1;
    unsigned below = state->services->len - first - rows;
    g_autofree char *more = below ? g_strdup_printf(" (%u more below)", below) : g_strdup("");
    g_autofree char *header =
        g_strdup_printf("   CORES   SHARE  %*s  SERVICE%s", BAR_WIDTH, "", more);
    draw_column_header(y++, header);

    const TopRow *all = &g_array_index(state->services, TopRow, 0);
    for (unsigned i = first; i < first + rows && move(y++, 0) == OK; i++) {
        const TopRow *row = all + i;
        bool selected = i == state->selected;
        attr_t style = selected ? A_BOLD : A_NORMAL;
        double share = percent(row->total_ns, all->total_ns);
        put(style, "%c%7.2f  %5.1f%%  ", selected ? '>' : ' ', cores(state, row->total_ns), share);
        draw_bar(row->name ? share : 0);
        put(style, "  %s", row->name ?: "All services");
    }
}

static void draw_function(const TopState *state, const TopRow *row, int64_t whole_ns)
{
    int64_t sorted_ns = state->order == TOP_BY_SELF ? row->self_ns : row->total_ns;
    put(A_NORMAL, "%8.2f  %5.1f%%  %5.1f%%  ", cores(state, sorted_ns),
        percent(row->self_ns, whole_ns), percent(row->total_ns, whole_ns));
    put(row->is_kernel ? COLOR_PAIR(PAIR_KERNEL) : A_NORMAL, "%s%s", row->name,
        row->is_kernel ? " [k]" : "");
}

static void draw_functions(const TopState *state, int y)
{
    const TopRow *service = &g_array_index(state->services, TopRow, state->selected);
    g_autofree char *header =
        g_strdup_printf("   CORES  %s  FUNCTION in %s",
                        state->order == TOP_BY_SELF ? " *SELF   TOTAL" : "  SELF  *TOTAL",
                        service->name ?: "all services");
    draw_column_header(y++, header);

    if (state->functions->len == 0 && move(y, 0) == OK)
        put(A_DIM, "    No function's name holds \"%s\".", state->filter->str);
    unsigned end = MIN(state->functions->len, state->scroll + top_screen_function_rows(state));
    for (unsigned i = state->scroll; i < end && move(y++, 0) == OK; i++)
        draw_function(state, &g_array_index(state->functions, TopRow, i), service->total_ns);
}

static void draw_keys(const TopState *state)
{
    static const char *const KEYS[][2] = {
        {"q", "quit"}, {"Up/Down", "service"}, {"PgUp/PgDn", "scroll"},
        {"s", "sort"}, {"/", "filter"},        {"p", "pause"},
    };
    move(LINES - 1, 0);
    clrtoeol();
    if (state->typing || state->filter->len)
        put(A_BOLD, "/%s%s  ", state->filter->str, state->typing ? "_" : "");
    if (state->typing) {
        put(A_DIM, "Enter keeps the filter, Esc clears it");
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(KEYS); i++) {
        put(A_BOLD, "%s", KEYS[i][0]);
        put(A_DIM, " %s  ", KEYS[i][1]);
    }
}

void top_screen_draw(const TopState *state)
{
    erase();
    draw_heading(state);
    int y = 1, tables_y = 2 + more_note_rows(state);
    if (state->problem && move(y++, 0) == OK)
        put(A_BOLD | COLOR_PAIR(PAIR_PROBLEM), "%s", state->problem);
    for (char **caveat = state->caveats; caveat && *caveat && y < tables_y; caveat++)
        if (move(y++, 0) == OK)
            put(A_NORMAL, "%s", *caveat);
    if (state->profile && LINES > FIXED_ROWS) {
        draw_services(state, tables_y);
        draw_functions(state, tables_y + 2 + (int)service_rows(state));
    }
    draw_keys(state);
    refresh();
}
