/* What config.c shares with the reader of the files' sections. */
#pragma once

#include "config/config.h"

/* Sets a label of the rule, or with NULL of every service, to a template. An empty one removes it.
 */
bool config_set_label(Config *config, Rule *rule, const char *key, const char *template,
                      GError **error);
