/* The one table of settings. It drives the files, the flags, --help, `check --json` and reloads.
 * A key is unique among all sections, because it is also the name of a flag. */
#pragma once

#include <jansson.h>

#include "capture/capture.h"
#include "control/control.h"
#include "history/history.h"
#include "push/pusher.h"

/* Each stage's options, ready to use. It owns everything that they point to, but capture.targets,
 * which it leaves NULL. */
typedef struct {
    CaptureOptions capture;
    TargetsOptions targets;
    HistoryOptions history;
    PushOptions push;
    ControlOptions control;
    ApiOptions kubernetes;
    const char *host_root;
    GPtrArray *files; /* the paths that were read, in order */
} Config;

/* With the C type of the field. */
typedef enum {
    SETTING_BOOL,     /* bool */
    SETTING_NUMBER,   /* unsigned */
    SETTING_SIZE,     /* size_t */
    SETTING_DURATION, /* int64_t */
    SETTING_CHOICE,   /* an enum: the index in `choices` */
    SETTING_TEXT,     /* char * */
    SETTING_PATH,     /* char *, absolute */
    SETTING_SECRET,   /* char *: the path of a file, or the name of a systemd credential */
    SETTING_LIST,     /* GStrv; each assignment adds its items */
    SETTING_LINES,    /* GStrv; each assignment adds one item */
} SettingType;

typedef struct {
    const char *section, *key;
    SettingType type;
    unsigned offset; /* in Config */
    const char *help;

    int64_t min, max;
    int64_t number; /* the default; 0 leaves the choice to the stage */
    const char *text;
    const char *const *choices;
    bool (*check)(const char *text, GError **error); /* for the text, or for each item */
    char *(*mask)(const char *text);

    const char *placeholder; /* if set, the flag is among the common ones in --help */
    char letter;
    bool live; /* a reload applies it */
} Setting;

/* Ends with an entry whose key is NULL. */
extern const Setting SETTINGS[];

const Setting *setting_find(const char *key);

/* An empty text restores the default. A relative path is taken from `folder`. */
bool setting_assign(const Setting *setting, Config *config, const char *text, const char *folder,
                    GError **error);
void setting_reset(const Setting *setting, Config *config);
void setting_clear(const Setting *setting, Config *config);

/* Masked. Sizes and durations are strings that the setting would accept. */
json_t *setting_to_json(const Setting *setting, const Config *config);

/* Adds the items of `text` to a list, or empties the list if there are none. */
void list_assign(GStrv *list, const char *text);
json_t *list_to_json(char *const *list, char *(*mask)(const char *text));
/* Repairs what is not UTF-8. NULL gives null. */
json_t *text_to_json(const char *text);
