#include "history/window_file.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>

#include "base/error.h"
#include "base/lease.h"
#include "base/units.h"
#include "format/gzip.h"
#include "format/pprof.h"
#include "profile/thin.h"

#define FORMAT_PREFIX "smolder-history "
#define FORMAT_COMMENT FORMAT_PREFIX "2"
#define SUMMARY_COMMENT "smolder-summary"
#define FORMAT_1_COMMENT FORMAT_PREFIX "1"

#define DECODER_BYTES (512 * KIB)
/* Format 1 tells only its unpacked size, of which a single byte can be a node of the tree. */
#define FORMAT_1_TREE_RATIO 12

/* Gzip's header, with one subfield in its extra field. Numbers are little-endian. */
typedef struct {
    uint8_t magic[3], flags, time_and_origin[6];
    uint16_t extra_size;
    char id[2];
    uint16_t subfield_size;
    uint32_t crc, read_bytes, work_bytes;
    uint8_t summary[];
} Head;
G_STATIC_ASSERT(sizeof(Head) == WINDOW_HEAD_BYTES);

#define GZIP_HAS_EXTRA 4
#define GZIP_HEADER_BYTES offsetof(Head, extra_size)
#define SUBFIELD_ID "Sm"

/* Most fresh windows are merged away within the hour. Levels past 6 gain 2% in thrice the time. */
#define FRESH_GZIP_LEVEL GZIP_FASTEST
#define KEPT_GZIP_LEVEL 6

#define MIN_SUMMARIZED_BYTES (64 * KIB)
#define SUMMARY_KEEPS (1.0 / 16)
#define MAX_SUMMARY_BYTES (UINT16_MAX - sizeof(Head))
/* Work bytes that hold a stack or two of any service. */
#define LEAST_SERVICE_BYTES (16 * KIB)

char *window_name_format(const WindowName *name, const char *suffix)
{
    return g_strdup_printf("%010" PRIu64 "-%010" PRIu64 "-%u-%" PRId64 "-%" PRId64 "%s",
                           name->first, name->last, name->level, name->start_ns, name->end_ns,
                           suffix);
}

const char *window_name_parse(const char *text, WindowName *name)
{
    int length = 0;
    sscanf(text, "%" SCNu64 "-%" SCNu64 "-%u-%" SCNd64 "-%" SCNd64 "%n", &name->first, &name->last,
           &name->level, &name->start_ns, &name->end_ns, &length);
    if (!length || name->first > name->last || name->last > INT64_MAX ||
        name->level > WINDOW_MAX_LEVEL || name->start_ns < 0 || name->start_ns > name->end_ns)
        return NULL;
    /* This also refuses the signs, spaces and overflows that sscanf lets pass. */
    g_autofree char *canonical = window_name_format(name, text + length);
    return g_str_equal(canonical, text) ? text + length : NULL;
}

bool window_name_equal(const WindowName *a, const WindowName *b)
{
    return a->first == b->first && a->last == b->last && a->level == b->level &&
           a->start_ns == b->start_ns && a->end_ns == b->end_ns;
}

size_t window_max_work_bytes(void)
{
    return memory_floor(ACCOUNT_WORK);
}

size_t window_max_read_bytes(void)
{
    return window_max_work_bytes() / 4 * 3;
}

static size_t read_bytes_of(size_t file_bytes, size_t plain_bytes, size_t tree_bytes)
{
    return file_bytes + plain_bytes + tree_bytes / 4 * 5 + DECODER_BYTES;
}

static WindowFacts format_1_facts(const uint8_t *tail, size_t size)
{
    uint32_t stated;
    memcpy(&stated, tail, sizeof stated);
    size_t plain_bytes = GUINT32_FROM_LE(stated);
    size_t read_bytes = read_bytes_of(size, plain_bytes, plain_bytes * FORMAT_1_TREE_RATIO);
    return (WindowFacts){.read_bytes = read_bytes,
                         .work_bytes = PROFILE_LEAST_WORK_BYTES + 2 * read_bytes};
}

WindowFacts window_facts(const uint8_t *head_bytes, const uint8_t *tail, size_t size)
{
    Head head;
    memcpy(&head, head_bytes, sizeof head);
    size_t end = offsetof(Head, crc) + GUINT16_FROM_LE(head.subfield_size);
    if (head.flags != GZIP_HAS_EXTRA || memcmp(head.id, SUBFIELD_ID, sizeof head.id) != 0 ||
        end < sizeof head || end > size)
        return format_1_facts(tail, size);
    return (WindowFacts){
        .read_bytes = GUINT32_FROM_LE(head.read_bytes),
        .work_bytes = GUINT32_FROM_LE(head.work_bytes),
        .summary_offset = sizeof head,
        .summary_size = end - sizeof head,
        .crc_offset = offsetof(Head, read_bytes),
        .crc = GUINT32_FROM_LE(head.crc),
    };
}

WindowFacts window_facts_of(GBytes *contents)
{
    size_t size;
    const uint8_t *data = g_bytes_get_data(contents, &size);
    return window_facts(data, data + size - WINDOW_TAIL_BYTES, size);
}

bool window_is_within_limits(GBytes *contents)
{
    WindowFacts facts = window_facts_of(contents);
    return facts.read_bytes <= window_max_read_bytes() &&
           facts.work_bytes <= window_max_work_bytes();
}

static GBytes *add_head(const Profile *window, GBytes *packed, size_t plain_bytes, GBytes *summary)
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
    size_t work_bytes = MIN(profile_work_bytes(window), UINT32_MAX);
    size_t read_bytes = read_bytes_of(size, plain_bytes, profile_bytes(window));
    head->read_bytes = GUINT32_TO_LE(MIN(read_bytes, work_bytes));
    head->work_bytes = GUINT32_TO_LE(work_bytes);
    if (summary)
        memcpy(head->summary, g_bytes_get_data(summary, NULL), summary_size);
    memcpy(head->summary + summary_size, gzip + GZIP_HEADER_BYTES, body_size);

    size_t unchecked = offsetof(Head, read_bytes);
    head->crc = GUINT32_TO_LE(libdeflate_crc32(0, (uint8_t *)head + unchecked, size - unchecked));
    return g_bytes_new_take(head, size);
}

static GBytes *pack(const Profile *window, const char *remark, int gzip_level, size_t *plain_bytes)
{
    const char *comments[] = {FORMAT_COMMENT, remark, NULL};
    g_autoptr(GBytes) plain = pprof_encode(window, comments);
    *plain_bytes = g_bytes_get_size(plain);
    return gzip_compress(plain, gzip_level);
}

static GBytes *encode(const Profile *window, const char *remark, int gzip_level)
{
    size_t plain_bytes;
    g_autoptr(GBytes) packed = pack(window, remark, gzip_level, &plain_bytes);
    return add_head(window, packed, plain_bytes, NULL);
}

GBytes *window_encode(const Profile *window)
{
    return encode(window, NULL, FRESH_GZIP_LEVEL);
}

Profile *window_thinned(const Profile *window, double keep)
{
    double scalable = (double)(profile_work_bytes(window) - PROFILE_LEAST_WORK_BYTES);
    double least = (double)(profile_service_count(window) * LEAST_SERVICE_BYTES);
    if (least > 2 * keep * scalable || least > scalable * 3 / 4)
        return NULL;
    g_autoptr(Profile) thinned = profile_thinned(window, MAX(keep, least / scalable));
    double left = (double)(profile_work_bytes(thinned) - PROFILE_LEAST_WORK_BYTES);
    return left < scalable * 7 / 8 ? g_steal_pointer(&thinned) : NULL;
}

static GBytes *summarize(const Profile *window)
{
    g_autoptr(Profile) thinned = window_thinned(window, SUMMARY_KEEPS);
    g_autoptr(GBytes) summary = thinned ? encode(thinned, SUMMARY_COMMENT, KEPT_GZIP_LEVEL) : NULL;
    return summary && g_bytes_get_size(summary) <= MAX_SUMMARY_BYTES ? g_steal_pointer(&summary)
                                                                     : NULL;
}

GBytes *window_encode_to_keep(const Profile *window)
{
    size_t plain_bytes;
    g_autoptr(GBytes) packed = pack(window, NULL, KEPT_GZIP_LEVEL, &plain_bytes);
    g_autoptr(GBytes) summary =
        g_bytes_get_size(packed) >= MIN_SUMMARIZED_BYTES ? summarize(window) : NULL;
    return add_head(window, packed, plain_bytes, summary);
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
    profile_info(window)->summarized =
        g_strv_contains((const char *const *)comments, SUMMARY_COMMENT);
    return g_steal_pointer(&window);
}
