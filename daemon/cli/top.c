/* `smolder top`: asks the daemon for its latest samples, over and over, and answers the keys. */
#include <curses.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/top_screen.h"
#include "control/client.h"
#include "report/view.h"

/* Windows are not divided, so the answer covers the whole of each one that this span touches. */
#define ROUTE "/v1/profile?since=10s&format=pprof"
#define REFRESH_NS (2 * NS_PER_S)
#define KEY_WAIT_MS 100
#define ESCAPE 27
#define DELETE 127

/* One request, on a thread of its own so that the keys work while the daemon is slow. */
typedef struct {
    char *socket_path;
    Profile *profile;
    GError *error;
    int done; /* atomic */
} Fetch;

static void fetch_clear(void *data)
{
    Fetch *fetch = data;
    g_free(fetch->socket_path);
    profile_free(fetch->profile);
    g_clear_error(&fetch->error);
}

static void fetch_release(Fetch *fetch)
{
    g_atomic_rc_box_release_full(fetch, fetch_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fetch, fetch_release)

static void *fetch_run(void *data)
{
    g_autoptr(Fetch) fetch = data;
    fetch->profile = client_get_profile(fetch->socket_path, ROUTE, &fetch->error);
    g_atomic_int_set(&fetch->done, true);
    return NULL;
}

static Fetch *fetch_start(const char *socket_path)
{
    Fetch *fetch = g_atomic_rc_box_new0(Fetch);
    fetch->socket_path = g_strdup(socket_path);
    g_thread_unref(g_thread_new("fetch", fetch_run, g_atomic_rc_box_acquire(fetch)));
    return fetch;
}

static void state_clear(TopState *state)
{
    profile_free(state->profile);
    g_array_unref(state->services);
    g_array_unref(state->functions);
    g_string_free(state->filter, true);
    g_free(state->problem);
    g_strfreev(state->caveats);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TopState, state_clear)

static const char *service_at(const GArray *services, unsigned index)
{
    return index < services->len ? g_array_index(services, TopRow, index).name : NULL;
}

static void scroll_to(TopState *state, long row)
{
    long last = (long)state->functions->len - top_screen_function_rows(state);
    state->scroll = MAX(MIN(row, last), 0);
}

static void list_functions(TopState *state, long scroll)
{
    if (!state->profile)
        return;
    g_array_unref(state->functions);
    state->functions = top_functions(state->profile, service_at(state->services, state->selected),
                                     state->filter->str, state->order);
    scroll_to(state, scroll);
}

/* With no samples, the daemon's refusal says if there were CPUs that it did not look at. */
static GStrv find_caveats(Profile *profile, const GError *refusal)
{
    if (refusal)
        return strstr(refusal->message, LEFT_OUT_REMEDY)
                   ? g_strdupv((char *[]){refusal->message, NULL})
                   : NULL;
    g_autoptr(View) view = view_new(&(ViewOptions){0}, NULL);
    view_add(view, profile);
    return view_caveats(view);
}

/* The selection follows its service as the order changes. A failure leaves the old rows up, unless
 * it says that nothing has run. */
static void take_answer(TopState *state, Fetch *fetch)
{
    bool idle = g_error_matches(fetch->error, SMOLDER_ERROR, ERROR_NOT_FOUND);
    g_free(state->problem);
    state->problem = g_strdup(idle           ? "Nothing has run lately. Waiting for samples."
                              : fetch->error ? fetch->error->message
                                             : NULL);
    if (fetch->profile || idle) {
        profile_free(state->profile);
        state->profile = g_steal_pointer(&fetch->profile);
        g_strfreev(state->caveats);
        state->caveats = find_caveats(state->profile, fetch->error);
    }
    if (fetch->error)
        return;

    g_autoptr(GArray) old = state->services;
    const char *wanted = service_at(old, state->selected);
    state->services = top_services(state->profile);
    state->selected = 0;
    for (unsigned i = 0; i < state->services->len; i++)
        if (g_strcmp0(service_at(state->services, i), wanted) == 0)
            state->selected = i;
    list_functions(state, state->scroll);
}

static void select_service(TopState *state, long index)
{
    state->selected = MAX(MIN(index, (long)state->services->len - 1), 0);
    list_functions(state, 0);
}

static void edit_filter(TopState *state, int key)
{
    GString *filter = state->filter;
    if (key == ESCAPE) {
        g_string_truncate(filter, 0);
    } else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        const char *last = g_utf8_find_prev_char(filter->str, filter->str + filter->len);
        g_string_truncate(filter, last ? last - filter->str : 0);
    } else if (key >= ' ' && key <= UCHAR_MAX) {
        g_string_append_c(filter, (char)key);
    }
    state->typing = key != ESCAPE && key != '\n' && key != KEY_ENTER;
    list_functions(state, 0);
}

static void obey(TopState *state, int key)
{
    long page = top_screen_function_rows(state);
    switch (key) {
    case KEY_UP:
    case 'k':
        select_service(state, (long)state->selected - 1);
        break;
    case KEY_DOWN:
    case 'j':
        select_service(state, (long)state->selected + 1);
        break;
    case KEY_HOME:
        select_service(state, 0);
        break;
    case KEY_PPAGE:
        scroll_to(state, state->scroll - page);
        break;
    case KEY_NPAGE:
        scroll_to(state, state->scroll + page);
        break;
    case 's':
        state->order = state->order == TOP_BY_SELF ? TOP_BY_TOTAL : TOP_BY_SELF;
        list_functions(state, 0);
        break;
    case '/':
        state->typing = true;
        break;
    case ESCAPE:
        edit_filter(state, key);
        break;
    case 'p':
    case ' ':
        state->paused = !state->paused;
        break;
    default:
        break;
    }
}

/* Where SIGHUP is ignored, a terminal that has gone fails every read at once and for ever. */
static bool terminal_is_gone(void)
{
    struct pollfd input = {.fd = STDIN_FILENO};
    return poll(&input, 1, 0) > 0;
}

static void run(const char *socket_path)
{
    g_auto(TopState) state = {
        .services = g_array_new(false, false, sizeof(TopRow)),
        .functions = g_array_new(false, false, sizeof(TopRow)),
        .filter = g_string_new(""),
    };
    g_autoptr(Fetch) fetch = NULL;
    int64_t next_fetch_ns = 0;
    timeout(KEY_WAIT_MS);

    for (int key = KEY_RESIZE; !terminal_is_gone(); key = getch()) {
        if (key == 'q' && !state.typing)
            return;
        if (key != ERR)
            (state.typing ? edit_filter : obey)(&state, key);

        bool answered = fetch && g_atomic_int_get(&fetch->done);
        if (answered) {
            if (!state.paused)
                take_answer(&state, fetch);
            g_clear_pointer(&fetch, fetch_release);
            next_fetch_ns = monotonic_ns() + REFRESH_NS;
        }
        if (!fetch && !state.paused && monotonic_ns() >= next_fetch_ns)
            fetch = fetch_start(socket_path);
        if (answered || key != ERR)
            top_screen_draw(&state);
    }
}

int command_top(int argc, char **argv)
{
    g_autofree char *socket_path = NULL;
    const GOptionEntry entries[] = {
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &socket_path, "The daemon's socket", "PATH"},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, "Shows services and their hottest functions, live.");
    g_option_context_add_main_entries(context, entries, NULL);

    g_autoptr(GError) error = NULL;
    if (!command_parse(context, &argc, &argv, false, &error))
        return command_fail(error);

    /* Asked first, so that a missing daemon is a plain message and not an empty screen. */
    g_autoptr(GBytes) status = client_get(socket_path, "/v1/status", &error);
    if (!status || !top_screen_open(&error))
        return command_fail(error);

    run(socket_path);
    endwin();
    return EXIT_SUCCESS;
}
