/* What a View has gathered, for the files that write it. */
#pragma once

#include "profile/call_tree.h"
#include "report/function_index.h"
#include "report/lens.h"
#include "report/output.h"
#include "report/scope_filter.h"
#include "report/timeline.h"
#include "report/view.h"

/* The columns of what is kept, in every format but pprof, which keeps the source's own. */
enum {
    KEPT_VALUE,
    KEPT_COUNT, /* the samples or waits behind the value, where the source tells */
    KEPT_LONGEST,
    KEPT_COLUMN_COUNT,
};

/* What one service had lost before it came, or has lost here. */
typedef struct {
    double grain;  /* the coarsest of any part */
    double hidden; /* what ends in `other`, whether the lens kept it or not */
} Loss;

struct View {
    ViewFormat format; /* FORMAT_TOP stands for FORMAT_JSON too */
    bool is_json;
    bool is_report; /* it has a heading, and is not for another tool to work on */
    RowOrder order;
    size_t max_nodes;
    ViewRoom room;
    void *room_context;
    size_t granted_bytes;
    bool has_thinned_calls;
    bool is_overfull; /* not even thinning made it fit */
    bool reverse, lines, drop_idle, may_be_empty;
    ScopeFilter *filter;
    Lens *lens;

    char *type, *unit; /* `unit` is NULL until a profile has the type */
    GHashTable *seen_types, *hosts;
    GError *mismatch;

    Profile *kept;  /* only frames, where stacks go straight to the index or the timeline */
    Indexer *index; /* or NULL */
    Timeline *timeline;
    ProfileInfo info;
    int64_t shortest_period_ns, longest_period_ns;
    Ledger ledger;
    size_t stack_count; /* kept or idle */
    int64_t total, filtered, idle;
    int64_t lineless; /* under --lines, what a table cannot give a line */

    uint64_t pruned_complete; /* the ledger's complete samples that end in `other` */
    int64_t unlabelled; /* what was left out for the lack of a label that pruning may have taken */
    Loss loss;          /* of all services */
    GHashTable *causes; /* of incomplete stacks: the value of each, by its sentence */
    GHashTable *losses; /* for a diff, by the service's name; else NULL */
};

/* Under --by, what is kept has one nameless service for each of the source's, with this label. */
#define KEPT_SERVICE_LABEL "service"
/* The source's name for a service of what is kept. */
const char *view_service_name(const View *view, ServiceId kept);
void view_note_cause(View *view, const char *cause, int64_t value);
void view_note_loss(View *view, const char *service, Loss loss);
/* For an error that says what was not found: it may be in the stacks that are gone or unread. */
void view_qualify_absence(const View *view, GError **error);
/* The column of what is kept that has the view's type. */
size_t view_value_column(const View *view);

/* Thins what is kept if it has outgrown its memory. Returns true if that has changed its ids. */
bool view_fit_for_gathering(View *view);

/* The kind whose weight it shows. Any other type is read as CPU time is. So is another tool's,
 * whose names may mean something else, unless it is of waits. */
static inline const Kind *view_kind(const View *view)
{
    for (const Kind *kind = KINDS; kind < KINDS + KIND_COUNT; kind++)
        if (g_str_equal(view->type, kind_type(kind)) &&
            (!view->info.foreign || kind->table == TABLE_OF_WAITS))
            return kind;
    return &KINDS[KIND_CPU];
}

static inline bool view_has_table(const View *view, TableShape shape)
{
    return view->format == FORMAT_TOP && view_kind(view)->table == shape;
}

/* The kind that smolder has captured its type with, be that its weight or its count; or NULL. */
static inline const Kind *view_captured_kind(const View *view)
{
    enum kind kind = kind_with_type(view->type);
    return kind < KIND_COUNT && !view->info.foreign ? &KINDS[kind] : NULL;
}

/* CPU time that smolder sampled. */
static inline bool view_is_own_cpu(const View *view)
{
    return !view->info.foreign && g_str_equal(view->type, CAPTURE_COLUMNS[COLUMN_CPU].type);
}

/* What a value must be divided by to give its kind's rate, such as cores; 0 if it has none. */
double view_value_per_core(const View *view);

/* With no facts or notes yet. */
Report report_make(const View *view);
void report_clear(Report *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Report, report_clear)

void report_describe(Report *report, const View *view);
/* Notes on how to read it, said once for both sides of a difference. */
void report_explain(Report *report, const View *one, const View *other);

#define DEFAULT_ROWS 40

static inline size_t view_limit(const View *view, size_t fallback)
{
    return view->max_nodes ? view->max_nodes : fallback;
}

static inline Output view_output(const View *view, const char *unit, FILE *out)
{
    return (Output){out, unit, view_limit(view, DEFAULT_ROWS), .is_json = view->is_json,
                    .has_faint_rows = view->order != ORDER_DEFAULT || view->max_nodes};
}

/* Writes the columns that `options` names as a tree, of the view's format and size. */
void view_write_tree(const View *view, const Profile *profile, CallTreeOptions options,
                     Report *report, FILE *out);
/* view_check, but content with a selection that holds no samples. */
bool view_check_selection(const View *view, GError **error);
bool view_flush(FILE *out, GError **error);
