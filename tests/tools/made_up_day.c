/* made_up_day STATE_DIR END_NS
 *
 * Lives through the day before END_NS on a host with 30 services: it appends a window for each
 * 15 s to the history, and maintains it as the daemon does. tests/e2e/busy_day.py tells what
 * happens on that day. */
#include <math.h>

#include "history/history.h"

#define PERIOD_NS (NS_PER_S / 49)
#define WINDOW_NS (15 * NS_PER_S)
#define MINUTES(count) ((count)*4)
#define HOURS(count) MINUTES((count)*60)
#define MAX_DEPTH 8

static const char *const SERVICES[] = {
    "api",      "postgresql", "nginx",       "checkout",  "search",     "redis-server",
    "java",     "billing",    "mailer",      "kernel",    "containerd", "prometheus-node-exporter",
    "haproxy",  "thumbnails", "rabbitmq",    "inventory", "sessions",   "systemd-journald",
    "auth",     "webhooks",   "recommender", "sshd",      "cron",       "kube-system/coredns",
    "importer", "<b>&\"x\"",  "chrony",      "rsyslog",   "fail2ban",   "backup",
};

/* What a service does beside its usual work. Ages count windows back from the end. */
static const struct {
    int oldest, youngest;
    const char *service, *stack;
    int samples;
} EVENTS[] = {
    {HOURS(20), HOURS(20) - 3, "backup", "main;archive;compress_block", 2900},
    {HOURS(9), HOURS(9) - 3, "billing", "main;serve;print_invoices", 170},
    {HOURS(3), HOURS(3), "search", "main;serve;rebuild_index", 8000},
    {HOURS(2), 0, "api", "main;serve;route;compile_pattern", 300},
    {MINUTES(4), MINUTES(4), "checkout", "main;serve;price_basket", 2200},
};

static const char *const USUAL_STACKS[] = {"main;serve;route;render", "main;serve;parse_request",
                                           "main;collect_garbage"};

static void add_stack(Profile *window, const char *service, const char *stack,
                      const int64_t *values)
{
    g_auto(GStrv) names = g_strsplit(stack, ";", MAX_DEPTH);
    FrameId frames[MAX_DEPTH];
    size_t depth = 0;
    for (; names[depth]; depth++) {
        bool is_libc =
            g_str_has_prefix(names[depth], "pthread_") || g_str_equal(names[depth], "epoll_wait");
        Frame frame = {.function = names[depth], .module = is_libc ? "libc.so.6" : "program"};
        frames[depth] = profile_intern_frame(window, &frame);
    }
    profile_add(window, &(Sample){.service = profile_intern_service(window, service, NULL, 0),
                                  .frames = frames,
                                  .frame_count = depth,
                                  .values = values});
}

static void add_cpu(Profile *window, const char *service, const char *stack, int64_t samples)
{
    if (samples)
        add_stack(window, service, stack,
                  (int64_t[CAPTURE_COLUMN_COUNT]){samples, samples * PERIOD_NS});
}

static void add_waits(Profile *window, const char *service, const char *stack, int64_t waits,
                      int64_t each_ns)
{
    add_stack(window, service, stack, (int64_t[]){0, 0, waits, waits * each_ns, each_ns});
}

static Profile *window_of_age(int age, GRand *random)
{
    bool has_waits = age < HOURS(5);
    Profile *window =
        profile_new(CAPTURE_COLUMNS, has_waits ? COLUMN_LONGEST + 1 : CPU_COLUMN_COUNT);
    double load = 1 + 0.3 * cos(2 * G_PI * age / HOURS(24));
    for (size_t i = 0; i < G_N_ELEMENTS(SERVICES); i++) {
        double samples = 400 * load * g_rand_double_range(random, 0.9, 1.1) / pow(i + 1.0, 1.2);
        add_cpu(window, SERVICES[i], USUAL_STACKS[i % 2], lround(samples * 0.7));
        add_cpu(window, SERVICES[i], USUAL_STACKS[2], lround(samples * 0.3));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(EVENTS); i++)
        if (age <= EVENTS[i].oldest && age >= EVENTS[i].youngest)
            add_cpu(window, EVENTS[i].service, EVENTS[i].stack, EVENTS[i].samples);
    if (has_waits) {
        add_waits(window, "nginx",
                  "main;ngx_process_events_and_timers;ngx_epoll_process_events;epoll_wait", 60,
                  NS_PER_S);
        add_waits(window, "postgresql", "main;serve;lock_table;pthread_mutex_lock",
                  age == MINUTES(4) ? 900 : g_rand_int_range(random, 20, 40), 100 * NS_PER_MS);
    }
    return window;
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, ==, 3);
    g_autoptr(GError) error = NULL;
    g_autoptr(History) history = history_open(&(HistoryOptions){.state_dir = argv[1]}, &error);
    g_assert_no_error(error);
    int64_t end_ns = g_ascii_strtoll(argv[2], NULL, 10);

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int age = HOURS(24) - 1; age >= 0; age--) {
        bool is_down = age >= HOURS(12) && age < HOURS(12) + MINUTES(30);
        if (is_down)
            continue;
        g_autoptr(Profile) window = window_of_age(age, random);
        *profile_info(window) = (ProfileInfo){.start_ns = end_ns - (age + 1) * WINDOW_NS,
                                              .duration_ns = WINDOW_NS,
                                              .period_ns = PERIOD_NS,
                                              .hostname = "web-1"};
        history_append(history, window);
        if (age % MINUTES(10) == 0)
            while (!history_maintain(history))
                continue;
    }
    return 0;
}
