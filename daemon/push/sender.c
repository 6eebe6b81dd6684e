#include "push/sender.h"

#include <malloc.h>

#include "format/quantity.h"
#include "history/outbox.h"
#include "history/stored.h"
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

struct Sender {
    History *history;
    const atomic_bool *cancelled;
    Settings *settings;
    Client *client; /* made at the first request */
    double phase;   /* this host's moment within the interval, from 0 to 1 */
    Schedule schedule;

    Delivery *current; /* the window of `batch` */
    Batch *batch;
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
    Sender *sender;
    GArray *parts;       /* Part */
    GPtrArray *requests; /* Request, one for each part */
    size_t bytes;        /* uncompressed */
    unsigned failures;
    int64_t retry_after_ns;
    bool is_too_new;
    int64_t latest_ns; /* as in Answer */
} Volley;

/* The counters have the rest. */
static bool may_warn(Sender *sender, WarningKind kind)
{
    int64_t now_ns = monotonic_ns();
    if (now_ns < sender->next_warning_ns[kind])
        return false;
    sender->next_warning_ns[kind] = now_ns + WARNING_GAP_NS;
    return true;
}

static void add_backlog(Sender *sender)
{
    WindowName name = {0};
    for (uint64_t number = 0;; number = name.last + 1) {
        g_autofree char *notes = outbox_next(sender->history, number, &name);
        if (!notes)
            return;
        Receipts *receipts = receipts_parse(notes);
        if (receipts) {
            g_ptr_array_add(sender->schedule.deliveries, delivery_new(&name, receipts));
            continue;
        }
        if (may_warn(sender, WARNING_LOSS))
            g_warning("a later release left windows undelivered; they stay in the history only");
        outbox_settle(sender->history, &name);
    }
}

Sender *sender_new(Settings *settings, History *history, const atomic_bool *cancelled)
{
    Sender *sender = g_new(Sender, 1);
    *sender = (Sender){
        .history = history,
        .cancelled = cancelled,
        .settings = settings,
        .work = {ACCOUNT_WORK, 0},
        .phase = g_random_double(),
        .last_failures = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };
    schedule_init(&sender->schedule);
    add_backlog(sender);
    return sender;
}

static void end_batch(Sender *sender)
{
    if (sender->batch) {
        g_clear_pointer(&sender->batch, batch_free);
        malloc_trim(0);
    }
    sender->current = NULL;
    lease_end(&sender->work);
}

void sender_free(Sender *sender)
{
    if (!sender)
        return;
    end_batch(sender);
    schedule_clear(&sender->schedule);
    g_hash_table_unref(sender->last_failures);
    client_free(sender->client);
    settings_unref(sender->settings);
    g_free(sender);
}

void sender_hurry(Sender *sender)
{
    sender->schedule.paused_until_ns = sender->schedule.paced_until_ns = 0;
    for (guint i = 0; i < sender->schedule.deliveries->len; i++)
        ((Delivery *)sender->schedule.deliveries->pdata[i])->due_ns = 0;
}

void sender_reconfigure(Sender *sender, Settings *settings)
{
    g_clear_pointer(&sender->client, client_free);
    settings_unref(sender->settings);
    sender->settings = settings;
    sender->schedule.failures = 0;
    sender->server_is_well = false;
    sender->next_warning_ns[WARNING_FAILURE] = 0;
    if (!settings->options.url) {
        *sender->stats.last_error = '\0';
        end_batch(sender);
    }
    sender_hurry(sender);
}

void sender_add_fresh(Sender *sender, Delivery *delivery)
{
    int64_t now_ns = monotonic_ns(), interval_ns = sender->settings->options.interval_ns;
    delivery->due_ns = now_ns + (int64_t)(sender->phase * SPREAD * interval_ns);
    delivery->fresh_until_ns = now_ns + 2 * interval_ns;

    GPtrArray *deliveries = sender->schedule.deliveries;
    for (guint i = 0; i < deliveries->len; i++)
        g_clear_pointer(&((Delivery *)deliveries->pdata[i])->window, profile_free);
    g_ptr_array_add(deliveries, delivery);
}

static void settle(Sender *sender, Delivery *delivery)
{
    if (delivery == sender->current)
        end_batch(sender);
    outbox_settle(sender->history, &delivery->name);
    g_ptr_array_remove(sender->schedule.deliveries, delivery);
}

static void expire(Sender *sender, Delivery *delivery, const char *reason)
{
    if (may_warn(sender, WARNING_LOSS))
        g_warning("profiles expire without being delivered: %s", reason);
    sender->stats.expired += delivery->receipts->open_count;
    settle(sender, delivery);
}

/* Why the window will never be delivered, or NULL. The time that it must wait for the server's
 * clock does not count as age, unless that is too long to wait. */
static const char *expiry(const Delivery *delivery, const PushOptions *options, int64_t now_ns)
{
    int64_t age_ns = now_ns - delivery->name.start_ns;
    int64_t lead_ns = delivery->receipts->clock_lead_ns;
    if (lead_ns > MAX_CLOCK_LEAD_NS)
        return ABS(age_ns) > options->max_age_ns
                   ? "this host's clock was more than a day ahead of the server's"
                   : NULL;
    if (age_ns <= options->max_age_ns + lead_ns)
        return NULL;
    return options->url ? "they are past the server's age limit"
                        : "they are past max-age, and no server's URL is set";
}

static void expire_old(Sender *sender)
{
    int64_t now_ns = realtime_ns();
    for (guint i = sender->schedule.deliveries->len; i-- > 0;) {
        Delivery *delivery = sender->schedule.deliveries->pdata[i];
        const char *cause = expiry(delivery, &sender->settings->options, now_ns);
        g_autofree char *reason =
            cause ? g_strconcat(cause, ". They stay in the history.", NULL) : NULL;
        if (reason)
            expire(sender, delivery, reason);
    }
}

/* What a window takes to decode is enough to encode it, and to send each part once it is. */
static bool await_memory(Sender *sender, const Profile *kept, const StoredWindow *stored)
{
    size_t bytes = kept     ? profile_work_bytes(kept) - profile_bytes(kept)
                   : stored ? stored_read_bytes(stored)
                            : 0;
    bytes = MIN(bytes + CONNECTIONS_BYTES, memory_floor(ACCOUNT_WORK));
    return lease_await(&sender->work, bytes, bytes, MEMORY_PATIENCE_NS);
}

static bool begin_batch(Sender *sender, Delivery *delivery)
{
    end_batch(sender);
    g_autoptr(StoredWindow) stored =
        delivery->window ? NULL : stored_open(sender->history, &delivery->name);
    if (!await_memory(sender, delivery->window, stored))
        return false;
    Profile *window = stored ? stored_load(stored) : g_steal_pointer(&delivery->window);
    if (!window) {
        end_batch(sender);
        if (outbox_holds(sender->history, &delivery->name))
            schedule_defer(delivery, monotonic_ns(), sender->settings->options.max_backoff_ns);
        else
            expire(sender, delivery, "their window is no longer in the history");
        return false;
    }

    sender->current = delivery;
    sender->batch = batch_new(window, delivery->receipts, sender->last_failures);
    delivery->receipts->open_count = sender->batch->parts->len;
    return true;
}

static void record(Sender *sender, const Part *part, PartState state)
{
    Delivery *delivery = sender->current;
    g_autofree char *line =
        receipts_record(delivery->receipts, part->series->key, part->number, state);
    outbox_note(sender->history, &delivery->name, line);
}

static void give_up(Sender *sender, const Part *part, PartState state, const char *reason)
{
    ++*(state == PART_EXPIRED ? &sender->stats.expired : &sender->stats.rejected);
    g_strlcpy(sender->stats.last_error, reason, sizeof sender->stats.last_error);
    if (may_warn(sender, WARNING_LOSS))
        g_warning("the server does not take a profile of %s, which stays in the history: %s",
                  part->series->name, reason);
    record(sender, part, state);
}

static void split(Sender *sender, const Part *part, const char *reason)
{
    if (!part_can_split(part->series, part->number)) {
        give_up(sender, part, PART_REJECTED, reason);
        return;
    }
    record(sender, part, PART_SPLIT);
    batch_split(sender->batch, part);
}

static void count_success(Sender *sender, const Part *part, const Request *request)
{
    if (sender->warned_of_failure)
        g_message("pushes to %s succeed again", sender->settings->options.url);
    sender->warned_of_failure = false;
    sender->stats.sent++;
    sender->stats.bytes_sent += g_bytes_get_size(request->body);
    sender->stats.last_success_ns = realtime_ns();
    *sender->stats.last_error = '\0';
    g_hash_table_remove(sender->last_failures, &part->series->key);
    record(sender, part, PART_SENT);
}

static void count_failure(Sender *sender, const Part *part, const Answer *answer)
{
    const PushOptions *options = &sender->settings->options;
    const uint64_t *key = &part->series->key;
    if (g_hash_table_size(sender->last_failures) >= MAX_FAILED_SERIES)
        g_hash_table_remove_all(sender->last_failures);
    g_hash_table_insert(sender->last_failures, g_memdup2(key, sizeof *key),
                        GSIZE_TO_POINTER(++sender->stats.failures));

    g_strlcpy(sender->stats.last_error, answer->message, sizeof sender->stats.last_error);
    if (*sender->cancelled || !may_warn(sender, WARNING_FAILURE))
        return;
    g_warning("cannot push to %s, and will try again: %s", options->url, answer->message);
    sender->warned_of_failure = true;
}

static void take_answer(size_t index, const Answer *answer, void *context)
{
    Volley *volley = context;
    Sender *sender = volley->sender;
    const Part *part = &g_array_index(volley->parts, Part, index);
    volley->failures += answer->verdict == VERDICT_RETRY;
    if (answer->verdict == VERDICT_RETRY) {
        volley->retry_after_ns = MAX(volley->retry_after_ns, answer->retry_after_ns);
        count_failure(sender, part, answer);
    } else if (answer->verdict == VERDICT_TOO_NEW) {
        volley->is_too_new = true;
        volley->latest_ns = answer->latest_ns;
        sender->stats.failures++;
        g_strlcpy(sender->stats.last_error, answer->message, sizeof sender->stats.last_error);
    } else if (answer->verdict == VERDICT_STORED) {
        count_success(sender, part, volley->requests->pdata[index]);
    } else if (answer->verdict == VERDICT_TOO_LARGE) {
        split(sender, part, answer->message);
    } else {
        give_up(sender, part, answer->verdict == VERDICT_TOO_OLD ? PART_EXPIRED : PART_REJECTED,
                answer->message);
    }
}

/* The limit on bytes keeps a volley within the server's burst. A server that has not shown itself
 * well gets a single request. */
static void fill_volley(Sender *sender, Volley *volley)
{
    const PushOptions *options = &sender->settings->options;
    unsigned max_parts = sender->server_is_well ? options->max_requests : 1;
    size_t enough_bytes = MIN(options->rate, options->max_profile_bytes) / 2;
    while (sender->batch->parts->len && volley->parts->len < max_parts &&
           volley->bytes <= enough_bytes) {
        Part part = batch_take(sender->batch);
        g_autoptr(GBytes) pprof = part_encode(sender->batch->encoder, part.series, part.number,
                                              options->keep_scopes, options->max_samples);
        if (!pprof || g_bytes_get_size(pprof) > options->max_profile_bytes) {
            split(sender, &part, "it cannot be split to fit the limits that are set");
            continue;
        }
        g_array_append_val(volley->parts, part);
        g_ptr_array_add(volley->requests, request_new(options, part.series, part.number, pprof));
        volley->bytes += g_bytes_get_size(pprof);
    }
}

static void hold_until_taken(Sender *sender, Delivery *delivery, int64_t latest_ns, int64_t now_ns)
{
    int64_t start_ns = delivery->name.start_ns;
    schedule_hold(delivery, now_ns, start_ns - latest_ns, sender->settings->options.max_backoff_ns);
    if (delivery->receipts->clock_lead_ns)
        return;
    int64_t lead_ns = MAX(MAX(start_ns, realtime_ns()) - latest_ns, 1);
    g_autofree char *line = receipts_record_clock_lead(delivery->receipts, lead_ns);
    outbox_note(sender->history, &delivery->name, line);
}

/* One refusal tells of every window that is as new, so those need not each be tried. */
static void hold_too_new(Sender *sender, int64_t latest_ns)
{
    int64_t now_ns = monotonic_ns();
    for (guint i = 0; i < sender->schedule.deliveries->len; i++) {
        Delivery *delivery = sender->schedule.deliveries->pdata[i];
        if (delivery == sender->current || delivery->name.start_ns >= latest_ns)
            hold_until_taken(sender, delivery, latest_ns, now_ns);
    }
    if (may_warn(sender, WARNING_CLOCK))
        g_warning("the server refuses profiles as too new, and they wait: this host's clock is "
                  "ahead of the server's by %s or more. Set the clock that is wrong.",
                  quantity_of_ns(sender->current->receipts->clock_lead_ns).text);
    end_batch(sender);
}

static void send_volley(Sender *sender)
{
    const PushOptions *options = &sender->settings->options;
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(Part));
    g_autoptr(GPtrArray) requests = g_ptr_array_new_with_free_func((GDestroyNotify)request_free);
    Volley volley = {.sender = sender, .parts = parts, .requests = requests};
    fill_volley(sender, &volley);
    if (!parts->len)
        return;

    if (!sender->client)
        sender->client = client_new(options, sender->cancelled);
    client_send(sender->client, (Request **)requests->pdata, requests->len, take_answer, &volley);
    sender->server_is_well = !volley.failures && !volley.is_too_new;
    if (volley.failures < parts->len)
        schedule_answered(&sender->schedule, monotonic_ns(),
                          volley.bytes * NS_PER_S / options->rate);
    if (volley.failures)
        schedule_failed(&sender->schedule, sender->current, monotonic_ns(), volley.retry_after_ns,
                        options->max_backoff_ns);
    if (volley.is_too_new)
        hold_too_new(sender, volley.latest_ns);
}

static void advance(Sender *sender, Delivery *delivery)
{
    if (delivery != sender->current && !begin_batch(sender, delivery))
        return;
    send_volley(sender);

    if (!delivery->receipts->open_count) {
        settle(sender, delivery);
    } else if (sender->batch && !sender->batch->parts->len) {
        schedule_defer(delivery, monotonic_ns(), sender->settings->options.max_backoff_ns);
        end_batch(sender);
    }
}

int64_t sender_step(Sender *sender)
{
    expire_old(sender);
    if (!sender->settings->options.url)
        return sender->schedule.deliveries->len
                   ? monotonic_ns() + sender->settings->options.interval_ns
                   : NEVER;
    int64_t wake_ns;
    Delivery *delivery = schedule_next(&sender->schedule, monotonic_ns(), &wake_ns);
    if (delivery)
        advance(sender, delivery);
    else if (wake_ns > monotonic_ns() + MAX_IDLE_BATCH_NS)
        end_batch(sender);
    return wake_ns;
}

PushStats sender_stats(const Sender *sender)
{
    PushStats stats = sender->stats;
    for (guint i = 0; i < sender->schedule.deliveries->len; i++) {
        const Delivery *delivery = sender->schedule.deliveries->pdata[i];
        stats.pending += delivery->receipts->open_count;
        stats.clock_lead_ns = delivery->receipts->clock_lead_ns ?: stats.clock_lead_ns;
    }
    return stats;
}

size_t sender_bytes(const Sender *sender)
{
    size_t bytes = sender->batch ? profile_bytes(sender->batch->window) : 0;
    for (guint i = 0; i < sender->schedule.deliveries->len; i++) {
        const Delivery *delivery = sender->schedule.deliveries->pdata[i];
        bytes += delivery->window ? profile_bytes(delivery->window) : 0;
    }
    return bytes;
}
