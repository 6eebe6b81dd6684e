/* Gives meaning to a file's sections: the table's, [labels] and [rule TITLE]. */
#pragma once

#include "config/settings.h"

/* Applies the text as if it were the file `path`. */
bool config_read_text(Config *config, const char *path, const char *text, size_t length,
                      GError **error);

/* Sets a label of the rule, or with NULL of every service, to a template. An empty one removes it.
 */
bool config_set_label(Config *config, Rule *rule, const char *key, const char *template,
                      GError **error);
