#include "config/file.h"

#include <string.h>

#include "base/error.h"
#include "config/ini.h"

#define LABELS "labels"
#define RULE "rule"
#define RULE_LABEL "label."
/* Pyroscope takes 30 on a series, and smolder adds its own. */
#define MAX_LABELS 16
#define MAX_RULES 1000
#define MAX_KEY_LENGTH 128
#define MAX_QUOTED_LENGTH 24

typedef struct {
    Config *config;
    const char *folder;
    const char *section; /* NULL before the first */
    Rule *rule;          /* in a rule's section */
} Reader;

/* Over all rules, because any number of them may apply to one service. */
static unsigned count_label_names(const TargetsOptions *targets)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i <= targets->rules->len; i++) {
        const Rule *rule = i < targets->rules->len ? targets->rules->pdata[i] : NULL;
        GHashTableIter labels;
        g_hash_table_iter_init(&labels, rule ? rule->labels : targets->labels);
        for (void *name; g_hash_table_iter_next(&labels, &name, NULL);)
            g_hash_table_add(names, name);
    }
    return g_hash_table_size(names);
}

bool config_set_label(Config *config, Rule *rule, const char *key, const char *template,
                      GError **error)
{
    if (!*key || g_ascii_isdigit(*key) || strlen(key) > MAX_KEY_LENGTH ||
        key[strspn(key, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")])
        return fail(error,
                    "\"%.*s\" cannot name a label. Use up to %d letters, digits and _, with no "
                    "digit first.",
                    MAX_KEY_LENGTH, key, MAX_KEY_LENGTH);
    if (g_str_has_prefix(key, "__") || g_str_equal(key, "pyroscope_spy"))
        return fail(error, "the label \"%s\" is reserved for the server. Choose another name.",
                    key);
    if (g_str_equal(key, "service_name"))
        return fail(error,
                    "the label \"%s\" is reserved. To name a service, set \"name\" in a "
                    "[rule TITLE] section.",
                    key);
    if (!template_check(template, error))
        return false;

    GHashTable *labels = rule ? rule->labels : config->targets.labels;
    if (*template)
        g_hash_table_insert(labels, g_strdup(key), g_strdup(template));
    else
        g_hash_table_remove(labels, key);
    return count_label_names(&config->targets) <= MAX_LABELS ||
           fail(error, "[labels] and the rules together may use %d names of labels, and no more.",
                MAX_LABELS);
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t best = MIN(diagonal + (*a != b[j - 1]), MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

/* `known` holds static strings. */
static bool fail_unknown(const char *word, const char *what, GPtrArray *known, GError **error)
{
    /* Longer than any name, it may be the second line of a token that an editor wrapped. */
    const char *start = strlen(word) <= MAX_QUOTED_LENGTH ? word : "...";
    g_autofree char *as_file = g_strconcat(start, "-file", NULL);
    const char *nearest = NULL;
    size_t least = strlen(start) > 4 ? 3 : 2;
    for (unsigned i = 0; i < known->len; i++) {
        const char *name = known->pdata[i];
        size_t distance = g_str_equal(name, as_file) ? 0 : edit_distance(start, name);
        if (distance < least) {
            least = distance;
            nearest = name;
        }
    }
    if (nearest)
        return fail(error, "\"%s\" is not %s. Did you mean \"%s\"?", start, what, nearest);

    g_ptr_array_add(known, NULL);
    g_autofree char *all = g_strjoinv(", ", (char **)known->pdata);
    return fail(error, "\"%s\" is not %s. There are: %s.", start, what, all);
}

static char *canonical_name(const char *name)
{
    return g_strdelimit(g_ascii_strdown(name, -1), "_ \t", '-');
}

/* A later section with the same title goes on with the same rule. */
static bool open_rule(Reader *reader, const char *rest, GError **error)
{
    g_autofree char *title = ini_unquote(rest + strspn(rest, " \t:."));
    if (!*title)
        return fail(error, "a rule needs a title, as in [rule web].");

    GPtrArray *rules = reader->config->targets.rules;
    for (unsigned i = 0; i < rules->len; i++) {
        reader->rule = rules->pdata[i];
        if (g_str_equal(reader->rule->title, title))
            return true;
    }
    if (rules->len == MAX_RULES)
        return fail(error, "there are more than %d rules.", MAX_RULES);
    reader->rule = rule_new(title);
    g_ptr_array_add(rules, reader->rule);
    return true;
}

static bool on_section(const char *name, void *context, GError **error)
{
    Reader *reader = context;
    reader->rule = NULL;
    if (g_ascii_strncasecmp(name, RULE, strlen(RULE)) == 0 && strchr(" \t:.", name[strlen(RULE)]))
        return open_rule(reader, name + strlen(RULE), error);

    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (const Setting *setting = SETTINGS; setting->key; setting++)
        if (setting == SETTINGS || !g_str_equal(setting->section, setting[-1].section))
            g_ptr_array_add(known, (char *)setting->section);
    g_ptr_array_add(known, LABELS);

    g_autofree char *section = canonical_name(name);
    unsigned index;
    if (g_ptr_array_find_with_equal_func(known, section, g_str_equal, &index)) {
        reader->section = known->pdata[index];
        return true;
    }
    g_ptr_array_add(known, RULE " TITLE");
    return fail_unknown(section, "a section", known, error);
}

static bool set_rule_entry(Reader *reader, const char *raw_key, const char *value, GError **error)
{
    Rule *rule = reader->rule;
    g_autofree char *key = canonical_name(raw_key);
    g_autofree char *text = ini_unquote(value);
    if (g_str_has_prefix(key, RULE_LABEL))
        return config_set_label(reader->config, rule, raw_key + strlen(RULE_LABEL), text, error);
    if (g_str_equal(key, "name")) {
        g_free(rule->name);
        rule->name = *text ? g_strdup(text) : NULL;
        return template_check(text, error);
    }

    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (Fact fact = 0; fact < FACT_COUNT; fact++) {
        if (g_str_equal(key, FACT_NAMES[fact])) {
            list_assign(&rule->match.globs[fact], value);
            for (char **glob = rule->match.globs[fact]; fact_has_keys(fact) && glob && *glob;
                 glob++)
                if (!pair_check(*glob, error))
                    return false;
            return true;
        }
        g_ptr_array_add(known, (char *)FACT_NAMES[fact]);
    }
    g_ptr_array_add(known, "name");
    g_ptr_array_add(known, RULE_LABEL "KEY");
    return fail_unknown(key, "a key of a rule", known, error);
}

static bool set_table_entry(Reader *reader, const char *raw_key, const char *value, GError **error)
{
    g_autofree char *key = canonical_name(raw_key);
    const Setting *setting = setting_find(key);
    if (setting && g_strcmp0(setting->section, reader->section) != 0)
        return fail(error, "\"%s\" belongs under the line [%s].", key, setting->section);
    if (setting) {
        bool ok = setting_assign(setting, reader->config, value, reader->folder, error);
        if (!ok)
            g_prefix_error(error, "%s: ", key);
        return ok;
    }
    if (!reader->section)
        return fail(error, "a setting needs a section above it, such as [push].");

    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (setting = SETTINGS; setting->key; setting++)
        if (g_str_equal(setting->section, reader->section))
            g_ptr_array_add(known, (char *)setting->key);
    g_autofree char *what = g_strdup_printf("a setting in [%s]", reader->section);
    return fail_unknown(key, what, known, error);
}

static bool on_entry(const char *key, const char *value, void *context, GError **error)
{
    Reader *reader = context;
    if (reader->rule)
        return set_rule_entry(reader, key, value, error);
    if (g_strcmp0(reader->section, LABELS) != 0)
        return set_table_entry(reader, key, value, error);

    g_autofree char *template = ini_unquote(value);
    return config_set_label(reader->config, NULL, key, template, error);
}

bool config_read_text(Config *config, const char *path, const char *text, size_t length,
                      GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    Reader reader = {.config = config, .folder = folder};
    g_autoptr(GError) cause = NULL;
    unsigned line;
    if (!ini_read(text, length, &(IniHandlers){on_section, on_entry}, &reader, &line, &cause))
        return fail(error, "%s:%u: %s", path, line, cause->message);
    g_ptr_array_add(config->files, g_steal_pointer(&absolute));
    return true;
}
