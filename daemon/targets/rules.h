/* The language of the configuration's rules: facts about a process, globs that select by them, and
 * templates that make text of them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    FACT_CGROUP,
    FACT_UNIT,       /* "getty@tty1.service", "session-4.scope", "user@1000.service/b.service" */
    FACT_INSTANCE,   /* "tty1", "1000" */
    FACT_EXECUTABLE, /* the path */
    FACT_NAMESPACE,
    FACT_POD,
    FACT_CONTAINER,
    FACT_IMAGE,
    FACT_WORKLOAD,
    FACT_WORKLOAD_KIND,
    /* These two have keys. Their globs are "KEY=GLOB". */
    FACT_POD_LABEL,
    FACT_POD_ANNOTATION,
    FACT_SERVICE, /* the name that the process gets without any rule */
    FACT_COUNT,
} Fact;

extern const char *const FACT_NAMES[FACT_COUNT];

/* NULL where a fact does not apply. */
typedef struct {
    const char *of[FACT_COUNT];
    GStrv pairs[FACT_COUNT]; /* "KEY=VALUE", for the facts that have keys */
} Facts;

/* For each fact, a list of globs or NULL. A unit's glob may leave out ".service", and without a
 * slash is for the outermost unit. An executable's without a slash is for the base name, and a
 * cgroup's covers the descendants. */
typedef struct {
    GStrv globs[FACT_COUNT];
} Selector;

Selector selector_copy(const Selector *selector);
void selector_clear(Selector *selector);
bool selector_is_empty(const Selector *selector);
/* The first fact that one of its globs matches, or FACT_COUNT. */
Fact selector_match_any(const Selector *selector, const Facts *facts);
/* Whether every fact that has globs matches one; of a fact with keys, every key. */
bool selector_match_all(const Selector *selector, const Facts *facts);

bool fact_has_keys(Fact fact);
bool pair_check(const char *glob, GError **error);
/* These add the keys that are asked about. */
void selector_list_keys(const Selector *selector, GStrvBuilder *keys);
void template_list_keys(const char *template, GStrvBuilder *keys);

/* A template is text with {FACT}, {FACT:KEY} or {file:PATH} in it. The last is the first line of a
 * file that every user may read. */
bool template_check(const char *template, GError **error);
/* NULL when a fact that it uses does not apply, or a file gives no text. */
char *template_expand(const char *template, const Facts *facts);

/* Names and labels the processes that `match` selects. */
typedef struct {
    char *title;
    Selector match;
    char *name;         /* a template, or NULL */
    GHashTable *labels; /* key to template */
} Rule;

Rule *rule_new(const char *title);
void rule_free(Rule *rule);
