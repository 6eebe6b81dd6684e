/* PushOptions, checked, copied and with the defaults filled in. Immutable. */
#pragma once

#include "push/pusher.h"

struct Settings {
    PushOptions options;
    Targets *targets; /* in place of options.targets */
    GPtrArray *owned; /* what `options` points to */
};

Settings *settings_new(const PushOptions *options, GError **error);
void settings_free(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_free)

/* The file's one line, without the byte order mark and the white space that editors add. */
char *read_secret(const char *path, GError **error);
