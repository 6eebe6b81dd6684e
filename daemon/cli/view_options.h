/* The VIEW flags that record, dump, view and diff share, and the output that they name.
 *
 *     g_auto(ViewFlags) flags = {0};
 *     g_option_context_add_group(context, view_flags_group(&flags));
 *     command_parse(...);
 *     g_autoptr(View) view = view_flags_open(&flags, error);    before any capture starts
 *     view_add(view, profile);
 *     view_flags_write(&flags, view, error);
 */
#pragma once

#include "report/view.h"

typedef struct {
    ViewOptions options; /* a command may set `type`, with g_strdup, where the user has not */
    char *output;        /* NULL or "-" for standard output */
    /* As typed; view_flags_open moves them into `options`. */
    char *format, *max_nodes, **by;
    gboolean reverse, lines, show_idle, show_internals;
} ViewFlags;

GOptionGroup *view_flags_group(ViewFlags *flags);
void view_flags_clear(ViewFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ViewFlags, view_flags_clear)

/* Checks the flags (ERROR_USAGE), and that the output can be written. Creates no file. */
View *view_flags_open(ViewFlags *flags, GError **error);

/* A regular file is replaced in one step, and only on success. */
bool view_flags_write(const ViewFlags *flags, View *view, GError **error);
bool view_flags_write_diff(const ViewFlags *flags, View *before, View *after, GError **error);
