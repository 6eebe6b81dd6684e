/* replay_history STATE_DIR MAX_SIZE POOL START PHASE...
 *
 * Lives through days in seconds: from the Unix time START, it appends windows to the history and
 * maintains it as the daemon does, within the default memory limit. A PHASE is
 * SECONDS:WINDOW_SECONDS:SAMPLES_IN_A_WINDOW[:WEIGHT_OF_EACH].
 *
 * The samples are those of POOL, a real profile, dealt out in a random order. None comes twice
 * until all have. Files share nothing, so they are as diverse as a real host's if the pool has more
 * samples than one file covers.
 *
 * It prints JSON: what is left of each phase at the end, and what the history has cost. */
#include <jansson.h>

#include "base/lease.h"
#include "base/pages.h"
#include "format/pprof.h"
#include "history/stored.h"
#include "tests/tools/peak.h"

#define PERIOD_NS (NS_PER_S / 49)
#define MEMORY_LIMIT (64 * MIB)
#define FIXED_MEMORY (13 * MIB) /* as on a small host */
#define MAX_DEPTH 2048

enum {
    ARG_STATE_DIR = 1,
    ARG_MAX_SIZE,
    ARG_POOL,
    ARG_START,
    ARG_PHASES
};

typedef struct {
    Profile *profile;
    GPtrArray *stacks, *samples; /* of Sample; the second has each as often as it was seen */
    size_t next;
} Pool;

static void add_to_pool(const Sample *sample, void *context)
{
    Pool *pool = context;
    size_t scope_bytes = sample->scope_count * sizeof(Label);
    size_t frame_bytes = sample->frame_count * sizeof(FrameId);
    Sample *copy = g_malloc(sizeof *copy + scope_bytes + frame_bytes);
    *copy = *sample;
    copy->scopes = memcpy(copy + 1, sample->scopes, scope_bytes);
    copy->frames = memcpy((char *)(copy + 1) + scope_bytes, sample->frames, frame_bytes);
    g_assert_cmpuint(sample->frame_count, <=, MAX_DEPTH);
    g_ptr_array_add(pool->stacks, copy);
    for (int64_t i = 0; i < sample->values[COLUMN_SAMPLES]; i++)
        g_ptr_array_add(pool->samples, copy);
}

static Pool pool_read(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, &error);
    g_assert_no_error(error);
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    Pool pool = {pprof_decode(bytes, NULL, &error), g_ptr_array_new(), g_ptr_array_new(), 0};
    g_assert_no_error(error);
    profile_visit_all(pool.profile, add_to_pool, &pool);

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    void **samples = pool.samples->pdata;
    for (guint i = pool.samples->len; i > 1; i--) {
        void **other = &samples[g_rand_int_range(random, 0, i)], *last = samples[i - 1];
        samples[i - 1] = *other;
        *other = last;
    }
    return pool;
}

static Profile *deal_window(Pool *pool, size_t samples, int64_t weight)
{
    Profile *window = profile_new(CAPTURE_COLUMNS, CPU_COLUMN_COUNT);
    g_autofree FrameId *known = g_new0(FrameId, profile_frame_count(pool->profile));
    for (size_t i = 0; i < samples; i++) {
        Sample sample = *(Sample *)pool->samples->pdata[pool->next++ % pool->samples->len];
        FrameId frames[MAX_DEPTH];
        for (size_t depth = 0; depth < sample.frame_count; depth++) {
            FrameId id = sample.frames[depth];
            if (!known[id]) {
                Frame frame = profile_frame(pool->profile, id);
                known[id] = 1 + profile_intern_frame(window, &frame);
            }
            frames[depth] = known[id] - 1;
        }
        size_t count;
        const Label *labels = profile_service_labels(pool->profile, sample.service, &count);
        const char *name = profile_service_name(pool->profile, sample.service);
        sample.service = profile_intern_service(window, name, labels, count);
        sample.frames = frames;
        sample.values = (int64_t[]){weight, weight * PERIOD_NS};
        profile_add(window, &sample);
    }
    return window;
}

/* Equal for equal counts of equal stacks of names, however they are spread over windows. */
typedef struct {
    uint64_t samples, hash, stacks, files;
    const Profile *window;
    uint32_t *frame_hashes;
} Digest;

static uint64_t stir(uint64_t hash, uint32_t number)
{
    hash = (hash ^ number) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static void digest_sample(const Sample *sample, void *context)
{
    Digest *digest = context;
    uint64_t hash = g_str_hash(profile_service_name(digest->window, sample->service));
    for (size_t i = 0; i < sample->scope_count; i++)
        hash = stir(hash, g_str_hash(sample->scopes[i].value));
    for (size_t i = 0; i < sample->frame_count; i++)
        hash = stir(hash, digest->frame_hashes[sample->frames[i]]);
    digest->samples += sample->values[COLUMN_SAMPLES];
    digest->hash += hash * sample->values[COLUMN_SAMPLES];
    digest->stacks++;
}

static bool digest_window(Profile *window, G_GNUC_UNUSED size_t index, G_GNUC_UNUSED size_t count,
                          void *context)
{
    Digest *digest = context;
    g_autofree uint32_t *hashes = g_new(uint32_t, profile_frame_count(window));
    for (FrameId id = 0; id < profile_frame_count(window); id++)
        hashes[id] = g_str_hash(profile_frame(window, id).function);
    digest->window = window;
    digest->frame_hashes = hashes;
    digest->files++;
    profile_visit_all(window, digest_sample, digest);
    return true;
}

typedef struct {
    Pool pool;
    History *history;
    int64_t now_ns;
    double cpu_seconds;
    size_t maintain_peak;
} Replay;

typedef struct {
    int64_t start_ns, end_ns;
    Digest fed;
} Phase;

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / NS_PER_S;
}

static bool maintain(Replay *replay)
{
    size_t before = reset_peak();
    replay->cpu_seconds -= cpu_seconds();
    bool is_done = history_maintain(replay->history);
    replay->cpu_seconds += cpu_seconds();
    size_t peak = status_bytes("VmHWM:");
    replay->maintain_peak = MAX(replay->maintain_peak, peak - MIN(peak, before));
    return is_done;
}

static Phase live(Replay *replay, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, ":", 4);
    g_assert_cmpuint(g_strv_length(words), >=, 3);
    int64_t window_ns = g_ascii_strtoll(words[1], NULL, 10) * NS_PER_S;
    size_t samples = g_ascii_strtoull(words[2], NULL, 10);
    int64_t weight = words[3] ? g_ascii_strtoll(words[3], NULL, 10) : 1;
    Phase phase = {.start_ns = replay->now_ns,
                   .end_ns = replay->now_ns + g_ascii_strtoll(words[0], NULL, 10) * NS_PER_S};
    for (; replay->now_ns < phase.end_ns; replay->now_ns += window_ns) {
        g_autoptr(Profile) window = deal_window(&replay->pool, samples, weight);
        *profile_info(window) = (ProfileInfo){
            .start_ns = replay->now_ns, .duration_ns = window_ns, .period_ns = PERIOD_NS};
        digest_window(window, 0, 0, &phase.fed);
        replay->cpu_seconds -= cpu_seconds();
        history_append(replay->history, window);
        replay->cpu_seconds += cpu_seconds();
        g_clear_pointer(&window, profile_free);
        maintain(replay);
    }
    return phase;
}

typedef struct {
    Digest kept;
    size_t most_stated, most_excess; /* of the memory that a file takes to read */
} Reading;

static bool read_stored(StoredWindow *stored, size_t index, size_t count, void *context)
{
    Reading *reading = context;
    size_t stated = stored_read_bytes(stored), allowed = reset_peak() + stated;
    g_autoptr(Profile) window = stored_load(stored);
    size_t peak = status_bytes("VmHWM:");
    reading->most_stated = MAX(reading->most_stated, stated);
    reading->most_excess = MAX(reading->most_excess, peak - MIN(peak, allowed));
    return digest_window(window, index, count, &reading->kept);
}

static json_t *describe_phase(History *history, const Phase *phase)
{
    Reading reading = {0};
    Span span = {history, phase->start_ns, phase->end_ns, READ_FULLY};
    history_visit_stored(&span, read_stored, &reading);
    const Digest *kept = &reading.kept;
    return json_pack("{sI sI sb sI sI sI sI}", "fed", phase->fed.samples, "kept", kept->samples,
                     "has_every_stack", kept->hash == phase->fed.hash, "stacks", kept->stacks,
                     "files", kept->files, "read_bytes", reading.most_stated, "read_excess",
                     reading.most_excess);
}

static json_int_t written_bytes(void)
{
    g_autofree char *text = NULL;
    g_assert_true(g_file_get_contents("/proc/self/io", &text, NULL, NULL));
    return g_ascii_strtoll(strstr(text, "wchar:") + strlen("wchar:"), NULL, 10);
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, >, ARG_PHASES);
    pages_back_large_blocks();
    HistoryOptions options = {.state_dir = argv[ARG_STATE_DIR]};
    Replay replay = {.pool = pool_read(argv[ARG_POOL]),
                     .now_ns = g_ascii_strtoll(argv[ARG_START], NULL, 10) * NS_PER_S};
    g_autoptr(GError) error = NULL;
    if (!parse_size(argv[ARG_MAX_SIZE], &options.max_bytes, &error) ||
        !memory_set_limit(MEMORY_LIMIT, FIXED_MEMORY, &error) ||
        !(replay.history = history_open(&options, &error)))
        g_error("%s", error->message);

    g_autofree Phase *phases = g_new(Phase, argc);
    for (int i = ARG_PHASES; i < argc; i++)
        phases[i] = live(&replay, argv[i]);
    while (!maintain(&replay))
        continue;

    json_t *described = json_array();
    for (int i = ARG_PHASES; i < argc; i++)
        json_array_append_new(described, describe_phase(replay.history, &phases[i]));
    HistoryStats stats = history_stats(replay.history);
    json_auto_t *result =
        json_pack("{so sI sI sI sf sI sI sI}", "phases", described, "bytes", stats.bytes,
                  "max_bytes", stats.max_bytes, "files", stats.windows, "cpu_seconds",
                  replay.cpu_seconds, "written_bytes", written_bytes(), "maintain_peak",
                  replay.maintain_peak, "work_floor", memory_floor(ACCOUNT_WORK));
    json_dumpf(result, stdout, 0);
    putchar('\n');
    history_free(replay.history);
    return 0;
}
