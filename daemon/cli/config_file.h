/* What config.c shares with the reader of the files' sections. */
#pragma once

#include "cli/config.h"

/* Sets a label of `labels` to a template, or removes it if the template is empty. */
bool config_set_label(GHashTable *labels, const char *key, const char *template, GError **error);
