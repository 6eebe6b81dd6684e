#include "base/units.h"

#include <string.h>
#include <time.h>

#include "base/error.h"

typedef struct {
    const char *names; /* each between commas */
    double scale;
} Unit;

static const Unit DURATIONS[] = {
    {",ns,", 1},
    {",us,usec,", 1e3},
    {",ms,msec,", 1e6},
    {",,s,sec,secs,second,seconds,", 1e9},
    {",m,min,mins,minute,minutes,", 60e9},
    {",h,hr,hrs,hour,hours,", 3600e9},
    {",d,day,days,", 86400e9},
    {",w,week,weeks,", 7 * 86400e9},
    {NULL, 0},
};

static const Unit SIZES[] = {
    {",,b,", 1},
    {",k,kb,kib,", 0x1p10},
    {",m,mb,mib,", 0x1p20},
    {",g,gb,gib,", 0x1p30},
    {",t,tb,tib,", 0x1p40},
    {NULL, 0},
};

/* Adds up terms of a number and a unit. Only a lone term may go without its unit. */
static bool parse_terms(const char *text, const Unit *units, double *total)
{
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    *total = 0;
    char *at = lower;
    do {
        char *start = at;
        size_t digits = strspn(start, "0123456789.");
        double number = g_ascii_strtod(start, &at);
        if (digits == 0 || at != start + digits)
            return false;

        at += strspn(at, " ");
        int letters = (int)strspn(at, "abcdefghijklmnopqrstuvwxyz");
        g_autofree char *name = g_strdup_printf(",%.*s,", letters, at);
        const Unit *unit = units;
        while (unit->names && !strstr(unit->names, name))
            unit++;
        if (!unit->names || (letters == 0 && (start != lower || *at)))
            return false;

        *total += number * unit->scale;
        at += letters + strspn(at + letters, " ");
    } while (*at);
    return *total < 0x1p62;
}

bool parse_duration(const char *text, int64_t *ns, GError **error)
{
    double total;
    if (!parse_terms(text, DURATIONS, &total))
        return fail_as(error, ERROR_USAGE,
                       "\"%s\" is not a duration. Write one like 500ms, 15s, 1h30m or 2d.", text);
    *ns = (int64_t)(total + 0.5);
    return true;
}

bool parse_size(const char *text, size_t *bytes, GError **error)
{
    double total;
    if (!parse_terms(text, SIZES, &total))
        return fail_as(error, ERROR_USAGE, "\"%s\" is not a size. Write one like 512K, 64M or 1G.",
                       text);
    *bytes = (size_t)total;
    return true;
}

bool parse_switch(const char *text, bool *on, GError **error)
{
    g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));
    bool yes = g_strv_contains((const char *[]){"yes", "true", "on", "1", NULL}, word);
    if (!yes && !g_strv_contains((const char *[]){"no", "false", "off", "0", NULL}, word))
        return fail_as(error, ERROR_USAGE, "\"%s\" is neither yes nor no.", text);
    *on = yes;
    return true;
}

static int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

int64_t realtime_ns(void)
{
    return clock_ns(CLOCK_REALTIME);
}

int64_t thread_cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}
