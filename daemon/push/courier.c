#include "push/courier.h"

#include "base/error.h"
#include "format/quantity.h"
#include "history/outbox.h"
#include "push/batch.h"
#include "push/client.h"

#define MAX_FAILED_SERIES 4096
#define CONNECTIONS_BYTES MIB
/* Through a longer pause, others get the memory of the window in hand. */
#define MAX_IDLE_BATCH_NS (2 * NS_PER_S)
#define MEMORY_PATIENCE_NS (NS_PER_S / 2)
#define WARNING_GAP_NS (60 * NS_PER_S)
/* The end of the interval is left free, so that a window is gone before the next one comes. */
#define SPREAD 0.8
/* A clock that is set to the wrong time zone is ahead by less. */
#define MAX_CLOCK_LEAD_NS (86400 * NS_PER_S)

typedef enum {
    WARNING_FAILURE,
    WARNING_CLOCK,
    WARNING_LOSS,
    WARNING_KINDS
} WarningKind;

struct Courier {
    History *history;
    const atomic_bool *cancelled;
    Settings *settings;
    Client *client; /* made at the first request */
    double phase;   /* this host's moment within the interval, from 0 to 1 */
    Schedule schedule;

    Delivery *newest; /* the window of `newest_window` */
    Profile *newest_window;
    Delivery *current; /* the window of `batch` */
    Batch *batch;
    size_t batch_bytes;
    Lease work; /* for the batch and its requests, while the server answers */

    GHashTable *last_failures; /* a series' key to stats.failures as it was then */
    int64_t next_warning_ns[WARNING_KINDS];
    bool warned_of_failure;
    bool server_is_well; /* no request of the last volley failed */
    PushStats stats;
};

/* Parts of one window that are sent side by side. Pyroscope 2 answers only when it next flushes,
 * twice a second, so one request at a time would carry 30 profiles in 15 seconds. */
typedef struct {
    Courier *courier;
    GArray *parts;       /* Part */
    GPtrArray *requests; /* Request, one for each part */
    size_t bytes;        /* uncompressed */
    unsigned failures;
    int64_t retry_after_ns;
    bool is_too_new;
    int64_t latest_ns; /* as in Answer */
} Volley;

/* The counters have the rest. */
static bool may_warn(Courier *courier, WarningKind kind)
{
    int64_t now_ns = monotonic_ns();
    if (now_ns < courier->next_warning_ns[kind])
        return false;
    courier->next_warning_ns[kind] = now_ns + WARNING_GAP_NS;
    return true;
}

static void add_backlog(Courier *courier)
{
    WindowName name = {0};
    for (uint64_t number = 0;; number = name.last + 1) {
        g_autofree char *notes = outbox_next(courier->history, number, &name);
        if (!notes)
            return;
        Receipts *receipts = receipts_parse(notes);
        if (receipts) {
            schedule_add(&courier->schedule, &name, receipts);
            continue;
        }
        if (may_warn(courier, WARNING_LOSS))
            g_warning("a later release left windows undelivered; they stay in the history only");
        outbox_settle(courier->history, &name);
    }
}

Courier *courier_new(Settings *settings, History *history, const atomic_bool *cancelled)
{
    Courier *courier = g_new(Courier, 1);
    *courier = (Courier){
        .history = history,
        .cancelled = cancelled,
        .settings = settings,
        .work = {ACCOUNT_WORK, 0},
        .phase = g_random_double(),
        .last_failures = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };
    schedule_init(&courier->schedule);
    add_backlog(courier);
    return courier;
}

static void end_batch(Courier *courier)
{
    g_clear_pointer(&courier->batch, batch_free);
    courier->current = NULL;
    courier->batch_bytes = 0;
    lease_end(&courier->work);
}

void courier_free(Courier *courier)
{
    if (!courier)
        return;
    end_batch(courier);
    profile_free(courier->newest_window);
    schedule_clear(&courier->schedule);
    g_hash_table_unref(courier->last_failures);
    client_free(courier->client);
    settings_free(courier->settings);
    g_free(courier);
}

void courier_hurry(Courier *courier)
{
    courier->schedule.paused_until_ns = courier->schedule.paced_until_ns = 0;
    for (guint i = 0; i < courier->schedule.deliveries->len; i++)
        ((Delivery *)courier->schedule.deliveries->pdata[i])->due_ns = 0;
}

void courier_reconfigure(Courier *courier, Settings *settings)
{
    g_clear_pointer(&courier->client, client_free);
    settings_free(courier->settings);
    courier->settings = settings;
    courier->schedule.failures = 0;
    courier->server_is_well = false;
    courier->next_warning_ns[WARNING_FAILURE] = 0;
    if (!settings->options.url) {
        *courier->stats.last_error = '\0';
        end_batch(courier);
    }
    courier_hurry(courier);
}

void courier_add_fresh(Courier *courier, const WindowName *name, const char *notes, Profile *window)
{
    int64_t now_ns = monotonic_ns(), interval_ns = courier->settings->options.interval_ns;
    Delivery *delivery = schedule_add(&courier->schedule, name, receipts_parse(notes));
    delivery->due_ns = now_ns + (int64_t)(courier->phase * SPREAD * interval_ns);
    delivery->fresh_until_ns = now_ns + 2 * interval_ns;

    profile_free(courier->newest_window);
    courier->newest_window = window;
    courier->newest = delivery;
}

static void settle(Courier *courier, Delivery *delivery)
{
    if (delivery == courier->current)
        end_batch(courier);
    if (delivery == courier->newest) {
        g_clear_pointer(&courier->newest_window, profile_free);
        courier->newest = NULL;
    }
    outbox_settle(courier->history, &delivery->name);
    schedule_remove(&courier->schedule, delivery);
}

static void expire(Courier *courier, Delivery *delivery, const char *reason)
{
    if (may_warn(courier, WARNING_LOSS))
        g_warning("profiles expire without being delivered: %s", reason);
    courier->stats.expired += delivery->open_parts;
    settle(courier, delivery);
}

/* Why the window will never be delivered, or NULL. The time that it must wait for the server's
 * clock does not count as age, unless that is too long to wait. */
static const char *expiry(const Delivery *delivery, const PushOptions *options, int64_t now_ns)
{
    int64_t age_ns = now_ns - delivery->name.start_ns;
    int64_t lead_ns = receipts_clock_lead(delivery->receipts);
    if (lead_ns > MAX_CLOCK_LEAD_NS)
        return ABS(age_ns) > options->max_age_ns
                   ? "this host's clock was more than a day ahead of the server's"
                   : NULL;
    if (age_ns <= options->max_age_ns + lead_ns)
        return NULL;
    return options->url ? "they are past the server's age limit"
                        : "they are past max-age, and no server's URL is set";
}

static void expire_old(Courier *courier)
{
    int64_t now_ns = realtime_ns();
    for (guint i = courier->schedule.deliveries->len; i-- > 0;) {
        Delivery *delivery = courier->schedule.deliveries->pdata[i];
        const char *cause = expiry(delivery, &courier->settings->options, now_ns);
        g_autofree char *reason =
            cause ? g_strconcat(cause, ". They stay in the history.", NULL) : NULL;
        if (reason)
            expire(courier, delivery, reason);
    }
}

/* What a window takes to decode is enough to encode it, and to send each part once it is. */
static bool await_memory(Courier *courier, Delivery *delivery)
{
    const Profile *kept = delivery == courier->newest ? courier->newest_window : NULL;
    size_t bytes = kept ? profile_work_bytes(kept) - profile_bytes(kept)
                        : outbox_read_bytes(courier->history, &delivery->name);
    bytes = MIN(bytes + CONNECTIONS_BYTES, memory_floor(ACCOUNT_WORK));
    return lease_await(&courier->work, bytes, bytes, MEMORY_PATIENCE_NS);
}

static bool begin_batch(Courier *courier, Delivery *delivery)
{
    end_batch(courier);
    if (!await_memory(courier, delivery))
        return false;
    g_autoptr(GError) error = NULL;
    Profile *window = delivery == courier->newest && courier->newest_window
                          ? g_steal_pointer(&courier->newest_window)
                          : outbox_load(courier->history, &delivery->name, &error);
    if (g_error_matches(error, SMOLDER_ERROR, ERROR_NOT_FOUND))
        expire(courier, delivery, "their window is no longer in the history");
    else if (error)
        schedule_defer(delivery, monotonic_ns(), courier->settings->options.max_backoff_ns);
    if (!window) {
        end_batch(courier);
        return false;
    }

    courier->current = delivery;
    courier->batch_bytes = profile_bytes(window);
    courier->batch = batch_new(window, delivery->receipts, courier->last_failures);
    delivery->open_parts = batch_remaining(courier->batch);
    return true;
}

static void record(Courier *courier, const Part *part, PartState state)
{
    Delivery *delivery = courier->current;
    g_autofree char *line =
        receipts_record(delivery->receipts, part->series->key, part->number, state);
    outbox_note(courier->history, &delivery->name, line);
    delivery->open_parts += state == PART_SPLIT ? 1 : -1;
}

static void give_up(Courier *courier, const Part *part, PartState state, const char *reason)
{
    ++*(state == PART_EXPIRED ? &courier->stats.expired : &courier->stats.rejected);
    g_strlcpy(courier->stats.last_error, reason, sizeof courier->stats.last_error);
    if (may_warn(courier, WARNING_LOSS))
        g_warning("the server does not take a profile of %s, which stays in the history: %s",
                  part->series->name, reason);
    record(courier, part, state);
}

static void split(Courier *courier, const Part *part, const char *reason)
{
    if (!part_can_split(part->series, part->number)) {
        give_up(courier, part, PART_REJECTED, reason);
        return;
    }
    record(courier, part, PART_SPLIT);
    batch_split(courier->batch, part);
}

static void count_success(Courier *courier, const Part *part, const Request *request)
{
    if (courier->warned_of_failure)
        g_message("pushes to %s succeed again", courier->settings->options.url);
    courier->warned_of_failure = false;
    courier->stats.sent++;
    courier->stats.bytes_sent += g_bytes_get_size(request->body);
    courier->stats.last_success_ns = realtime_ns();
    *courier->stats.last_error = '\0';
    g_hash_table_remove(courier->last_failures, &part->series->key);
    record(courier, part, PART_SENT);
}

static void count_failure(Courier *courier, const Part *part, const Answer *answer)
{
    const PushOptions *options = &courier->settings->options;
    const uint64_t *key = &part->series->key;
    if (g_hash_table_size(courier->last_failures) >= MAX_FAILED_SERIES)
        g_hash_table_remove_all(courier->last_failures);
    g_hash_table_insert(courier->last_failures, g_memdup2(key, sizeof *key),
                        GSIZE_TO_POINTER(++courier->stats.failures));

    g_strlcpy(courier->stats.last_error, answer->message, sizeof courier->stats.last_error);
    if (*courier->cancelled || !may_warn(courier, WARNING_FAILURE))
        return;
    g_warning("cannot push to %s, and will try again: %s", options->url, answer->message);
    courier->warned_of_failure = true;
}

static void take_answer(size_t index, const Answer *answer, void *context)
{
    Volley *volley = context;
    Courier *courier = volley->courier;
    const Part *part = &g_array_index(volley->parts, Part, index);
    volley->failures += answer->verdict == VERDICT_RETRY;
    if (answer->verdict == VERDICT_RETRY) {
        volley->retry_after_ns = MAX(volley->retry_after_ns, answer->retry_after_ns);
        count_failure(courier, part, answer);
    } else if (answer->verdict == VERDICT_TOO_NEW) {
        volley->is_too_new = true;
        volley->latest_ns = answer->latest_ns;
        courier->stats.failures++;
        g_strlcpy(courier->stats.last_error, answer->message, sizeof courier->stats.last_error);
    } else if (answer->verdict == VERDICT_STORED) {
        count_success(courier, part, volley->requests->pdata[index]);
    } else if (answer->verdict == VERDICT_TOO_LARGE) {
        split(courier, part, answer->message);
    } else {
        give_up(courier, part, answer->verdict == VERDICT_TOO_OLD ? PART_EXPIRED : PART_REJECTED,
                answer->message);
    }
}

/* The limit on bytes keeps a volley within the server's burst. A server that has not shown itself
 * well gets a single request. */
static void fill_volley(Courier *courier, Volley *volley)
{
    const PushOptions *options = &courier->settings->options;
    unsigned max_parts = courier->server_is_well ? options->max_requests : 1;
    size_t enough_bytes = MIN(options->rate, options->max_profile_bytes) / 2;
    while (batch_remaining(courier->batch) && volley->parts->len < max_parts &&
           volley->bytes <= enough_bytes) {
        Part part = batch_take(courier->batch);
        g_autoptr(GBytes) pprof =
            part_encode(part.series, part.number, options->keep_scopes, options->max_samples);
        if (!pprof || g_bytes_get_size(pprof) > options->max_profile_bytes) {
            split(courier, &part, "it cannot be split to fit the limits that are set");
            continue;
        }
        g_array_append_val(volley->parts, part);
        g_ptr_array_add(volley->requests, request_new(options, part.series, part.number, pprof));
        volley->bytes += g_bytes_get_size(pprof);
    }
}

static void hold_until_taken(Courier *courier, Delivery *delivery, int64_t latest_ns,
                             int64_t now_ns)
{
    int64_t start_ns = delivery->name.start_ns;
    schedule_hold(delivery, now_ns, start_ns - latest_ns,
                  courier->settings->options.max_backoff_ns);
    if (receipts_clock_lead(delivery->receipts))
        return;
    int64_t lead_ns = MAX(MAX(start_ns, realtime_ns()) - latest_ns, 1);
    g_autofree char *line = receipts_record_clock_lead(delivery->receipts, lead_ns);
    outbox_note(courier->history, &delivery->name, line);
}

/* One refusal tells of every window that is as new, so those need not each be tried. */
static void hold_too_new(Courier *courier, int64_t latest_ns)
{
    int64_t now_ns = monotonic_ns();
    for (guint i = 0; i < courier->schedule.deliveries->len; i++) {
        Delivery *delivery = courier->schedule.deliveries->pdata[i];
        if (delivery == courier->current || delivery->name.start_ns >= latest_ns)
            hold_until_taken(courier, delivery, latest_ns, now_ns);
    }
    if (may_warn(courier, WARNING_CLOCK))
        g_warning("the server refuses profiles as too new, and they wait: this host's clock is "
                  "ahead of the server's by %s or more. Set the clock that is wrong.",
                  quantity_of_ns(receipts_clock_lead(courier->current->receipts)).text);
    end_batch(courier);
}

static void send_volley(Courier *courier)
{
    const PushOptions *options = &courier->settings->options;
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(Part));
    g_autoptr(GPtrArray) requests = g_ptr_array_new_with_free_func((GDestroyNotify)request_free);
    Volley volley = {.courier = courier, .parts = parts, .requests = requests};
    fill_volley(courier, &volley);
    if (!parts->len)
        return;

    if (!courier->client)
        courier->client = client_new(options, courier->cancelled);
    client_send(courier->client, (Request **)requests->pdata, requests->len, take_answer, &volley);
    courier->server_is_well = !volley.failures && !volley.is_too_new;
    if (volley.failures < parts->len)
        schedule_answered(&courier->schedule, monotonic_ns(),
                          volley.bytes * NS_PER_S / options->rate);
    if (volley.failures)
        schedule_failed(&courier->schedule, courier->current, monotonic_ns(), volley.retry_after_ns,
                        options->max_backoff_ns);
    if (volley.is_too_new)
        hold_too_new(courier, volley.latest_ns);
}

static void advance(Courier *courier, Delivery *delivery)
{
    if (delivery != courier->current && !begin_batch(courier, delivery))
        return;
    send_volley(courier);

    if (!delivery->open_parts) {
        settle(courier, delivery);
    } else if (courier->batch && !batch_remaining(courier->batch)) {
        schedule_defer(delivery, monotonic_ns(), courier->settings->options.max_backoff_ns);
        end_batch(courier);
    }
}

int64_t courier_step(Courier *courier)
{
    expire_old(courier);
    if (!courier->settings->options.url)
        return courier->schedule.deliveries->len
                   ? monotonic_ns() + courier->settings->options.interval_ns
                   : NEVER;
    int64_t wake_ns;
    Delivery *delivery = schedule_next(&courier->schedule, monotonic_ns(), &wake_ns);
    if (delivery)
        advance(courier, delivery);
    else if (wake_ns > monotonic_ns() + MAX_IDLE_BATCH_NS)
        end_batch(courier);
    return wake_ns;
}

PushStats courier_stats(const Courier *courier)
{
    PushStats stats = courier->stats;
    for (guint i = 0; i < courier->schedule.deliveries->len; i++) {
        const Delivery *delivery = courier->schedule.deliveries->pdata[i];
        stats.pending += delivery->open_parts;
        stats.clock_lead_ns = receipts_clock_lead(delivery->receipts) ?: stats.clock_lead_ns;
    }
    return stats;
}

size_t courier_bytes(const Courier *courier)
{
    return courier->batch_bytes +
           (courier->newest_window ? profile_bytes(courier->newest_window) : 0);
}
