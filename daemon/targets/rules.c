#include "targets/rules.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/units.h"

#define FILE_PREFIX "file:"
#define MAX_FILE_BYTES (64 * KIB)
#define MAX_KEY_LENGTH 317
#define UTF8_BOM "\xef\xbb\xbf"

const char *const FACT_NAMES[FACT_COUNT] = {
    [FACT_CGROUP] = "cgroup",
    [FACT_UNIT] = "unit",
    [FACT_INSTANCE] = "instance",
    [FACT_EXECUTABLE] = "executable",
    [FACT_NAMESPACE] = "namespace",
    [FACT_POD] = "pod",
    [FACT_CONTAINER] = "container",
    [FACT_IMAGE] = "image",
    [FACT_SERVICE] = "service",
    [FACT_WORKLOAD] = "workload",
    [FACT_WORKLOAD_KIND] = "workload-kind",
    [FACT_POD_LABEL] = "pod-label",
    [FACT_POD_ANNOTATION] = "pod-annotation",
};

Selector selector_copy(const Selector *selector)
{
    Selector copy;
    for (Fact fact = 0; fact < FACT_COUNT; fact++)
        copy.globs[fact] = g_strdupv(selector->globs[fact]);
    return copy;
}

void selector_clear(Selector *selector)
{
    for (Fact fact = 0; fact < FACT_COUNT; fact++)
        g_clear_pointer(&selector->globs[fact], g_strfreev);
}

bool selector_is_empty(const Selector *selector)
{
    for (Fact fact = 0; fact < FACT_COUNT; fact++)
        if (selector->globs[fact])
            return false;
    return true;
}

/* systemd writes "-" as "\x2d" in names, so a backslash escapes nothing. */
static bool glob_matches(const char *glob, const char *text, int flags)
{
    return fnmatch(glob, text, FNM_NOESCAPE | flags) == 0;
}

/* People also type a cgroup as its folder, which is what --cgroup takes. */
static const char *without_mount_point(const char *glob)
{
    static const char *const mounts[] = {"/sys/fs/cgroup/unified/", "/sys/fs/cgroup/"};
    for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++)
        if (g_str_has_prefix(glob, mounts[i]))
            return glob + strlen(mounts[i]) - 1;
    return glob;
}

static bool cgroup_matches(const char *glob, const char *cgroup)
{
    g_autofree char *path = g_canonicalize_filename(without_mount_point(glob), "/");
    return g_str_equal(path, "/") ||
           glob_matches(*glob == '*' ? glob : path, cgroup, FNM_LEADING_DIR);
}

static bool unit_part_matches(const char *glob, const char *unit)
{
    g_autofree char *as_service = g_strconcat(glob, ".service", NULL);
    return glob_matches(glob, unit, 0) || glob_matches(as_service, unit, 0);
}

/* Part by part, so that no `*` meant for the system's units reaches a name that a user chose. */
static bool unit_matches(const char *glob, const char *unit)
{
    g_auto(GStrv) globs = g_strsplit(glob, "/", 2), units = g_strsplit(unit, "/", 2);
    for (size_t i = 0; globs[i]; i++)
        if (!units[i] || !unit_part_matches(globs[i], units[i]))
            return false;
    return globs[0];
}

static bool fact_matches(Fact fact, const char *glob, const char *value)
{
    if (fact == FACT_CGROUP)
        return cgroup_matches(glob, value);
    if (fact == FACT_UNIT)
        return unit_matches(glob, value);
    if (fact == FACT_EXECUTABLE && !strchr(glob, '/'))
        value = basename(value);
    return glob_matches(glob, value, 0);
}

bool fact_has_keys(Fact fact)
{
    return fact == FACT_POD_LABEL || fact == FACT_POD_ANNOTATION;
}

/* Of the Kubernetes key that the text starts with, or 0. */
static size_t key_length(const char *text)
{
    size_t length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_./");
    return length <= MAX_KEY_LENGTH ? length : 0;
}

bool pair_check(const char *glob, GError **error)
{
    size_t length = key_length(glob);
    return (length && glob[length] == '=' && glob[length + 1] && glob[length + 1] != '=') ||
           fail_as(error, ERROR_USAGE,
                   "\"%s\" is not KEY=GLOB. Write one like app=web or app=*, without spaces.",
                   glob);
}

static bool have_one_key(const char *pair, const char *other)
{
    return strncmp(pair, other, key_length(pair) + 1) == 0;
}

/* With `alike`, only by the globs for its key. No key has a character that is special in a glob. */
static bool selects_pair(char **globs, char **pairs, const char *alike)
{
    for (; globs && *globs; globs++)
        for (char **pair = pairs; pair && *pair; pair++)
            if ((!alike || have_one_key(alike, *globs)) && glob_matches(*globs, *pair, 0))
                return true;
    return false;
}

static bool selects(const Selector *selector, Fact fact, const Facts *facts)
{
    for (char **glob = selector->globs[fact]; facts->of[fact] && glob && *glob; glob++)
        if (fact_matches(fact, *glob, facts->of[fact]))
            return true;
    return selects_pair(selector->globs[fact], facts->pairs[fact], NULL);
}

static bool selects_wholly(const Selector *selector, Fact fact, const Facts *facts)
{
    for (char **glob = selector->globs[fact]; fact_has_keys(fact) && *glob; glob++)
        if (!selects_pair(selector->globs[fact], facts->pairs[fact], *glob))
            return false;
    return selects(selector, fact, facts);
}

void selector_list_keys(const Selector *selector, GStrvBuilder *keys)
{
    for (Fact fact = 0; fact < FACT_COUNT; fact++) {
        for (char **glob = selector->globs[fact]; fact_has_keys(fact) && glob && *glob; glob++) {
            g_autofree char *key = g_strndup(*glob, key_length(*glob));
            g_strv_builder_add(keys, key);
        }
    }
}

Fact selector_match_any(const Selector *selector, const Facts *facts)
{
    Fact fact = 0;
    while (fact < FACT_COUNT && !selects(selector, fact, facts))
        fact++;
    return fact;
}

bool selector_match_all(const Selector *selector, const Facts *facts)
{
    for (Fact fact = 0; fact < FACT_COUNT; fact++)
        if (selector->globs[fact] && !selects_wholly(selector, fact, facts))
            return false;
    return true;
}

/* Whether the open file is at a place that every user can reach, apart from folders that `typed`
 * names. */
static bool is_reachable(const char *descriptor, const char *typed)
{
    g_autofree char *place = g_file_read_link(descriptor, NULL);
    struct stat opened, named;
    /* They differ for a file of another mount namespace. */
    if (!place || stat(descriptor, &opened) < 0 || stat(place, &named) < 0 ||
        opened.st_ino != named.st_ino || opened.st_dev != named.st_dev)
        return false;
    for (char *slash; (slash = strrchr(place, '/')); *slash = '\0') {
        slash[1] = '\0';
        if (!g_str_has_prefix(typed, place) &&
            (stat(place, &named) < 0 || !(named.st_mode & S_IXOTH)))
            return false;
    }
    return true;
}

/* The daemon may read any file, and whoever deploys the service can make this one a link. Only
 * what every user could read may become a label and leave the host. */
static char *public_first_line(const char *path)
{
    g_auto(Fd) pinned = open(path, O_PATH | O_CLOEXEC);
    g_autofree char *descriptor = g_strdup_printf("/proc/self/fd/%d", pinned);
    struct stat info;
    g_autofree char *text = pinned >= 0 && is_reachable(descriptor, path)
                                ? file_read(descriptor, MAX_FILE_BYTES, &info, NULL)
                                : NULL;
    if (!text || !(info.st_mode & S_IROTH))
        return NULL;
    char *line = g_strchug(text + (g_str_has_prefix(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0));
    line[strcspn(line, "\r\n")] = '\0';
    return *g_strchomp(line) ? g_strdup(line) : NULL;
}

/* The fact of "FACT" or "FACT:KEY", or FACT_COUNT. `key` is NULL for the first. */
static Fact fact_named(const char *variable, const char **key)
{
    const char *colon = strchrnul(variable, ':');
    g_autofree char *name = g_strdelimit(g_ascii_strdown(variable, colon - variable), "_", '-');
    *key = *colon ? colon + 1 + strspn(colon + 1, " ") : NULL;
    Fact fact = 0;
    while (fact < FACT_COUNT && !g_str_equal(FACT_NAMES[fact], name))
        fact++;
    bool is_whole = fact_has_keys(fact) ? *key && **key && !(*key)[key_length(*key)] : !*key;
    return is_whole ? fact : FACT_COUNT;
}

/* Moves `at` past the next "{NAME}" and returns NAME, or NULL if there is none. The text before it
 * is added to `text`. */
static char *next_variable(const char **at, GString *text)
{
    const char *open = strchrnul(*at, '{');
    const char *close = strchr(open, '}');
    g_string_append_len(text, *at, open - *at);
    *at = close ? close + 1 : open;
    return close ? g_strstrip(g_strndup(open + 1, close - open - 1)) : NULL;
}

bool template_check(const char *template, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *at = template, *key;
    for (char *next; (next = next_variable(&at, text));) {
        g_autofree char *name = next;
        if (fact_named(name, &key) == FACT_COUNT && !g_str_has_prefix(name, FILE_PREFIX "/")) {
            g_autoptr(GString) known = g_string_new(NULL);
            for (Fact fact = 0; fact < FACT_COUNT; fact++)
                g_string_append_printf(known, "{%s%s}, ", FACT_NAMES[fact],
                                       fact_has_keys(fact) ? ":KEY" : "");
            return fail_as(error, ERROR_USAGE, "{%s} is not a variable. Use %sor {file:/PATH}.",
                           name, known->str);
        }
    }
    return !*at || fail_as(error, ERROR_USAGE, "\"%s\" has a { without a }.", template);
}

void template_list_keys(const char *template, GStrvBuilder *keys)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (char *next; (next = next_variable(&template, text));) {
        g_autofree char *name = next;
        const char *key;
        if (fact_has_keys(fact_named(name, &key)))
            g_strv_builder_add(keys, key);
    }
}

static char *variable_value(const char *name, const Facts *facts)
{
    if (g_str_has_prefix(name, FILE_PREFIX))
        return public_first_line(name + strlen(FILE_PREFIX));
    const char *key;
    Fact fact = fact_named(name, &key);
    const char *value = fact_has_keys(fact) ? g_environ_getenv(facts->pairs[fact], key)
                        : fact < FACT_COUNT ? facts->of[fact]
                                            : NULL;
    if (value && !*value)
        return NULL;
    return g_strdup(value && fact == FACT_EXECUTABLE ? basename(value) : value);
}

char *template_expand(const char *template, const Facts *facts)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (char *next; (next = next_variable(&template, text));) {
        g_autofree char *name = next;
        g_autofree char *value = variable_value(name, facts);
        if (!value)
            return NULL;
        g_string_append(text, value);
    }
    return text->len ? g_strdup(text->str) : NULL;
}

Rule *rule_new(const char *title)
{
    Rule *rule = g_new0(Rule, 1);
    rule->title = g_strdup(title);
    rule->labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return rule;
}

void rule_free(Rule *rule)
{
    g_free(rule->title);
    selector_clear(&rule->match);
    g_free(rule->name);
    g_hash_table_unref(rule->labels);
    g_free(rule);
}
