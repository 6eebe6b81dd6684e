/* Draws `smolder top` with ncurses, at whatever size the terminal has. */
#pragma once

#include "cli/top_table.h"

typedef struct {
    Profile *profile; /* NULL until the first answer with samples */
    GArray *services, *functions;
    unsigned selected; /* an index of `services` */
    unsigned scroll;   /* the first row of `functions` that is shown */
    TopOrder order;
    GString *filter;
    bool typing; /* keys go to the filter */
    bool paused;
    GStrv caveats; /* what the rows do not show, or NULL */
    char *problem; /* why the last refresh gave nothing, or NULL */
} TopState;

/* Takes over the terminal, or fails with it untouched. */
bool top_screen_open(GError **error);

void top_screen_draw(const TopState *state);
/* How many functions fit on the screen. */
unsigned top_screen_function_rows(const TopState *state);
