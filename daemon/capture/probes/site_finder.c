#include "capture/probes/site_finder.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/runtimes/runtimes.h"
#include "symbolizer/probe_site.h"

#define LEAST_ROOM_BYTES (8 * MIB)
#define ANSWER_BYTES (256 * KIB)
#define MEMORY_PATIENCE_NS (10 * NS_PER_S)
#define MAX_KNOWN_FILES 4096

typedef struct {
    uint64_t id;
    GArray *offsets;
    bool moves_code, has_hinted;
} KnownFile;

struct SiteFinder {
    Sampler *sampler;
    Symbolizer *symbolizer;
    size_t most_bytes;
    Lease lease;
    char **patterns;
    GHashTable *files;
    uint64_t matched, indirect;
    size_t site_count;
    char *_Atomic unread;
};

static void free_known_file(void *data)
{
    g_array_unref(((KnownFile *)data)->offsets);
    g_free(data);
}

SiteFinder *site_finder_new(Sampler *sampler, const SymbolizerOptions *options, char **patterns)
{
    SiteFinder *finder = g_new(SiteFinder, 1);
    *finder = (SiteFinder){
        sampler,
        symbolizer_new(options),
        options->memory_bytes,
        {ACCOUNT_WORK, 0},
        patterns,
        .files = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_known_file)};
    sampler_clear_sites(sampler);
    return finder;
}

void site_finder_rest(SiteFinder *finder)
{
    symbolizer_rest(finder->symbolizer);
    lease_end(&finder->lease);
}

void site_finder_free(SiteFinder *finder)
{
    site_finder_rest(finder);
    symbolizer_free(finder->symbolizer);
    g_hash_table_unref(finder->files);
    g_free(finder->unread);
    g_free(finder);
}

/* The limit has no place for a third child, so the lease pays for all of it. */
static bool await_room(SiteFinder *finder, GError **error)
{
    size_t own = SYMBOLIZER_IDLE_BYTES + ANSWER_BYTES;
    size_t least = MIN(own + LEAST_ROOM_BYTES, memory_floor(ACCOUNT_WORK));
    if (!finder->lease.bytes &&
        !lease_await(&finder->lease, least, MAX(least, own + finder->most_bytes),
                     MEMORY_PATIENCE_NS))
        return memory_fail_as_busy(error);
    symbolizer_set_room(finder->symbolizer, finder->lease.bytes - MIN(own, finder->lease.bytes),
                        ANSWER_BYTES);
    return true;
}

static bool identify(Sampler *sampler, int path_fd, struct file_identity *identity)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", path_fd);
    g_auto(Fd) fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return false;
    bool is_known = sampler_identify(sampler, page, identity);
    munmap(page, 1);
    return is_known;
}

/* Whether a call or a block begins there. */
static bool opens(const SiteFinder *finder, uint32_t site)
{
    return site & SITE_ENTERS && (finder->patterns || SITE_FUNCTION(site) != TAKES_BLOCK);
}

/* Those go last, so that what is seen to begin is seen to end. A failure adds none. */
static bool add_sites(SiteFinder *finder, const SymbolFile *file, GBytes *answer, GArray *offsets,
                      GError **error)
{
    const SiteList *list = g_bytes_get_data(answer, NULL);
    size_t count = (g_bytes_get_size(answer) - sizeof(*list)) / sizeof(*list->sites);
    finder->matched |= list->matched;
    finder->indirect |= list->indirect;
    if (finder->site_count + count > MAX_SITES)
        return fail_as(error, ERROR_USAGE,
                       "these functions need more than the limit of %d probes. Name fewer.",
                       MAX_SITES);
    finder->site_count += count;
    struct file_identity identity;
    guint first = offsets->len;
    bool is_added = !count || identify(finder->sampler, file->fd, &identity);
    for (const ProbeSite *each = list->sites; is_added && each < list->sites + count; each++) {
        is_added = sampler_add_site(finder->sampler, &identity.key, *each);
        bool is_probed = false;
        for (guint i = 0; i < first; i++)
            is_probed |= g_array_index(offsets, uint64_t, i) == each->offset;
        if (!is_probed)
            g_array_insert_vals(offsets, opens(finder, each->site) ? offsets->len : first,
                                &(uint64_t){each->offset}, 1);
    }
    if (is_added)
        return true;
    g_array_set_size(offsets, first);
    g_autofree char *path = text_printable(file->path);
    return fail_errno(error, "cannot prepare the probes in %s", path);
}

const GArray *site_finder_offsets(SiteFinder *finder, const MappedFile *mapped, GError **error)
{
    const SymbolFile *file = &mapped->file;
    KnownFile *known = g_hash_table_lookup(finder->files, &file->id);
    if (known)
        return known->offsets;
    if (g_hash_table_size(finder->files) == MAX_KNOWN_FILES) {
        fail(error, "the processes have more than the limit of %d files.", MAX_KNOWN_FILES);
        return NULL;
    }
    if (!await_room(finder, error))
        return NULL;
    known = g_new(KnownFile, 1);
    *known = (KnownFile){file->id, .offsets = g_array_new(false, false, sizeof(uint64_t))};
    g_hash_table_insert(finder->files, &known->id, known);

    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) answer = symbolizer_sites(finder->symbolizer, file, finder->patterns, &cause);
    known->moves_code = answer && ((const SiteList *)g_bytes_get_data(answer, NULL))->moves_code;
    if (!answer && !finder->unread && cause->code != SYMBOLIZER_ERROR_BAD_FILE)
        finder->unread =
            g_strdup_printf(" %s could not be searched: %s.", file->path, cause->message);
    return !answer || add_sites(finder, file, answer, known->offsets, error) ? known->offsets
                                                                             : NULL;
}

bool site_finder_moves_code(const SiteFinder *finder, const MappedFile *mapped)
{
    return ((KnownFile *)g_hash_table_lookup(finder->files, &mapped->file.id))->moves_code;
}

bool site_finder_add_caller(SiteFinder *finder, const MappedFile *mapped, uint64_t offset,
                            GError **error)
{
    KnownFile *known = g_hash_table_lookup(finder->files, &mapped->file.id);
    if (!known || !await_room(finder, error))
        return false;
    guint before = known->offsets->len;
    g_autoptr(GBytes) answer =
        symbolizer_caller_site(finder->symbolizer, &mapped->file, offset, NULL);
    return answer && add_sites(finder, &mapped->file, answer, known->offsets, error) &&
           known->offsets->len > before;
}

const char *site_finder_unread(const SiteFinder *finder)
{
    return finder->unread;
}

typedef struct {
    SiteFinder *finder;
    const char *pattern;
    GPtrArray *nearest;
    bool is_inlined, is_indirect;
    const Runtime *runtime; /* or NULL */
} Hints;

static void gather_hints(const MappedFile *mapped, void *context)
{
    Hints *hints = context;
    KnownFile *known = g_hash_table_lookup(hints->finder->files, &mapped->file.id);
    if (!known || known->has_hinted || !await_room(hints->finder, NULL))
        return;
    known->has_hinted = true;
    Symbolizer *symbolizer = hints->finder->symbolizer;
    g_auto(GStrv) nearest = symbolizer_nearest(symbolizer, &mapped->file, hints->pattern);
    for (char **hint = nearest; *hint; hint++)
        if (**hint && !g_str_equal(*hint + 1, hints->pattern) &&
            !g_ptr_array_find_with_equal_func(hints->nearest, *hint, g_str_equal, NULL))
            g_ptr_array_add(hints->nearest, g_strdup(*hint));
    struct runtime_facts facts;
    if (!hints->runtime && symbolizer_runtime(symbolizer, &mapped->file, &facts, NULL))
        hints->runtime = RUNTIMES[facts.runtime];
    if (!hints->is_inlined)
        hints->is_inlined = symbolizer_is_inlined(symbolizer, &mapped->file, hints->pattern);
}

static int compare_hints(const void *a, const void *b)
{
    return hint_order(*(char *const *)a, *(char *const *)b);
}

static bool refuse(const Hints *hints, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (hints->is_indirect)
        g_string_printf(text,
                        "\"%s\" stands for one of several functions, by the processor. Time the "
                        "one that a CPU profile shows.",
                        hints->pattern);
    else if (hints->is_inlined)
        g_string_printf(text,
                        "\"%s\" has been inlined wherever it is called, so it has no entry to "
                        "probe. Time a caller, or build it without inlining.",
                        hints->pattern);
    else
        g_string_printf(text, "no function that can be probed matches \"%s\".", hints->pattern);
    bool is_unknown = !hints->is_inlined && !hints->is_indirect;
    if (is_unknown && hints->runtime)
        g_string_append_printf(text,
                               " Functions in %s are interpreted or compiled as they run, "
                               "and only native ones can be timed.",
                               hints->runtime->title);
    g_ptr_array_sort(hints->nearest, compare_hints);
    char **nearest = (char **)hints->nearest->pdata;
    for (guint i = 0; i < MIN(hints->nearest->len, MAX_NEAREST) && *nearest[i] <= **nearest + 1;
         i++)
        g_string_append_printf(text, "%s%s", i ? ", " : " Nearest: ", nearest[i] + 1);
    if (hints->nearest->len)
        g_string_append_c(text, '.');
    else if (is_unknown && !hints->runtime)
        g_string_append(text, " The file may lack symbols, or not be loaded yet.");
    g_autofree char *printable =
        text_printable(g_string_append(text, hints->finder->unread ?: "")->str);
    return fail_as(error, ERROR_NOT_FOUND, "--time: %s", printable);
}

bool site_finder_check(SiteFinder *finder, Revisit revisit, void *subject, GError **error)
{
    if (!finder->patterns) {
        g_autofree char *unread = text_printable(finder->unread ?: "");
        return finder->matched ||
               fail_as(error, ERROR_NOT_FOUND,
                       "--alloc: there is no malloc to probe, as in a Go program or a static one "
                       "without symbols. --memory needs none.%s",
                       unread);
    }
    for (int i = 0; finder->patterns[i]; i++) {
        bool is_indirect = finder->indirect >> i & 1;
        if (finder->matched >> i & 1 && !is_indirect)
            continue;
        g_autoptr(GPtrArray) nearest = g_ptr_array_new_with_free_func(g_free);
        Hints hints = {finder, finder->patterns[i], .nearest = nearest, .is_indirect = is_indirect};
        revisit(subject, gather_hints, &hints);
        return refuse(&hints, error);
    }
    return true;
}
