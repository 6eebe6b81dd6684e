#include "history/window_file.h"

#include <inttypes.h>
#include <libdeflate.h>

#include "base/error.h"
#include "base/lease.h"
#include "base/units.h"
#include "format/gzip.h"
#include "format/pprof.h"

#define FORMAT_PREFIX "smolder-history "
#define FORMAT_COMMENT FORMAT_PREFIX "2"
#define FORMAT_1_COMMENT FORMAT_PREFIX "1"

/* However much memory there is. It keeps each merge short. */
#define MAX_READ_BYTES (16 * MIB)
#define DECODER_BYTES (512 * KIB)
/* Format 1 tells only its unpacked size, of which a single byte can be a node of the tree. */
#define FORMAT_1_TREE_RATIO 12

/* Gzip's header, with one subfield in its extra field. Numbers are little-endian. */
typedef struct {
    uint8_t magic[3], flags, time_and_origin[6];
    uint16_t extra_size;
    char id[2];
    uint16_t subfield_size;
    uint32_t crc, plain_bytes, tree_bytes;
    uint8_t summary[];
} Head;
G_STATIC_ASSERT(sizeof(Head) == WINDOW_HEAD_BYTES);

#define GZIP_HAS_EXTRA 4
#define GZIP_HEADER_BYTES offsetof(Head, extra_size)
#define SUBFIELD_ID "Sm"

/* A window is compressed on the daemon's time, and most are merged away within minutes. */
#define GZIP_LEVEL 1

char *window_name_format(const WindowName *name, const char *suffix)
{
    return g_strdup_printf("%010" PRIu64 "-%010" PRIu64 "-%u-%" PRId64 "-%" PRId64 "%s",
                           name->first, name->last, name->level, name->start_ns, name->end_ns,
                           suffix);
}

const char *window_name_parse(const char *text, WindowName *name)
{
    enum {
        FIRST,
        LAST,
        LEVEL,
        START,
        END,
        FIELD_COUNT
    };
    uint64_t fields[FIELD_COUNT];
    char *rest = (char *)text;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (i > 0 && *rest++ != '-')
            return NULL;
        fields[i] = g_ascii_strtoull(rest, &rest, 10);
        if (fields[i] > INT64_MAX)
            return NULL;
    }
    if (fields[FIRST] > fields[LAST] || fields[LEVEL] > WINDOW_MAX_LEVEL ||
        fields[START] > fields[END])
        return NULL;

    WindowName parsed = {fields[FIRST], fields[LAST], fields[LEVEL], fields[START], fields[END]};
    g_autofree char *canonical = window_name_format(&parsed, rest);
    if (!g_str_equal(canonical, text))
        return NULL;
    *name = parsed;
    return rest;
}

bool window_name_equal(const WindowName *a, const WindowName *b)
{
    return a->first == b->first && a->last == b->last && a->level == b->level &&
           a->start_ns == b->start_ns && a->end_ns == b->end_ns;
}

size_t window_max_read_bytes(void)
{
    return MIN(MAX_READ_BYTES, memory_floor(ACCOUNT_WORK) / 4 * 3);
}

WindowFacts window_facts(const uint8_t *head_bytes, const uint8_t *tail, size_t size)
{
    Head head;
    memcpy(&head, head_bytes, sizeof head);
    size_t end = offsetof(Head, crc) + GUINT16_FROM_LE(head.subfield_size);
    WindowFacts facts = {0};
    if (head.flags == GZIP_HAS_EXTRA && memcmp(head.id, SUBFIELD_ID, sizeof head.id) == 0 &&
        end >= sizeof head && end <= size) {
        facts = (WindowFacts){.plain_bytes = GUINT32_FROM_LE(head.plain_bytes),
                              .tree_bytes = GUINT32_FROM_LE(head.tree_bytes),
                              .summary_offset = sizeof head,
                              .summary_size = end - sizeof head,
                              .crc_offset = offsetof(Head, plain_bytes),
                              .crc = GUINT32_FROM_LE(head.crc)};
    } else {
        uint32_t stated;
        memcpy(&stated, tail, sizeof stated);
        facts.plain_bytes = GUINT32_FROM_LE(stated);
        facts.tree_bytes = facts.plain_bytes * FORMAT_1_TREE_RATIO;
    }
    facts.read_bytes = size + facts.plain_bytes + facts.tree_bytes / 8 * 9 + DECODER_BYTES;
    return facts;
}

WindowFacts window_facts_of(GBytes *contents)
{
    size_t size;
    const uint8_t *data = g_bytes_get_data(contents, &size);
    return window_facts(data, data + size - WINDOW_TAIL_BYTES, size);
}

static GBytes *add_head(GBytes *packed, size_t plain_bytes, size_t tree_bytes, GBytes *summary)
{
    size_t summary_size = summary ? g_bytes_get_size(summary) : 0;
    size_t body_size = g_bytes_get_size(packed) - GZIP_HEADER_BYTES;
    size_t size = sizeof(Head) + summary_size + body_size;
    const uint8_t *gzip = g_bytes_get_data(packed, NULL);

    Head *head = g_malloc(size);
    memcpy(head, gzip, GZIP_HEADER_BYTES);
    head->flags = GZIP_HAS_EXTRA;
    head->extra_size = GUINT16_TO_LE(sizeof(Head) - offsetof(Head, id) + summary_size);
    memcpy(head->id, SUBFIELD_ID, sizeof head->id);
    head->subfield_size = GUINT16_TO_LE(sizeof(Head) - offsetof(Head, crc) + summary_size);
    head->plain_bytes = GUINT32_TO_LE(MIN(plain_bytes, UINT32_MAX));
    head->tree_bytes = GUINT32_TO_LE(MIN(tree_bytes, UINT32_MAX));
    if (summary)
        memcpy(head->summary, g_bytes_get_data(summary, NULL), summary_size);
    memcpy(head->summary + summary_size, gzip + GZIP_HEADER_BYTES, body_size);

    size_t unchecked = offsetof(Head, plain_bytes);
    head->crc = GUINT32_TO_LE(libdeflate_crc32(0, (uint8_t *)head + unchecked, size - unchecked));
    return g_bytes_new_take(head, size);
}

size_t window_encode_bytes(const Profile *window)
{
    return profile_bytes(window) + DECODER_BYTES;
}

GBytes *window_encode(const Profile *window)
{
    static const char *const comments[] = {FORMAT_COMMENT, NULL};
    g_autoptr(GBytes) plain = pprof_encode(window, &(PprofOptions){.comments = comments});
    g_autoptr(GBytes) packed = gzip_compress(plain, GZIP_LEVEL);
    return add_head(packed, g_bytes_get_size(plain), profile_bytes(window), NULL);
}

static bool check_format(GStrv comments, GError **error)
{
    for (char **line = comments; line && *line; line++) {
        if (g_str_equal(*line, FORMAT_COMMENT) || g_str_equal(*line, FORMAT_1_COMMENT))
            return true;
        if (g_str_has_prefix(*line, FORMAT_PREFIX))
            return fail(error, "its format is \"%.40s\", and this release reads \"%s\"", *line,
                        FORMAT_COMMENT);
    }
    return fail(error, "it names no format version");
}

Profile *window_decode(GBytes *bytes, GError **error)
{
    g_auto(GStrv) comments = NULL;
    g_autoptr(Profile) window = pprof_decode(bytes, &comments, error);
    if (!window || !check_format(comments, error))
        return NULL;
    return g_steal_pointer(&window);
}
