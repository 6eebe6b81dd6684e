#include "cli/inputs.h"

#include <string.h>

#include "base/error.h"
#include "cli/progress.h"
#include "format/input.h"

#define IF_NAMES "If the first is part of a name, give --values 1."

typedef struct {
    View *view;
    SymbolFolder *symbols;
    BareProfile bare;
    Differences differences;
    const char *a_difference, *a_profile; /* the names of the last of each sort, or NULL */
} Reading;

static void reading_clear(Reading *reading)
{
    bare_profile_clear(&reading->bare);
    bare_profile_clear(&reading->differences.before);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

GOptionEntry inputs_values_flag(InputOptions *options)
{
    return (GOptionEntry){
        "values",
        0,
        0,
        G_OPTION_ARG_INT,
        &options->values,
        "Values on a line of folded text: 1, or 2 for BEFORE AFTER (default: as the file shows)",
        "N"};
}

void input_difference_clear(InputDifference *difference)
{
    g_clear_pointer(&difference->before, profile_free);
    g_clear_pointer(&difference->after, profile_free);
}

static bool add_file(Reading *reading, const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = input_read(path, error);
    g_autoptr(Profile) profile = NULL;
    const char *name = g_str_equal(path, "-") ? "standard input" : path;
    if (!bytes ||
        !input_decode(name, bytes, &reading->bare, &reading->differences, &profile, error))
        return false;
    FoldedShape shape = reading->differences.shape;
    if (g_bytes_get_size(bytes) == 0)
        g_warning("%s is empty", name);
    else
        *(shape == FOLDED_TWO_VALUES ? &reading->a_difference : &reading->a_profile) = name;
    if (shape == FOLDED_NUMBERED_NAMES)
        g_message("the lines of %s end in two numbers, and the first is taken as part of a name. "
                  "If they are BEFORE and AFTER, give --values 2.",
                  name);
    if (!profile)
        return true;
    g_autoptr(Profile) named =
        reading->symbols ? symbol_folder_name(reading->symbols, profile) : NULL;
    view_add(reading->view, named ? named : profile);
    return true;
}

static bool take_difference(Reading *reading, InputDifference *difference, GError **error)
{
    const char *name = reading->a_difference;
    if (!difference)
        return fail(error,
                    "%s is a difference already, with two numbers on each line: \"smolder view\" "
                    "shows it. " IF_NAMES,
                    name);
    if (reading->a_profile)
        return fail(error,
                    "%s is a difference, with two numbers on each line, and cannot be merged with "
                    "the profile %s. " IF_NAMES,
                    name, reading->a_profile);
    if (!reading->differences.values)
        g_message(
            "the lines of %s end in two numbers, which are taken as BEFORE and AFTER. " IF_NAMES,
            name);
    difference->before = g_steal_pointer(&reading->differences.before.profile);
    difference->after = g_steal_pointer(&reading->bare.profile);
    return true;
}

bool inputs_add(View *view, char **paths, size_t count, const InputOptions *options,
                InputDifference *difference, GError **error)
{
    if (options->values < 0 || options->values > 2)
        return fail_as(error, ERROR_USAGE, "--values: give 1, or 2 for BEFORE AFTER.");
    g_auto(Reading) reading = {view, options->symbols, bare_profile_make(),
                               .differences = {options->values, bare_profile_make()}};
    Progress progress = progress_start("Reading files");
    size_t done = 0;
    while (done < count && add_file(&reading, paths[done], error))
        progress_update(&progress, ++done, count);
    progress_end(&progress);
    if (done < count)
        return false;
    if (reading.a_difference)
        return take_difference(&reading, difference, error);
    if (reading.bare.total > 0)
        view_add(view, reading.bare.profile);
    return true;
}

void inputs_drop_separator(int *argc, char **argv)
{
    for (int i = 1; i < *argc; i++) {
        if (g_str_equal(argv[i], "--")) {
            memmove(&argv[i], &argv[i + 1], (--*argc - i) * sizeof(*argv));
            return;
        }
    }
}
