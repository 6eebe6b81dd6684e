#include "report/timeline_page.h"

#include "report/view_private.h"

static const unsigned char PAGE[] = {
#include <timeline.html.inc>
};

GBytes *timeline_page(void)
{
    return g_bytes_new_static(PAGE, sizeof(PAGE));
}

typedef struct {
    int column;
    int64_t sum;
} Total;

static void add_to_total(const Sample *sample, void *context)
{
    Total *total = context;
    total->sum = value_sum(total->sum, sample->values[total->column]);
}

static void measure_totals(Profile *window, int column, TimelineVisitor visit, void *context)
{
    for (ServiceId service = 0; service < profile_service_count(window); service++) {
        Total total = {column, 0};
        profile_visit(window, service, add_to_total, &total);
        visit(profile_service_name(window, service), (double)total.sum, context);
    }
}

bool timeline_page_measure(Profile *window, ViewOptions options, TimelineVisitor visit,
                           void *context, GError **error)
{
    int column = profile_find_column(window, options.type);
    if (column < 0)
        return true;
    if (options.show_idle || KINDS[kind_with_type(options.type)].table != TABLE_OF_WAITS) {
        measure_totals(window, column, visit, context);
        return true;
    }

    /* Only a view can tell which waits are idle. */
    options.format = FORMAT_TIMELINE;
    options.by = "service";
    g_autoptr(View) view = view_new(&options, error);
    if (!view)
        return false;
    view_add(view, window);
    timeline_visit(view->timeline, visit, context);
    return view_check_selection(view, error);
}
