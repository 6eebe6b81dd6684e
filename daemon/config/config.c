#include "config/config.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "config/file.h"

#define DEFAULT_CONFIG "/etc/smolder/smolder.conf"
#define MAX_FILE_BYTES (256 * KIB)
#define LABEL_FLAG "label"

Config *config_new(void)
{
    Config *config = g_new0(Config, 1);
    config->files = g_ptr_array_new_with_free_func(g_free);
    config->targets.labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    config->targets.rules = g_ptr_array_new_with_free_func((GDestroyNotify)rule_free);
    for (const Setting *setting = SETTINGS; setting->key; setting++)
        setting_reset(setting, config);
    return config;
}

void config_free(Config *config)
{
    if (!config)
        return;
    for (const Setting *setting = SETTINGS; setting->key; setting++)
        setting_clear(setting, config);
    targets_options_clear(&config->targets);
    g_free((char *)config->capture.symbolizer.debuginfod_cache);
    g_free((char *)config->capture.symbolizer.debug_copies);
    g_ptr_array_unref(config->files);
    g_free(config);
}

static bool read_file(Config *config, const char *path, bool may_be_missing, GError **error)
{
    struct stat info;
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = file_read(path, MAX_FILE_BYTES, &info, &cause);
    if (text)
        return config_read_text(config, path, text, info.st_size, error);
    return (may_be_missing && cause->code == ERROR_NOT_FOUND) || fail(error, "%s", cause->message);
}

static bool read_files(Config *config, const char *chosen, GError **error)
{
    const char *path = chosen ?: DEFAULT_CONFIG;
    bool none = g_str_equal(path, "/dev/null");
    if (none || !read_file(config, path, !chosen, error))
        return none;

    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *folder = g_build_filename(parent, "conf.d", NULL);
    g_auto(GStrv) names = folder_list(folder, "*.conf", error);
    for (char **name = names; name && *name; name++) {
        g_autofree char *part = g_build_filename(folder, *name, NULL);
        if (!read_file(config, part, false, error))
            return false;
    }
    return names;
}

static bool apply_flag(Config *config, const char *name, const char *value, GError **error)
{
    if (!g_str_equal(name, LABEL_FLAG))
        return setting_assign(setting_find(name), config, value, NULL, error);

    g_auto(GStrv) pair = g_strsplit(value, "=", 2);
    if (g_strv_length(pair) != 2)
        return fail(error, "\"%s\" is not KEY=VALUE.", value);
    return config_set_label(config, NULL, pair[0], pair[1], error);
}

static bool apply_flags(Config *config, const GPtrArray *flags, GError **error)
{
    /* A list from flags replaces the files' list. */
    for (unsigned i = 0; flags && i < flags->len; i += 2)
        if (setting_find(flags->pdata[i]))
            setting_reset(setting_find(flags->pdata[i]), config);

    for (unsigned i = 0; flags && i < flags->len; i += 2) {
        const char *name = flags->pdata[i];
        g_autoptr(GError) cause = NULL;
        if (!apply_flag(config, name, flags->pdata[i + 1], &cause))
            return fail_as(error, ERROR_USAGE, "--%s: %s", name, cause->message);
    }
    return true;
}

static void derive(Config *config)
{
    CaptureOptions *capture = &config->capture;
    capture->limits.memory_bytes = capture->limits.memory_bytes ?: budget_host_memory();
    capture->spill_dir = config->control.spool_dir = config->history.state_dir;
    capture->symbolizer.recurring = true;
    capture->symbolizer.debuginfod_cache =
        g_build_filename(config->history.state_dir, "debuginfod", NULL);
    capture->symbolizer.debug_copies =
        g_build_filename(config->history.state_dir, "debug-copies", NULL);
    config->push.interval_ns = capture->interval_ns;
    config->push.targets = &config->targets;
}

Config *config_load(const ConfigSource *source, GError **error)
{
    g_autoptr(Config) config = config_new();
    if (!read_files(config, source->path, error) || !apply_flags(config, source->flags, error))
        return NULL;
    derive(config);
    return g_steal_pointer(&config);
}

/* GLib passes the flag as it was typed: "-F" or "--frequency". */
static gboolean on_flag(const char *flag, const char *value, void *context,
                        G_GNUC_UNUSED GError **error)
{
    const char *name = flag + 2;
    for (const Setting *setting = SETTINGS; setting->key; setting++)
        if (setting->letter == flag[1])
            name = setting->key;

    ConfigSource *source = context;
    g_ptr_array_add(source->flags, g_strdup(name));
    g_ptr_array_add(source->flags, g_strdup(value ?: "yes"));
    return true;
}

static GOptionEntry flag_for(const Setting *setting)
{
    static const char *const placeholders[] = {
        [SETTING_NUMBER] = "N",    [SETTING_SIZE] = "SIZE", [SETTING_DURATION] = "DUR",
        [SETTING_CHOICE] = "WORD", [SETTING_TEXT] = "TEXT", [SETTING_PATH] = "PATH",
        [SETTING_SECRET] = "FILE", [SETTING_LIST] = "LIST", [SETTING_LINES] = "TEXT",
    };
    bool is_switch = setting->type == SETTING_BOOL;
    return (GOptionEntry){
        .long_name = setting->key,
        .short_name = setting->letter,
        .flags = (is_switch ? G_OPTION_FLAG_OPTIONAL_ARG : 0) |
                 (setting->placeholder ? G_OPTION_FLAG_IN_MAIN : 0),
        .arg = G_OPTION_ARG_CALLBACK,
        .arg_data = on_flag,
        .description = setting->help,
        .arg_description = is_switch ? NULL : setting->placeholder ?: placeholders[setting->type],
    };
}

void config_add_flags(GOptionContext *context, ConfigSource *source)
{
    const GOptionEntry own[] = {
        {"config", 'c', G_OPTION_FLAG_IN_MAIN, G_OPTION_ARG_FILENAME, &source->path,
         "Read this file, in place of " DEFAULT_CONFIG, "FILE"},
        {LABEL_FLAG, 0, G_OPTION_FLAG_IN_MAIN, G_OPTION_ARG_CALLBACK, on_flag,
         "Add a label to every service (repeatable)", "K=V"},
        G_OPTION_ENTRY_NULL,
    };
    source->flags = g_ptr_array_new_with_free_func(g_free);
    GOptionGroup *group = g_option_group_new("settings", "Further settings, as in smolder.conf(5):",
                                             "Show a flag for every other setting", source, NULL);
    g_option_group_add_entries(group, own);
    for (const Setting *setting = SETTINGS; setting->key; setting++)
        g_option_group_add_entries(group, (GOptionEntry[]){flag_for(setting), G_OPTION_ENTRY_NULL});
    g_option_context_add_group(context, group);
}

void config_source_clear(ConfigSource *source)
{
    g_clear_pointer(&source->path, g_free);
    g_clear_pointer(&source->flags, g_ptr_array_unref);
}

static json_t *labels_to_json(GHashTable *labels)
{
    json_t *object = json_object();
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(labels), (GCompareFunc)strcmp);
    for (GList *key = keys; key; key = key->next)
        json_object_set_new(object, key->data,
                            text_to_json(g_hash_table_lookup(labels, key->data)));
    return object;
}

static json_t *rule_to_json(const Rule *rule)
{
    json_t *object = json_pack("{s:o, s:o, s:o}", "title", text_to_json(rule->title), "name",
                               text_to_json(rule->name), "labels", labels_to_json(rule->labels));
    for (Fact fact = 0; fact < FACT_COUNT; fact++)
        if (rule->match.globs[fact])
            json_object_set_new(object, FACT_NAMES[fact],
                                list_to_json(rule->match.globs[fact], NULL));
    return object;
}

json_t *config_to_json(const Config *config)
{
    json_t *object = json_object();
    for (const Setting *setting = SETTINGS; setting->key; setting++) {
        if (!json_object_get(object, setting->section))
            json_object_set_new(object, setting->section, json_object());
        json_object_set_new(json_object_get(object, setting->section), setting->key,
                            setting_to_json(setting, config));
    }
    json_t *rules = json_array();
    for (unsigned i = 0; i < config->targets.rules->len; i++)
        json_array_append_new(rules, rule_to_json(config->targets.rules->pdata[i]));
    json_object_set_new(object, "labels", labels_to_json(config->targets.labels));
    json_object_set_new(object, "rules", rules);
    return object;
}

char *config_changes_needing_restart(const Config *running, const Config *loaded)
{
    GString *keys = g_string_new(NULL);
    for (const Setting *setting = SETTINGS; setting->key; setting++) {
        json_auto_t *before = setting_to_json(setting, running);
        json_auto_t *after = setting_to_json(setting, loaded);
        if (!setting->live && !json_equal(before, after))
            g_string_append_printf(keys, "%s%s", keys->len ? ", " : "", setting->key);
    }
    return g_string_free(keys, keys->len == 0);
}
