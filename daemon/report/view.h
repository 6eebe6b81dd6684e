/* Takes profiles one at a time, keeps what the options select, and writes it in one format. Memory
 * is bounded however many are added: past a limit, what it keeps is thinned. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

typedef enum {
    FORMAT_TOP,
    FORMAT_TREE,
    FORMAT_TIMELINE,
    FORMAT_FOLDED,
    FORMAT_PPROF,
    FORMAT_PYROSCOPE_TREE,
    FORMAT_HTML,
    FORMAT_SVG,
    FORMAT_JSON, /* the rows of FORMAT_TOP */
} ViewFormat;

/* Of a table's functions. */
typedef enum {
    ORDER_DEFAULT,
    ORDER_SELF,
    ORDER_TOTAL,
} RowOrder;

/* Asked when a view outgrows the memory that it has. Returns how much it may have from now on. */
typedef size_t (*ViewRoom)(size_t wanted, void *context);

/* All zero is the default view. Lists are NULL-terminated, or NULL. */
typedef struct {
    ViewFormat format;
    char *type;      /* a column: "cpu", "offcpu", "inuse_space"; NULL for the profile's default */
    char **services; /* any of these */
    char **where;    /* "KEY=VALUE": every key must match, with any of its values */
    char *by;        /* "none", or keys between commas; NULL is "service" if there are several */
    bool reverse;
    char **focus, **ignore; /* regular expressions, of which any may match */
    char **renames;         /* "REGEX=TEXT" */
    size_t max_nodes;       /* 0 for the format's default */
    char *sort;             /* "self" or "total" */
    bool lines;             /* tell a function's source lines apart */
    bool show_idle;         /* count idle waits like any other */
    bool show_internals;    /* give an interpreter's unnamed code, and allocators, their own rows */
    ViewRoom room;          /* NULL for a command, which never thins a single profile */
    void *room_context;
    bool may_be_empty; /* having no samples at all is no error */
    bool for_diff;     /* the view is one side of a diff_write */
} ViewOptions;

typedef struct View View;

/* In each caveat and error that tells of CPUs that were left out. */
#define LEFT_OUT_REMEDY "record or the daemon needs --isolated-cpus"

/* An unknown name is an ERROR_USAGE that lists the known ones. */
bool view_parse_format(const char *name, ViewFormat *format, GError **error);

/* Copies the options. One that is malformed is an ERROR_USAGE. */
View *view_new(const ViewOptions *options, GError **error);
void view_free(View *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, view_free)

/* Each call is one step of the timeline. The profile stays the caller's, unchanged. */
void view_add(View *view, Profile *profile);

/* Fails with ERROR_NOT_FOUND, listing what there is, if a service, type or label is unknown, or if
 * nothing is left to show. */
bool view_check(const View *view, GError **error);
/* Sentences on how probes, thinning, pruning, CPUs left out or failed walks limit the figures; none
 * for data that is whole. Reports have them in their heading, and the other formats have no place
 * for them. */
GStrv view_caveats(const View *view);
/* Thins the view until there is room to write it. view_write does this too. */
void view_fit_for_writing(View *view);
/* Writes nothing where view_check fails. */
bool view_write(View *view, FILE *out, GError **error);
