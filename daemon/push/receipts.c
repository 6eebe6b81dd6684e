#include "push/receipts.h"

#include <inttypes.h>

#include "push/series.h"

#define FORMAT_NAME "smolder-delivery"
#define FORMAT_VERSION "1"
#define MAX_SERIES 1000000

static const char *const STATE_NAMES[] = {
    [PART_SENT] = "sent",
    [PART_REJECTED] = "rejected",
    [PART_EXPIRED] = "expired",
    [PART_SPLIT] = "split",
};

struct Receipts {
    GHashTable *states; /* "KEY PART" to PartState */
    int64_t open_count;
};

static char *part_name(uint64_t series_key, unsigned part)
{
    return g_strdup_printf("%016" PRIx64 " %u", series_key, part);
}

static void set_state(Receipts *receipts, uint64_t series_key, unsigned part, PartState state)
{
    if (g_hash_table_insert(receipts->states, part_name(series_key, part), GINT_TO_POINTER(state)))
        receipts->open_count += state == PART_SPLIT ? 1 : -1;
}

char *receipts_first_notes(unsigned series_count)
{
    return g_strdup_printf(FORMAT_NAME " " FORMAT_VERSION "\nprofiles %u\n", series_count);
}

static void parse_receipt(Receipts *receipts, char **words)
{
    guint64 key, part;
    if (!g_ascii_string_to_unsigned(words[1], 16, 0, UINT64_MAX, &key, NULL) ||
        !g_ascii_string_to_unsigned(words[2], 10, WHOLE_SERIES, MAX_PART, &part, NULL))
        return;
    for (PartState state = PART_SENT; state <= PART_SPLIT; state++)
        if (g_str_equal(words[0], STATE_NAMES[state]) &&
            (state != PART_SPLIT || 2 * part < MAX_PART))
            set_state(receipts, key, part, state);
}

/* False if the line names a later format. */
static bool parse_line(Receipts *receipts, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 4);
    guint count = g_strv_length(words);
    guint64 series_count;
    if (count == 2 && g_str_equal(words[0], FORMAT_NAME))
        return g_str_equal(words[1], FORMAT_VERSION);
    if (count == 2 && g_str_equal(words[0], "profiles") &&
        g_ascii_string_to_unsigned(words[1], 10, 0, MAX_SERIES, &series_count, NULL))
        receipts->open_count += series_count;
    if (count == 3)
        parse_receipt(receipts, words);
    return true;
}

Receipts *receipts_parse(const char *notes)
{
    g_autoptr(Receipts) receipts = g_new0(Receipts, 1);
    receipts->states = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    /* What follows the last newline was cut short: "sent KEY 1" may have been part 12. */
    for (const char *end; (end = strchr(notes, '\n')); notes = end + 1) {
        g_autofree char *line = g_strndup(notes, end - notes);
        if (!parse_line(receipts, line))
            return NULL;
    }
    return g_steal_pointer(&receipts);
}

void receipts_free(Receipts *receipts)
{
    if (!receipts)
        return;
    g_hash_table_unref(receipts->states);
    g_free(receipts);
}

PartState receipts_state(const Receipts *receipts, uint64_t series_key, unsigned part)
{
    g_autofree char *name = part_name(series_key, part);
    return GPOINTER_TO_INT(g_hash_table_lookup(receipts->states, name));
}

char *receipts_record(Receipts *receipts, uint64_t series_key, unsigned part, PartState state)
{
    set_state(receipts, series_key, part, state);
    g_autofree char *name = part_name(series_key, part);
    return g_strdup_printf("%s %s\n", STATE_NAMES[state], name);
}

unsigned receipts_open_count(const Receipts *receipts)
{
    return CLAMP(receipts->open_count, 0, MAX_SERIES);
}
