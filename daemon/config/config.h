/* The daemon's configuration: defaults, then the file, then conf.d/ beside it, then flags. */
#pragma once

#include "config/settings.h"

/* Where a configuration comes from. It is kept, because flags still override after a reload. */
typedef struct {
    char *path;       /* from -c; NULL means the default file, which may be missing */
    GPtrArray *flags; /* names and values in turn, or NULL */
} ConfigSource;

void config_source_clear(ConfigSource *source);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ConfigSource, config_source_clear)

/* Adds -c, --label and a flag for each setting. Parsing fills `source`, which starts zeroed. */
void config_add_flags(GOptionContext *context, ConfigSource *source);

/* An error names the flag, and is an ERROR_USAGE, or names the file and the line. */
Config *config_load(const ConfigSource *source, GError **error);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

/* An object for each section, with secrets masked. */
json_t *config_to_json(const Config *config);

/* The keys that differ and take effect only at start, separated by commas; or NULL. */
char *config_changes_needing_restart(const Config *running, const Config *loaded);

/* The defaults alone. */
Config *config_new(void);
