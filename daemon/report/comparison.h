/* How the values of two views compare, and which changes mean nothing. */
#pragma once

#include "report/view_private.h"

typedef struct {
    const View *before, *after;
    const char *unit; /* the finer of the two sides' */
    /* Where both sides tell their length, rates are compared, and the earlier values are scaled to
     * the later side's length. Else values are compared as they are. */
    double per_core;
    double before_scale, after_scale;
    Noise noise;
} Comparison;

/* What a value in one unit must be multiplied by to be in the other; 0 if they do not convert. */
double unit_ratio(const char *from, const char *to);
Comparison comparison_make(const View *before, const View *after);

/* For a DifferenceSide of that view. */
double *comparison_doubts(const Comparison *diff, const View *view);
/* Whether pruning has hidden nothing from the scopes' totals. */
bool comparison_scopes_are_exact(const Comparison *diff);
/* Appends a Hidden for each service, where pruning has hidden anything. */
void comparison_list_hidden(const Comparison *diff, GArray *list);
/* `function` is NULL for the scope itself. `values` are in the columns of a difference. */
bool comparison_is_noise(const Comparison *diff, const char *scope, const char *function,
                         const int64_t *values);
