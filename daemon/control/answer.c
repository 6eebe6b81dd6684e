#include "base/error.h"
#include "base/text.h"
#include "control/routes.h"
#include "control/spool.h"
#include "format/pprof.h"
#include "profile/thin.h"
#include "report/diff.h"

/* A capture cannot be taken again, so it waits as long as its client does. */
#define CAPTURE_PATIENCE_NS INT64_MAX
/* With a client whose answer waits in memory. */
#define CLIENT_PATIENCE_NS (10 * NS_PER_S)

static const char *content_type_of(ViewFormat format)
{
    if (format == FORMAT_HTML)
        return HTTP_HTML;
    if (format == FORMAT_SVG)
        return "image/svg+xml";
    if (format == FORMAT_JSON)
        return HTTP_JSON;
    return format == FORMAT_PPROF || format == FORMAT_PYROSCOPE_TREE ? HTTP_BINARY : HTTP_TEXT;
}

json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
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

View *answer_open_view_from(Request *request, ViewOptions defaults, GError **error)
{
    g_auto(GStrv) services = request_get_all(request, "service");
    g_auto(GStrv) where = request_get_all(request, "where");
    g_auto(GStrv) focus = request_get_all(request, "focus");
    g_auto(GStrv) ignore = request_get_all(request, "ignore");
    g_auto(GStrv) renames = request_get_all(request, "rename");
    ViewOptions options = {
        .format = defaults.format,
        .type = (char *)request_get(request, "type") ?: defaults.type,
        .services = services,
        .where = where,
        .by = (char *)request_get(request, "by"),
        .sort = (char *)request_get(request, "sort"),
        .focus = focus,
        .ignore = ignore,
        .renames = renames,
        .room = defaults.room,
        .room_context = defaults.room_context,
        .for_diff = defaults.for_diff,
    };
    const char *format = request_get(request, "format");
    if ((format && !view_parse_format(format, &options.format, error)) ||
        (options.for_diff && !diff_check_format(options.format, error)) ||
        !request_get_switch(request, "reverse", &options.reverse, error) ||
        !request_get_switch(request, "show-idle", &options.show_idle, error) ||
        !request_get_switch(request, "lines", &options.lines, error) ||
        !request_get_switch(request, "show-internals", &options.show_internals, error) ||
        !read_max_nodes(request, &options.max_nodes, error))
        return NULL;

    request->content_type = content_type_of(options.format);
    return view_new(&options, error);
}

View *answer_open_view(Request *request, const char *default_type, Work *work, GError **error)
{
    ViewOptions defaults = {.format = FORMAT_PPROF,
                            .type = (char *)default_type,
                            .room = work_room,
                            .room_context = work};
    return answer_open_view_from(request, defaults, error);
}

/* Where the disk has no room for the answer, it goes straight to the client, who must be quick. */
static bool deliver(Request *request, const Backend *backend, BodyWriter writer, void **subject,
                    GDestroyNotify free_subject, Work *work, GError **error)
{
    g_auto(Fd) spooled = spool_write(backend->options->spool_dir, writer, *subject);
    if (spooled < 0)
        request_limit_patience(request, CLIENT_PATIENCE_NS);
    bool sent = spooled < 0 && writer(*subject, request->out);
    g_clear_pointer(subject, free_subject);
    work_end(work);
    return sent || (spooled >= 0 && spool_send(spooled, request->out)) ||
           fail(error, "the client is gone, or too slow.");
}

static bool write_view(void *view, FILE *out)
{
    return view_write(view, out, NULL);
}

bool answer_view(Request *request, const Backend *backend, View **view, Work *work, GError **error)
{
    work->reserved = 0;
    view_fit_for_writing(*view);
    if (!view_check(*view, error))
        return false;
    g_auto(GStrv) caveats = view_caveats(*view);
    g_autofree char *joined = g_strjoinv(" ", caveats);
    request->caveats = *caveats ? text_printable(joined) : NULL;
    return deliver(request, backend, write_view, (void **)view, (GDestroyNotify)view_free, work,
                   error);
}

void sides_clear(Sides *sides)
{
    for (Side side = 0; side < SIDE_COUNT; side++)
        g_clear_pointer(&sides->views[side], view_free);
}

static bool write_difference(void *subject, FILE *out)
{
    Sides *sides = subject;
    return diff_write(sides->views[SIDE_BEFORE], sides->views[SIDE_AFTER], out, NULL);
}

static char *caveats_of_sides(const Sides *sides)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        g_auto(GStrv) caveats = view_caveats(sides->views[side]);
        for (char **caveat = caveats; *caveat; caveat++)
            g_string_append_printf(text, "%s%s: %s", text->len ? " " : "",
                                   side == SIDE_BEFORE ? "Before" : "After", *caveat);
    }
    return text->len ? text_printable(text->str) : NULL;
}

bool answer_difference(Request *request, const Backend *backend, Sides *sides, Work *work,
                       GError **error)
{
    work->reserved = 0;
    for (Side side = 0; side < SIDE_COUNT; side++)
        view_fit_for_writing(sides->views[side]);
    if (!diff_check(sides->views[SIDE_BEFORE], sides->views[SIDE_AFTER], error))
        return false;
    request->caveats = caveats_of_sides(sides);
    return deliver(request, backend, write_difference, (void **)&sides, (GDestroyNotify)sides_clear,
                   work, error);
}

static bool write_bytes(void *bytes, FILE *out)
{
    size_t size = g_bytes_get_size(bytes);
    return fwrite(g_bytes_get_data(bytes, NULL), 1, size, out) == size;
}

/* The profile itself is paid for, and work bytes count it too. */
static GBytes *encode_within(const Profile *profile, const Work *work)
{
    Footprint footprint = profile_footprint(profile);
    if (footprint_work_bytes(&footprint) - footprint_held_bytes(&footprint) <= work->lease.bytes)
        return pprof_encode(profile, NULL);
    g_autoptr(Profile) thinned = profile_thinned_to(profile, work->lease.bytes);
    return pprof_encode(thinned, NULL);
}

bool answer_profile(Request *request, const Backend *backend, const char *default_type,
                    ProfileMaker make, void *context, GError **error)
{
    /* The view comes first, so that a wrong parameter is refused before a capture starts. */
    bool raw = g_strcmp0(request_get(request, "format"), "raw") == 0;
    g_auto(Work) work = WORK_INIT;
    g_autoptr(View) view = raw ? NULL : answer_open_view(request, default_type, &work, error);
    g_autoptr(Profile) profile = raw || view ? make(request, context, error) : NULL;
    if (!profile ||
        !work_begin(&work, request, 0, profile_work_bytes(profile), CAPTURE_PATIENCE_NS, error))
        return false;

    if (view) {
        view_add(view, profile);
        g_clear_pointer(&profile, profile_free);
        return answer_view(request, backend, &view, &work, error);
    }
    work_room(profile_work_bytes(profile), &work);
    void *encoded = encode_within(profile, &work);
    g_clear_pointer(&profile, profile_free);
    return deliver(request, backend, write_bytes, &encoded, (GDestroyNotify)g_bytes_unref, &work,
                   error);
}
