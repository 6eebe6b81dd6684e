#include "targets/program_name.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "bpf/start_name.h"

#define ALTERNATIVES "/etc/alternatives"
/* Before a name, as in mawk and dash. */
#define MAX_MAKERS_LETTERS 2

/* Whether the file's name says the same, only more exactly: python3.11 for python3, mawk for awk,
 * x86_64-linux-gnu-gcc-12 for gcc. */
static bool spells_out(const char *file, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = file; (at = strstr(at, name)); at++) {
        const char *word = at;
        while (word > file && g_ascii_isalpha(word[-1]))
            word--;
        bool ends_word = !g_ascii_isalpha(at[length]) || length == START_NAME_BYTES - 1;
        if (ends_word && at - word <= MAX_MAKERS_LETTERS)
            return true;
    }
    return false;
}

/* A script that has set its title before the daemon started looks like a link to its interpreter.
 */
static bool is_interpreter(const char *file)
{
    static const char *const names[] = {"python", "pypy", "perl", "ruby",   "node",
                                        "nodejs", "php",  "lua",  "luajit", NULL};
    g_autofree char *stem = g_strndup(file, strcspn(file, "0123456789-."));
    return g_strv_contains(names, stem);
}

/* Whether the name is that of a role, such as "editor", which the host has given to this file. */
static bool is_role_of(const char *root, const char *file, const char *name)
{
    if (g_str_equal(name, "init"))
        return true;
    g_auto(Fd) root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_autofree char *link = g_build_filename(ALTERNATIVES, name, NULL);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    g_auto(Fd) chosen = syscall(SYS_openat2, root_fd, link, &how, sizeof(how));
    if (chosen < 0)
        return false;
    g_autofree char *descriptor = g_strdup_printf("/proc/self/fd/%d", chosen);
    g_autofree char *path = g_file_read_link(descriptor, NULL);
    return path && g_str_equal(basename(path), file);
}

char *program_name(const char *root, const char *executable, const char *started_as)
{
    const char *file = basename(executable);
    bool is_other = started_as && *started_as && !spells_out(file, started_as) &&
                    !is_interpreter(file) && !is_role_of(root, file, started_as);
    return g_strdup(is_other ? started_as : *file ? file : "unknown");
}
