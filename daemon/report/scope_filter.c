#include "report/scope_filter.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"

#define SERVICE_KEY "service"
#define HOST_KEY "hostname"
#define MAX_REMEMBERED 10000
#define MAX_LISTED 40
#define REMEMBERED_BYTES 96

typedef struct {
    GHashTable *wanted; /* none for a key of `by` alone */
    GHashTable *seen;
} Condition;

struct ScopeFilter {
    GStrv by;
    GHashTable *conditions; /* by key */
    GHashTable *seen_keys;
};

GHashTable *name_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void remember(GHashTable *set, const char *name, bool always)
{
    if ((always || g_hash_table_size(set) < MAX_REMEMBERED) && !g_hash_table_contains(set, name))
        g_hash_table_add(set, g_strdup(name));
}

static void condition_free(void *data)
{
    Condition *condition = data;
    g_hash_table_unref(condition->wanted);
    g_hash_table_unref(condition->seen);
    g_free(condition);
}

static bool is_service_key(const char *key)
{
    return g_str_equal(key, SERVICE_KEY) || g_str_equal(key, "service_name");
}

static Condition *condition_for(ScopeFilter *filter, const char *key)
{
    key = is_service_key(key) ? SERVICE_KEY : key;
    Condition *condition = g_hash_table_lookup(filter->conditions, key);
    if (!condition) {
        condition = g_new(Condition, 1);
        *condition = (Condition){name_set_new(), name_set_new()};
        g_hash_table_insert(filter->conditions, g_strdup(key), condition);
    }
    return condition;
}

static bool add_where(ScopeFilter *filter, const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, "=", 2);
    if (!parts[0] || !parts[1] || !*g_strstrip(parts[0]) || !*g_strstrip(parts[1]))
        return fail_as(error, ERROR_USAGE, "--where: \"%s\" is not KEY=VALUE", text);
    remember(condition_for(filter, parts[0])->wanted, parts[1], true);
    return true;
}

static bool set_by(ScopeFilter *filter, const char *text, GError **error)
{
    filter->by = g_strsplit(g_str_equal(text, "none") ? "" : text, ",", -1);
    bool valid = *text;
    for (char **key = filter->by; *key; key++) {
        valid &= *g_strstrip(*key) && !g_str_equal(*key, "none");
        condition_for(filter, *key);
    }
    return valid || fail_as(error, ERROR_USAGE,
                            "--by: \"%s\" is neither \"none\" nor keys like service,thread", text);
}

ScopeFilter *scope_filter_new(char **services, char **where, const char *by, GError **error)
{
    g_autoptr(ScopeFilter) filter = g_new0(ScopeFilter, 1);
    filter->conditions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, condition_free);
    filter->seen_keys = name_set_new();
    for (; services && *services; services++)
        remember(condition_for(filter, SERVICE_KEY)->wanted, *services, true);
    for (; where && *where; where++)
        if (!add_where(filter, *where, error))
            return NULL;
    if (by && !set_by(filter, by, error))
        return NULL;
    return g_steal_pointer(&filter);
}

void scope_filter_free(ScopeFilter *filter)
{
    if (!filter)
        return;
    g_strfreev(filter->by);
    g_hash_table_unref(filter->conditions);
    g_hash_table_unref(filter->seen_keys);
    g_free(filter);
}

static const char *find_label(const Label *labels, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (g_str_equal(labels[i].key, key))
            return labels[i].value;
    return NULL;
}

const char *sample_label(const Profile *profile, const Sample *sample, const char *key)
{
    size_t count;
    const Label *labels = profile_service_labels(profile, sample->service, &count);
    const char *value = is_service_key(key) ? profile_service_name(profile, sample->service)
                                            : find_label(sample->scopes, sample->scope_count, key);
    if (!value)
        value = find_label(labels, count, key);
    if (!value && g_str_equal(key, HOST_KEY))
        value = profile_read_info(profile)->hostname;
    return value && *value ? value : NULL;
}

static void remember_keys(ScopeFilter *filter, const Profile *profile, const Sample *sample)
{
    size_t count;
    const Label *labels = profile_service_labels(profile, sample->service, &count);
    for (size_t i = 0; i < count; i++)
        remember(filter->seen_keys, labels[i].key, false);
    for (size_t i = 0; i < sample->scope_count; i++)
        remember(filter->seen_keys, sample->scopes[i].key, false);
    if (*profile_service_name(profile, sample->service))
        remember(filter->seen_keys, SERVICE_KEY, false);
    if (*profile_read_info(profile)->hostname)
        remember(filter->seen_keys, HOST_KEY, false);
}

/* `unit` is a label's value: "web.service", or "OUTER/INNER" for a unit within another. As with
 * systemctl, an instance needs no ".service"; and a template stands for all its instances. */
static bool names_unit(const char *name, const char *unit)
{
    size_t length = strlen(name), outer = strcspn(unit, "/");
    const char *at = strchr(name, '@');
    if (at && g_str_equal(at, "@.service"))
        return strncmp(unit, name, at + 1 - name) == 0;
    if (strncmp(unit, name, length) != 0)
        return false;
    return length == outer || !unit[length] ||
           (at && length + strlen(".service") == outer &&
            g_str_has_prefix(unit + length, ".service"));
}

/* Anyone may make a unit of any name within their own, so its name alone does not select it. */
static bool names_inner_unit(const char *name, const char *unit)
{
    const char *slash = strchr(unit, '/');
    return slash && g_str_equal(slash + 1, name);
}

/* Whether one of the wanted services is the sample's unit. `seen` may be NULL. */
static bool wants_unit(GHashTable *wanted, const Profile *profile, const Sample *sample,
                       GHashTable *seen)
{
    const char *unit = g_hash_table_size(wanted) ? sample_label(profile, sample, LABEL_UNIT) : NULL;
    bool is_wanted = false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, wanted);
    for (void *name; unit && g_hash_table_iter_next(&each, &name, NULL);) {
        bool matches = names_unit(name, unit);
        if (seen && (matches || names_inner_unit(name, unit)))
            remember(seen, matches ? name : unit, matches);
        is_wanted |= matches;
    }
    return is_wanted;
}

bool scope_filter_accepts(ScopeFilter *filter, const Profile *profile, const Sample *sample)
{
    bool accepted = true, lacks_key = false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, filter->conditions);
    for (void *key, *data; g_hash_table_iter_next(&each, &key, &data);) {
        Condition *condition = data;
        const char *value = sample_label(profile, sample, key);
        bool wanted = value && g_hash_table_contains(condition->wanted, value);
        if (value)
            remember(condition->seen, value, wanted);
        if (is_service_key(key))
            wanted |= wants_unit(condition->wanted, profile, sample, condition->seen);
        lacks_key |= g_hash_table_size(condition->seen) == 0;
        accepted &= wanted || g_hash_table_size(condition->wanted) == 0;
    }
    if (lacks_key)
        remember_keys(filter, profile, sample);
    return accepted;
}

static bool is_scope_key(const char *key)
{
    return g_strv_contains(
        (const char *[]){SCOPE_PROCESS, SCOPE_PID, SCOPE_THREAD, SCOPE_TID, NULL}, key);
}

static gboolean is_scope_unit(void *name, void *value G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
    return g_str_has_suffix(name, ".scope");
}

bool scope_filter_may_accept(const ScopeFilter *filter, const Profile *profile,
                             const Sample *sample)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, filter->conditions);
    for (void *key, *data; g_hash_table_iter_next(&each, &key, &data);) {
        GHashTable *wanted = ((Condition *)data)->wanted;
        const char *value = sample_label(profile, sample, key);
        bool may_match = value ? g_hash_table_contains(wanted, value)
                               : is_scope_key(key) || profile_read_info(profile)->foreign;
        if (is_service_key(key))
            may_match |= wants_unit(wanted, profile, sample, NULL);
        if ((is_service_key(key) || g_str_equal(key, LABEL_UNIT)) &&
            !sample_label(profile, sample, LABEL_UNIT))
            may_match |= g_hash_table_find(wanted, is_scope_unit, NULL) != NULL;
        if (g_hash_table_size(wanted) && !may_match)
            return false;
    }
    return true;
}

size_t scope_filter_bytes(const ScopeFilter *filter)
{
    size_t names = g_hash_table_size(filter->seen_keys);
    GHashTableIter each;
    g_hash_table_iter_init(&each, filter->conditions);
    for (void *condition; g_hash_table_iter_next(&each, NULL, &condition);)
        names += g_hash_table_size(((Condition *)condition)->seen);
    return names * REMEMBERED_BYTES;
}

char *scope_filter_describe(const ScopeFilter *filter)
{
    g_autoptr(GList) keys =
        g_list_sort(g_hash_table_get_keys(filter->conditions), (GCompareFunc)strcmp);
    g_autoptr(GString) text = g_string_new(NULL);
    for (GList *key = keys; key; key = key->next) {
        const Condition *condition = g_hash_table_lookup(filter->conditions, key->data);
        if (g_hash_table_size(condition->wanted) == 0)
            continue;
        g_autofree char *values = list_names(condition->wanted);
        g_string_append_printf(text, "%s%s %s", text->len ? " and " : "", (char *)key->data,
                               values);
    }
    return text->len ? text_printable(text->str) : NULL;
}

const char *const *scope_filter_keys(const ScopeFilter *filter)
{
    return (const char *const *)filter->by;
}

static void remember_all(GHashTable *set, GHashTable *more)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, more);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
        remember(set, name, true);
}

void scope_filter_learn(ScopeFilter *filter, const ScopeFilter *other)
{
    remember_all(filter->seen_keys, other->seen_keys);
    GHashTableIter each;
    g_hash_table_iter_init(&each, other->conditions);
    for (void *key, *condition; g_hash_table_iter_next(&each, &key, &condition);)
        remember_all(condition_for(filter, key)->seen, ((Condition *)condition)->seen);
}

char *list_names(GHashTable *names)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(names), (GCompareFunc)strcmp);
    g_autoptr(GString) text = g_string_new(sorted ? "" : "none");
    size_t listed = 0;
    for (GList *name = sorted; name && listed < MAX_LISTED; name = name->next)
        g_string_append_printf(text, "%s%s", listed++ ? ", " : "", (char *)name->data);
    if (listed < g_hash_table_size(names))
        g_string_append_printf(text, " and %zu more", g_hash_table_size(names) - listed);
    return text_printable(text->str);
}

static gboolean has_inner_unit(void *unit, void *value G_GNUC_UNUSED, void *name)
{
    return strchr(name, '.') && names_inner_unit(name, unit);
}

static bool check_condition(const ScopeFilter *filter, const char *key, const Condition *condition,
                            GError **error)
{
    if (g_hash_table_size(condition->seen) == 0 && !is_service_key(key)) {
        g_autofree char *keys = list_names(filter->seen_keys);
        bool is_id = g_str_equal(key, SCOPE_PID) || g_str_equal(key, SCOPE_TID);
        return fail_as(error, ERROR_NOT_FOUND, "no sample has the label \"%s\"%s. Labels: %s.", key,
                       is_id ? ", which only \"record\" and \"dump -d\" keep" : "", keys);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, condition->wanted);
    for (void *value; g_hash_table_iter_next(&each, &value, NULL);) {
        if (g_hash_table_contains(condition->seen, value))
            continue;
        const char *whole = g_hash_table_find(condition->seen, has_inner_unit, value);
        if (whole) {
            g_autofree char *shown = text_printable(whole);
            return fail_as(error, ERROR_NOT_FOUND,
                           "no sample has the %s \"%s\". A unit within another, such as a user's "
                           "own, goes by both names: \"%s\".",
                           key, (char *)value, shown);
        }
        g_autofree char *values = list_names(condition->seen);
        return fail_as(error, ERROR_NOT_FOUND, "no sample has the %s \"%s\". There are%s %s.", key,
                       (char *)value, g_hash_table_size(condition->seen) ? ":" : "", values);
    }
    return true;
}

bool scope_filter_check(const ScopeFilter *filter, GError **error)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, filter->conditions);
    for (void *key, *condition; g_hash_table_iter_next(&each, &key, &condition);)
        if (!check_condition(filter, key, condition, error))
            return false;
    return true;
}
