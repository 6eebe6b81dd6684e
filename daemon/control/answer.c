#include "base/error.h"
#include "control/routes.h"
#include "format/pprof.h"

/* Writing a view takes a few times this again, and it all counts towards the daemon's limit. */
#define VIEW_BYTES (2 * MIB)

static const char *content_type_of(ViewFormat format)
{
    if (format == FORMAT_HTML)
        return HTTP_HTML;
    return format == FORMAT_PPROF || format == FORMAT_PYROSCOPE_TREE ? HTTP_BINARY : HTTP_TEXT;
}

void answer_bytes(Request *request, GBytes *bytes)
{
    fwrite(g_bytes_get_data(bytes, NULL), 1, g_bytes_get_size(bytes), request->out);
    g_bytes_unref(bytes);
}

void answer_json(Request *request, json_t *value)
{
    json_dumpf(value, request->out, JSON_COMPACT | JSON_REAL_PRECISION(10));
    fputc('\n', request->out);
    json_decref(value);
}

json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

static bool read_switch(const Request *request, const char *name, bool *on, GError **error)
{
    return parse_switch(request_get(request, name) ?: "no", on, error);
}

static bool read_max_nodes(const Request *request, size_t *max_nodes, GError **error)
{
    const char *text = request_get(request, "max-nodes");
    guint64 number = 0;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT32, &number, NULL))
        return fail_as(error, ERROR_USAGE, "max-nodes: \"%s\" is not a number above 0.", text);
    *max_nodes = number;
    return true;
}

View *answer_open_view(Request *request, const char *default_type, GError **error)
{
    g_auto(GStrv) services = request_get_all(request, "service");
    g_auto(GStrv) where = request_get_all(request, "where");
    g_auto(GStrv) focus = request_get_all(request, "focus");
    g_auto(GStrv) ignore = request_get_all(request, "ignore");
    g_auto(GStrv) renames = request_get_all(request, "rename");
    ViewOptions options = {
        .type = (char *)(request_get(request, "type") ?: default_type),
        .services = services,
        .where = where,
        .by = (char *)request_get(request, "by"),
        .focus = focus,
        .ignore = ignore,
        .renames = renames,
        .max_bytes = VIEW_BYTES,
    };
    if (!view_parse_format(request_get(request, "format") ?: "pprof", &options.format, error) ||
        !read_switch(request, "reverse", &options.reverse, error) ||
        !read_switch(request, "show-idle", &options.show_idle, error) ||
        !read_max_nodes(request, &options.max_nodes, error))
        return NULL;

    request->content_type = content_type_of(options.format);
    return view_new(&options, error);
}

bool answer_profile(Request *request, const char *default_type, ProfileMaker make, void *context,
                    GError **error)
{
    /* The view comes first, so that a wrong parameter is refused before a capture starts. */
    bool raw = g_strcmp0(request_get(request, "format"), "raw") == 0;
    g_autoptr(View) view = raw ? NULL : answer_open_view(request, default_type, error);
    g_autoptr(Profile) profile = raw || view ? make(request, context, error) : NULL;
    if (!profile)
        return false;

    if (view) {
        view_add(view, profile);
        return view_write(view, request->out, error);
    }
    answer_bytes(request, pprof_encode(profile, NULL));
    return true;
}
