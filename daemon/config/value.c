/* Reads and shows a setting's value, by its type. */
#include "config/settings.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "config/ini.h"

#define CREDENTIAL_STORE "/etc/credstore"

#define FIELD(type, setting, config) (*(type *)((char *)(config) + (setting)->offset))

static bool is_text(const Setting *setting)
{
    return setting->type >= SETTING_TEXT && setting->type <= SETTING_SECRET;
}

static bool is_list(const Setting *setting)
{
    return setting->type >= SETTING_LIST;
}

static void store_number(const Setting *setting, Config *config, int64_t number)
{
    if (setting->type == SETTING_BOOL)
        FIELD(bool, setting, config) = number;
    else if (setting->type == SETTING_SIZE)
        FIELD(size_t, setting, config) = number;
    else if (setting->type == SETTING_DURATION)
        FIELD(int64_t, setting, config) = number;
    else
        FIELD(unsigned, setting, config) = number;
}

void setting_clear(const Setting *setting, Config *config)
{
    if (is_list(setting))
        g_clear_pointer(&FIELD(GStrv, setting, config), g_strfreev);
    else if (is_text(setting))
        g_clear_pointer(&FIELD(char *, setting, config), g_free);
}

void setting_reset(const Setting *setting, Config *config)
{
    setting_clear(setting, config);
    if (is_text(setting))
        FIELD(char *, setting, config) = g_strdup(setting->text);
    else if (!is_list(setting))
        store_number(setting, config, setting->number);
}

/* In the largest unit that loses nothing. */
static char *show_number(SettingType type, int64_t number)
{
    static const struct {
        SettingType type;
        int64_t scale;
        const char *name;
    } units[] = {
        {SETTING_SIZE, 1024 * MIB, "G"},
        {SETTING_SIZE, MIB, "M"},
        {SETTING_SIZE, KIB, "K"},
        {SETTING_DURATION, 3600 * NS_PER_S, "h"},
        {SETTING_DURATION, 60 * NS_PER_S, "m"},
        {SETTING_DURATION, NS_PER_S, "s"},
        {SETTING_DURATION, NS_PER_MS, "ms"},
        {SETTING_DURATION, 1, "ns"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (units[i].type == type && number % units[i].scale == 0)
            return g_strdup_printf("%" PRId64 "%s", number / units[i].scale, units[i].name);
    return g_strdup_printf("%" PRId64, number);
}

static bool parse_choice(const char *const *choices, const char *text, int64_t *index,
                         GError **error)
{
    for (*index = 0; choices[*index]; ++*index)
        if (g_ascii_strcasecmp(choices[*index], text) == 0)
            return true;
    g_autofree char *accepted = g_strjoinv(", ", (char **)choices);
    return fail(error, "\"%s\" is not one of: %s.", text, accepted);
}

static bool parse_bool(const char *text, int64_t *value, GError **error)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1", NULL};
    if (!parse_choice(words, text, value, error))
        return false;
    *value %= 2;
    return true;
}

static bool parse_quantity(const Setting *setting, const char *text, int64_t *number,
                           GError **error)
{
    size_t bytes = 0;
    if (setting->type == SETTING_DURATION && !parse_duration(text, number, error))
        return false;
    if (setting->type == SETTING_SIZE && !parse_size(text, &bytes, error))
        return false;
    if (setting->type == SETTING_SIZE)
        *number = (int64_t)bytes;
    bool readable = setting->type != SETTING_NUMBER ||
                    g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, number, NULL);
    if (readable && *number >= setting->min && *number <= setting->max)
        return true;

    g_autofree char *min = show_number(setting->type, setting->min);
    g_autofree char *max = show_number(setting->type, setting->max);
    return fail(error, "\"%s\" is not %sfrom %s to %s.", text,
                setting->type == SETTING_NUMBER ? "a whole number " : "in the range ", min, max);
}

static bool assign_number(const Setting *setting, Config *config, const char *text, GError **error)
{
    int64_t number = 0;
    bool ok = setting->type == SETTING_BOOL ? parse_bool(text, &number, error)
              : setting->type == SETTING_CHOICE
                  ? parse_choice(setting->choices, text, &number, error)
                  : parse_quantity(setting, text, &number, error);
    if (ok)
        store_number(setting, config, number);
    return ok;
}

/* The daemon may read any file, so it needs no systemd to reach the store. */
static char *find_credential(const char *name)
{
    const char *folders[] = {g_getenv("CREDENTIALS_DIRECTORY"), CREDENTIAL_STORE};
    for (size_t i = 0; i < G_N_ELEMENTS(folders) && !strchr(name, '/'); i++) {
        g_autofree char *path = folders[i] ? g_build_filename(folders[i], name, NULL) : NULL;
        if (path && g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static bool assign_text(const Setting *setting, Config *config, const char *text,
                        const char *folder, GError **error)
{
    g_autofree char *value = setting->type == SETTING_SECRET ? find_credential(text) : NULL;
    if (!value)
        value =
            setting->type == SETTING_TEXT ? g_strdup(text) : g_canonicalize_filename(text, folder);
    if (setting->check && !setting->check(value, error))
        return false;
    setting_clear(setting, config);
    FIELD(char *, setting, config) = g_steal_pointer(&value);
    return true;
}

static void list_extend(GStrv *list, char *const *items)
{
    size_t count = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, count + g_strv_length((GStrv)items) + 1);
    while (*items)
        (*list)[count++] = g_strdup(*items++);
    (*list)[count] = NULL;
}

void list_assign(GStrv *list, const char *text)
{
    g_auto(GStrv) items = ini_split(text);
    if (items[0])
        list_extend(list, items);
    else
        g_clear_pointer(list, g_strfreev);
}

static bool assign_list(const Setting *setting, Config *config, const char *text, GError **error)
{
    g_autofree char *whole = ini_unquote(text);
    g_auto(GStrv) items =
        setting->type == SETTING_LIST ? ini_split(text) : g_strdupv((char *[]){whole, NULL});
    for (char **item = items; *item; item++) {
        int64_t index;
        if (setting->check && !setting->check(*item, error))
            return false;
        if (setting->choices && !parse_choice(setting->choices, *item, &index, error))
            return false;
        if (setting->choices)
            g_strlcpy(*item, setting->choices[index], strlen(*item) + 1);
    }
    if (items[0])
        list_extend(&FIELD(GStrv, setting, config), items);
    return true;
}

bool setting_assign(const Setting *setting, Config *config, const char *text, const char *folder,
                    GError **error)
{
    g_autofree char *value = g_strstrip(ini_unquote(text));
    if (!*value) {
        setting_reset(setting, config);
        return true;
    }
    if (is_list(setting))
        return assign_list(setting, config, text, error);
    if (is_text(setting))
        return assign_text(setting, config, value, folder, error);
    return assign_number(setting, config, value, error);
}

json_t *text_to_json(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

static json_t *masked_to_json(const char *text, char *(*mask)(const char *text))
{
    g_autofree char *masked = text && mask ? mask(text) : NULL;
    return text_to_json(masked ?: text);
}

json_t *list_to_json(char *const *list, char *(*mask)(const char *text))
{
    json_t *array = json_array();
    for (; list && *list; list++)
        json_array_append_new(array, masked_to_json(*list, mask));
    return array;
}

static json_t *quantity_to_json(SettingType type, int64_t number)
{
    if (!number)
        return json_null();
    g_autofree char *text = show_number(type, number);
    return type == SETTING_NUMBER ? json_integer(number) : json_string(text);
}

json_t *setting_to_json(const Setting *setting, const Config *config)
{
    switch (setting->type) {
    case SETTING_BOOL:
        return json_boolean(FIELD(bool, setting, config));
    case SETTING_NUMBER:
        return quantity_to_json(setting->type, FIELD(unsigned, setting, config));
    case SETTING_SIZE:
        return quantity_to_json(setting->type, (int64_t)FIELD(size_t, setting, config));
    case SETTING_DURATION:
        return quantity_to_json(setting->type, FIELD(int64_t, setting, config));
    case SETTING_CHOICE:
        return json_string(setting->choices[FIELD(unsigned, setting, config)]);
    case SETTING_LIST:
    case SETTING_LINES:
        return list_to_json(FIELD(GStrv, setting, config), setting->mask);
    default:
        return masked_to_json(FIELD(char *, setting, config), setting->mask);
    }
}
