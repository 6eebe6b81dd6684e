#include "push/request.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/gzip.h"
#include "push.pb-c.h"

#define PUSH_PATH "/push.v1.PusherService/Push"
#define INGEST_PATH "/ingest"
#define MAX_VALUE_BYTES 2048

static int compare_keys(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    return strcmp(left, right);
}

/* /ingest has no quoting for the characters that end a value. */
static char *ingest_value(const char *value)
{
    GString *escaped = g_string_new(NULL);
    for (const char *c = value; *c; c++) {
        if (strchr(",{}=", *c) || (*c == ' ' && (c == value || !c[1])))
            g_string_append_printf(escaped, "%%%02X", *c);
        else
            g_string_append_c(escaped, *c);
    }
    return g_string_free(escaped, false);
}

/* A value that had to change ends in a hash of the original. Otherwise two services could become
 * one series with one timestamp, of which the server keeps a single profile. */
static void set_label(GTree *labels, PushEndpoint endpoint, const char *key, const char *value)
{
    if (!*value) {
        g_tree_remove(labels, key);
        return;
    }
    g_autofree char *printable = text_printable(value);
    g_autofree char *text =
        endpoint == ENDPOINT_INGEST ? ingest_value(printable) : g_strdup(printable);
    if (strlen(text) <= MAX_VALUE_BYTES && g_str_equal(printable, value)) {
        g_tree_insert(labels, (char *)key, g_steal_pointer(&text));
        return;
    }
    const char *end;
    g_utf8_validate_len(text, MIN(strlen(text), MAX_VALUE_BYTES - strlen("~01234567")), &end);
    g_tree_insert(labels, (char *)key,
                  g_strdup_printf("%.*s~%08x", (int)(end - text), text, g_str_hash(value)));
}

static GTree *series_labels(const PushOptions *options, const Series *series)
{
    GTree *labels = g_tree_new_full(compare_keys, NULL, NULL, g_free);
    set_label(labels, options->endpoint, "hostname", profile_read_info(series->window)->hostname);
    set_label(labels, options->endpoint, "profiler", "smolder");
    for (size_t i = 0; i < series->label_count; i++)
        set_label(labels, options->endpoint, series->labels[i].key, series->labels[i].value);
    set_label(labels, options->endpoint, "service_name", series->name);
    return labels;
}

static GBytes *push_body(GTree *labels, const Kind *kind, GBytes *profile)
{
    g_tree_insert(labels, "__name__", g_strdup(kind->pushed_name));
    /* Or the server takes that type for a running total. */
    if (kind->pushed_type)
        g_tree_insert(labels, "__delta__", g_strdup("false"));
    g_autofree Push__Label *pairs = g_new(Push__Label, g_tree_nnodes(labels));
    g_autofree Push__Label **pointers = g_new(Push__Label *, g_tree_nnodes(labels));
    Push__Series series = PUSH__SERIES__INIT;
    series.labels = pointers;
    for (GTreeNode *node = g_tree_node_first(labels); node; node = g_tree_node_next(node)) {
        Push__Label *pair = pointers[series.n_labels] = &pairs[series.n_labels];
        push__label__init(pair);
        pair->name = g_tree_node_key(node);
        pair->value = g_tree_node_value(node);
        series.n_labels++;
    }

    Push__Sample sample = PUSH__SAMPLE__INIT;
    sample.raw_profile.data = (uint8_t *)g_bytes_get_data(profile, &sample.raw_profile.len);
    series.samples = (Push__Sample *[]){&sample};
    series.n_samples = 1;
    Push__Request message = PUSH__REQUEST__INIT;
    message.series = (Push__Series *[]){&series};
    message.n_series = 1;

    uint8_t *body = g_malloc(push__request__get_packed_size(&message));
    return g_bytes_new_take(body, push__request__pack(&message, body));
}

/* The name before the braces is overruled by service_name, and allows fewer characters. */
static char *ingest_query(GTree *labels, int64_t time_ns, int64_t duration_ns)
{
    g_autoptr(GString) name = g_string_new("smolder{");
    for (GTreeNode *node = g_tree_node_first(labels); node; node = g_tree_node_next(node))
        g_string_append_printf(name, "%s=%s%c", (char *)g_tree_node_key(node),
                               (char *)g_tree_node_value(node), g_tree_node_next(node) ? ',' : '}');
    g_autofree char *escaped = g_uri_escape_string(name->str, NULL, false);
    return g_strdup_printf("?name=%s&format=pprof&spyName=smolder&from=%" PRId64 "&until=%" PRId64,
                           escaped, time_ns / NS_PER_S, (time_ns + duration_ns) / NS_PER_S);
}

/* Takes `body`. */
static Request *assemble(const PushOptions *options, const char *ingest_query, GBytes *body)
{
    int length = strlen(options->url);
    while (options->url[length - 1] == '/')
        length--;
    g_autofree char *base = g_strndup(options->url, length);

    bool is_push = options->endpoint == ENDPOINT_PUSH;
    const char *path = is_push ? PUSH_PATH : INGEST_PATH;
    Request *request = g_new(Request, 1);
    *request = (Request){
        .url = g_strconcat(base, g_str_has_suffix(base, path) ? "" : path,
                           is_push ? NULL : ingest_query, NULL),
        .content_type = is_push ? "application/proto" : "application/octet-stream",
        .body = body,
    };
    return request;
}

Request *request_new(const PushOptions *options, const Series *series, unsigned part, GBytes *pprof)
{
    g_autoptr(GTree) labels = series_labels(options, series);
    g_autoptr(GBytes) packed = gzip_compress(pprof, GZIP_FASTEST);
    if (options->endpoint == ENDPOINT_PUSH)
        return assemble(options, NULL, push_body(labels, series->kind, packed));

    const ProfileInfo *info = profile_read_info(series->window);
    g_autofree char *query = ingest_query(labels, part_time_ns(info, part), info->duration_ns);
    return assemble(options, query, g_steal_pointer(&packed));
}

Request *request_new_empty(const PushOptions *options)
{
    return assemble(options, "?name=smolder&format=pprof", g_bytes_new_static("", 0));
}

void request_free(Request *request)
{
    if (!request)
        return;
    g_free(request->url);
    g_bytes_unref(request->body);
    g_free(request);
}
