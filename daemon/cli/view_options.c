#include "cli/view_options.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "report/diff.h"

#define MAX_NODES_LIMIT 1000000000

static const struct {
    const char *ending;
    ViewFormat format;
} ENDINGS[] = {
    {".html", FORMAT_HTML},      {".htm", FORMAT_HTML},         {".svg", FORMAT_SVG},
    {".json", FORMAT_JSON},      {".pb.gz", FORMAT_PPROF},      {".pprof", FORMAT_PPROF},
    {".pprof.gz", FORMAT_PPROF}, {".prof", FORMAT_PPROF},       {".pgo", FORMAT_PPROF},
    {".folded", FORMAT_FOLDED},  {".collapsed", FORMAT_FOLDED}, {".txt", FORMAT_TOP},
};

/* Text is taken as file names are, byte for byte, whatever the locale. */
#define TEXT G_OPTION_ARG_FILENAME
#define TEXTS G_OPTION_ARG_FILENAME_ARRAY

GOptionGroup *view_flags_group(ViewFlags *flags)
{
    ViewOptions *options = &flags->options;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, TEXT, &flags->output,
         "Write here; an ending such as .html, .svg, .json or .pb.gz sets the format", "FILE"},
        {"format", 0, 0, TEXT, &flags->format,
         "top, tree, timeline, json, html, svg, pprof, folded or pyroscope-tree", "FORMAT"},
        {"type", 0, 0, TEXT, &options->type, "The sample type, such as cpu or offcpu", "TYPE"},
        {"service", 0, 0, TEXTS, &options->services, "Keep this service (repeatable)", "NAME"},
        {"where", 0, 0, TEXTS, &options->where, "Keep samples with this label (repeatable)", "K=V"},
        {"by", 0, 0, TEXTS, &flags->by,
         "Group by service, process, thread, pid, tid or a label; or none", "KEY,..."},
        {"reverse", 0, 0, G_OPTION_ARG_NONE, &flags->reverse, "Put the leaves at the root", NULL},
        {"focus", 0, 0, TEXTS, &options->focus, "Keep stacks with a matching function (repeatable)",
         "REGEX"},
        {"ignore", 0, 0, TEXTS, &options->ignore,
         "Drop stacks with a matching function (repeatable)", "REGEX"},
        {"rename", 0, 0, TEXTS, &options->renames, "Rewrite names and merge again (repeatable)",
         "REGEX=TEXT"},
        {"max-nodes", 0, 0, TEXT, &flags->max_nodes, "At most this many nodes, or rows", "N"},
        {"sort", 0, 0, TEXT, &options->sort, "Order a table by self, or by total with callees",
         "self|total"},
        {"lines", 0, 0, G_OPTION_ARG_NONE, &flags->lines, "Tell a function's source lines apart",
         NULL},
        {"show-idle", 0, 0, G_OPTION_ARG_NONE, &flags->show_idle,
         "Count idle waits in an off-CPU report", NULL},
        {"show-internals", 0, 0, G_OPTION_ARG_NONE, &flags->show_internals,
         "List an interpreter's unnamed code in a table", NULL},
        G_OPTION_ENTRY_NULL,
    };
    GOptionGroup *group = g_option_group_new("view", "View:", "Show the view options", NULL, NULL);
    g_option_group_add_entries(group, entries);
    return group;
}

void view_flags_clear(ViewFlags *flags)
{
    g_free(flags->options.type);
    g_strfreev(flags->options.services);
    g_strfreev(flags->options.where);
    g_free(flags->options.by);
    g_free(flags->options.sort);
    g_strfreev(flags->options.focus);
    g_strfreev(flags->options.ignore);
    g_strfreev(flags->options.renames);
    g_free(flags->output);
    g_free(flags->format);
    g_free(flags->max_nodes);
    g_strfreev(flags->by);
    *flags = (ViewFlags){0};
}

static bool to_standard_output(const ViewFlags *flags)
{
    return !flags->output || g_str_equal(flags->output, "-");
}

static bool choose_format(ViewFlags *flags, GError **error)
{
    if (flags->format)
        return view_parse_format(flags->format, &flags->options.format, error);
    if (to_standard_output(flags))
        return true;
    g_autofree char *base = g_path_get_basename(flags->output);
    g_autofree char *name = g_ascii_strdown(base, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(ENDINGS); i++) {
        if (g_str_has_suffix(name, ENDINGS[i].ending)) {
            flags->options.format = ENDINGS[i].format;
            return true;
        }
    }
    /* Whoever writes -o flame.png does not expect it. */
    if (strchr(name + 1, '.'))
        g_message("%s gets a text table. For another format, use --format, or end the name in "
                  ".html, .svg, .json, .pb.gz or .folded.",
                  base);
    return true;
}

static bool read_max_nodes(ViewFlags *flags, GError **error)
{
    guint64 number = 0;
    if (flags->max_nodes &&
        !g_ascii_string_to_unsigned(flags->max_nodes, 10, 1, MAX_NODES_LIMIT, &number, NULL))
        return fail_as(error, ERROR_USAGE, "--max-nodes: \"%s\" is not a number from 1 to %d",
                       flags->max_nodes, MAX_NODES_LIMIT);
    flags->options.max_nodes = number;
    return true;
}

/* A device, a pipe or a link (/dev/stdout is one) is written through, never replaced. */
static bool is_replaceable(const char *path)
{
    struct stat info;
    return lstat(path, &info) != 0 || S_ISREG(info.st_mode);
}

static int open_neighbour(const char *path, char **neighbour)
{
    g_autofree char *folder = g_path_get_dirname(path);
    *neighbour = g_build_filename(folder, ".smolder-XXXXXX", NULL);
    return g_mkstemp_full(*neighbour, O_WRONLY | O_CLOEXEC, 0666);
}

static bool can_write(const char *path)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR) || !*path) {
        errno = *path ? EISDIR : ENOENT;
        return false;
    }
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0 && errno != ENOENT)
        return false;
    if (!is_replaceable(path))
        return true;
    g_autofree char *neighbour = NULL;
    g_auto(Fd) fd = open_neighbour(path, &neighbour);
    return fd >= 0 && unlink(neighbour) == 0;
}

static bool check_output(const ViewFlags *flags, GError **error)
{
    if (!to_standard_output(flags))
        return can_write(flags->output) || fail_errno(error, "cannot write \"%s\"", flags->output);
    ViewFormat format = flags->options.format;
    if ((format == FORMAT_PPROF || format == FORMAT_PYROSCOPE_TREE) && isatty(STDOUT_FILENO))
        return fail_as(error, ERROR_USAGE, "%s is not text. Name a file with -o, or use a pipe.",
                       flags->format);
    return true;
}

View *view_flags_open(ViewFlags *flags, GError **error)
{
    flags->options.reverse = flags->reverse;
    flags->options.show_idle = flags->show_idle;
    flags->options.lines = flags->lines;
    flags->options.show_internals = flags->show_internals;
    if (flags->by)
        flags->options.by = g_strjoinv(",", flags->by);
    if (!choose_format(flags, error) || !read_max_nodes(flags, error))
        return NULL;
    g_autoptr(View) view = view_new(&flags->options, error);
    return view && check_output(flags, error) ? g_steal_pointer(&view) : NULL;
}

/* A view, or its difference from `baseline`. */
typedef struct {
    View *view, *baseline;
} Subject;

static bool check_subject(Subject subject, GError **error)
{
    return subject.baseline ? diff_check(subject.baseline, subject.view, error)
                            : view_check(subject.view, error);
}

static bool write_subject(Subject subject, FILE *out, GError **error)
{
    return subject.baseline ? diff_write(subject.baseline, subject.view, out, error)
                            : view_write(subject.view, out, error);
}

static bool write_and_close(Subject subject, int fd, const char *path, GError **error)
{
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out)
        return fail_errno(error, "cannot write \"%s\"", path);
    if (!write_subject(subject, out, error)) {
        fclose(out);
        return false;
    }
    return fclose(out) == 0 || fail_errno(error, "cannot write \"%s\"", path);
}

static bool replace_file(Subject subject, const char *path, GError **error)
{
    g_autofree char *neighbour = NULL;
    int fd = open_neighbour(path, &neighbour);
    struct stat old;
    if (fd >= 0 && stat(path, &old) == 0)
        fchmod(fd, old.st_mode & ACCESSPERMS);
    bool written = write_and_close(subject, fd, path, error) &&
                   (rename(neighbour, path) == 0 || fail_errno(error, "cannot write \"%s\"", path));
    if (!written && fd >= 0)
        unlink(neighbour);
    return written;
}

static bool deliver(const ViewFlags *flags, Subject subject, GError **error)
{
    if (to_standard_output(flags))
        return write_subject(subject, stdout, error);
    const char *path = flags->output;
    if (is_replaceable(path))
        return replace_file(subject, path, error);
    /* Opening empties the file, so first see that there is something to put in it. */
    return check_subject(subject, error) &&
           write_and_close(subject, open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666),
                           path, error);
}

/* A report has them in its heading. */
static void tell_caveats(const ViewFlags *flags, const char *prefix, const View *view)
{
    ViewFormat format = flags->options.format;
    if (format != FORMAT_FOLDED && format != FORMAT_PPROF && format != FORMAT_PYROSCOPE_TREE)
        return;
    g_auto(GStrv) caveats = view_caveats(view);
    for (char **caveat = caveats; *caveat; caveat++)
        g_message("%s%s", prefix, *caveat);
}

bool view_flags_write(const ViewFlags *flags, View *view, GError **error)
{
    if (!deliver(flags, (Subject){.view = view}, error))
        return false;
    tell_caveats(flags, "", view);
    return true;
}

bool view_flags_write_diff(const ViewFlags *flags, View *before, View *after, GError **error)
{
    if (!deliver(flags, (Subject){after, before}, error))
        return false;
    tell_caveats(flags, "before: ", before);
    tell_caveats(flags, "after: ", after);
    return true;
}
