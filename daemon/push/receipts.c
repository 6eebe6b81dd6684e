#include "push/receipts.h"

#include <inttypes.h>

#define FORMAT_NAME "smolder-delivery"
#define FORMAT_VERSION 2
#define MAX_SERIES 1000000

static const char *const STATE_NAMES[] = {
    [PART_SENT] = "sent",
    [PART_REJECTED] = "rejected",
    [PART_EXPIRED] = "expired",
    [PART_SPLIT] = "split",
};

static char *part_name(uint64_t series_key, unsigned part)
{
    return g_strdup_printf("%016" PRIx64 " %u", series_key, part);
}

char *receipts_first_notes(unsigned series_count, const Rest *rest)
{
    GString *notes = g_string_new(NULL);
    g_string_printf(notes, FORMAT_NAME " %d\nprofiles %u\n", FORMAT_VERSION, series_count);
    if (rest->marks)
        g_string_append_printf(notes, "other %s\n", rest->marks);
    for (size_t i = 0; i < rest->label_count; i++) {
        g_autofree char *value = g_uri_escape_string(rest->labels[i].value, NULL, false);
        g_string_append_printf(notes, "label %s %s\n", rest->labels[i].key, value);
    }
    return g_string_free(notes, false);
}

static void parse_label(Rest *rest, const char *key, const char *escaped)
{
    char *value = g_uri_unescape_string(escaped, NULL);
    if (!value)
        return;
    rest->labels = g_renew(Label, rest->labels, rest->label_count + 1);
    rest->labels[rest->label_count++] = (Label){g_strdup(key), value};
}

static void parse_pair(Receipts *receipts, const char *name, const char *value)
{
    guint64 number;
    if (g_str_equal(name, "profiles") &&
        g_ascii_string_to_unsigned(value, 10, 0, MAX_SERIES, &number, NULL))
        receipts->open_count += number;
    if (g_str_equal(name, "ahead") &&
        g_ascii_string_to_unsigned(value, 10, 0, INT64_MAX, &number, NULL))
        receipts->clock_lead_ns = number;
    if (g_str_equal(name, "other") && !receipts->rest.marks)
        receipts->rest.marks = g_strdup(value);
}

static void parse_receipt(Receipts *receipts, char **words)
{
    guint64 key, part;
    if (!g_ascii_string_to_unsigned(words[1], 16, 0, UINT64_MAX, &key, NULL) ||
        !g_ascii_string_to_unsigned(words[2], 10, WHOLE_SERIES, MAX_PART, &part, NULL))
        return;
    for (PartState state = PART_SENT; state <= PART_SPLIT; state++)
        if (g_str_equal(words[0], STATE_NAMES[state]) &&
            (state != PART_SPLIT || 2 * part < MAX_PART) &&
            g_hash_table_insert(receipts->states, part_name(key, part), GINT_TO_POINTER(state)))
            receipts->open_count += state == PART_SPLIT ? 1 : -1;
}

/* False if the line names a later format. */
static bool parse_line(Receipts *receipts, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 4);
    guint count = g_strv_length(words);
    if (count == 2 && g_str_equal(words[0], FORMAT_NAME))
        return g_ascii_string_to_unsigned(words[1], 10, 1, FORMAT_VERSION, NULL, NULL);
    if (count == 2)
        parse_pair(receipts, words[0], words[1]);
    else if (count == 3 && g_str_equal(words[0], "label"))
        parse_label(&receipts->rest, words[1], words[2]);
    else if (count == 3)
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
    receipts->open_count = CLAMP(receipts->open_count, 0, MAX_SERIES);
    return g_steal_pointer(&receipts);
}

void receipts_free(Receipts *receipts)
{
    if (!receipts)
        return;
    g_hash_table_unref(receipts->states);
    for (size_t i = 0; i < receipts->rest.label_count; i++) {
        g_free((char *)receipts->rest.labels[i].key);
        g_free((char *)receipts->rest.labels[i].value);
    }
    g_free(receipts->rest.labels);
    g_free(receipts->rest.marks);
    g_free(receipts);
}

PartState receipts_state(const Receipts *receipts, uint64_t series_key, unsigned part)
{
    g_autofree char *name = part_name(series_key, part);
    return GPOINTER_TO_INT(g_hash_table_lookup(receipts->states, name));
}

char *receipts_record(Receipts *receipts, uint64_t series_key, unsigned part, PartState state)
{
    char *name = part_name(series_key, part);
    g_hash_table_replace(receipts->states, name, GINT_TO_POINTER(state));
    receipts->open_count += state == PART_SPLIT ? 1 : -1;
    return g_strdup_printf("%s %s\n", STATE_NAMES[state], name);
}

char *receipts_record_clock_lead(Receipts *receipts, int64_t lead_ns)
{
    receipts->clock_lead_ns = lead_ns;
    return g_strdup_printf("ahead %" PRId64 "\n", lead_ns);
}
