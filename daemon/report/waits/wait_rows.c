#include "report/waits/wait_rows.h"

#include <string.h>

static WaitKind kind_named(const char *name)
{
    for (WaitKind kind = 0; kind < WAIT_KIND_COUNT; kind++)
        if (g_str_equal(name, WAIT_KIND_NAMES[kind]))
            return kind;
    return WAIT_KIND_COUNT;
}

static void add_row(const Sample *sample, void *context)
{
    WaitRows *waits = context;
    WaitRow row = {.service = sample->service, .first_frame = waits->frames->len};
    memcpy(row.values, sample->values,
           MIN(INDEX_COLUMNS, profile_column_count(waits->profile)) * sizeof(int64_t));
    for (size_t i = 0; i < sample->frame_count; i++) {
        Frame frame = profile_frame(waits->profile, sample->frames[i]);
        /* What thinning puts in the place of stacks has no kind. */
        if (i == row.scope_count && frame.kind == FRAME_MARKER &&
            kind_named(frame.function) < WAIT_KIND_COUNT) {
            row.kind = kind_named(frame.function);
            continue;
        }
        g_array_append_val(waits->frames, sample->frames[i]);
        (*(frame.kind == FRAME_SCOPE ? &row.scope_count : &row.site_count))++;
    }
    g_array_append_val(waits->rows, row);
}

WaitRows wait_rows_make(const Profile *profile)
{
    WaitRows waits = {profile, profile_has_several_services(profile),
                      g_array_new(false, false, sizeof(WaitRow)),
                      g_array_new(false, false, sizeof(FrameId))};
    profile_visit_all(profile, add_row, &waits);
    return waits;
}

void wait_rows_clear(WaitRows *waits)
{
    g_array_unref(waits->rows);
    g_array_unref(waits->frames);
}

static const FrameId *frames_of(const WaitRows *waits, const WaitRow *row)
{
    return &g_array_index(waits->frames, FrameId, row->first_frame);
}

char *wait_row_scope(const WaitRows *waits, const WaitRow *row)
{
    Sample sample = {
        .service = row->service, .frames = frames_of(waits, row), .frame_count = row->scope_count};
    GString *scope = g_string_new(NULL);
    sample_scope_name(waits->profile, &sample, waits->by_service, scope);
    return g_string_free(scope, false);
}

char *wait_row_site(const WaitRows *waits, const WaitRow *row)
{
    return name_chain(waits->profile, frames_of(waits, row) + row->scope_count, row->site_count);
}

json_t *wait_row_json(const WaitRows *waits, const WaitRow *row)
{
    const FrameId *site = frames_of(waits, row) + row->scope_count;
    /* The nearest caller with a name; failing that, the nearest; failing that, the call. */
    size_t chosen = row->site_count > 1;
    for (size_t i = row->site_count; i-- > 1;) {
        Frame frame = profile_frame(waits->profile, site[i]);
        if (!frame.unnamed && frame.kind != FRAME_MARKER)
            chosen = i;
    }
    json_t *object = function_json(waits->profile, site[chosen]);
    json_object_set_new(object, "waits_for", json_string(WAIT_KIND_NAMES[row->kind]));
    json_object_set_new(object, "call", name_json(waits->profile, site[0]));
    json_object_set_new(object, "callers",
                        names_json(waits->profile, site + 1, row->site_count - 1));
    return object;
}
