#include "targets/program_name.h"

#include <glib.h>
#include <string.h>

#include "base/fd.h"
#include "base/in_root.h"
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
    g_autofree char *stem = g_strndup(file, strcspn(file, "0123456789"));
    if (g_str_has_suffix(stem, "-"))
        *strrchr(stem, '-') = '\0';
    return g_strv_contains(names, stem);
}

/* Whether the name is that of a role that any program may have, or of one such as "editor" that the
 * host has given to this file. The link is not followed: its target's file system may be dead. */
static bool is_role_of(const char *root, const char *file, const char *name)
{
    static const char *const roles[] = {"init",       "run",  "current", "latest", "start",
                                        "entrypoint", "main", "app",     NULL};
    if (g_strv_contains(roles, name))
        return true;
    g_auto(Fd) host = open_root(root);
    g_autofree char *chosen = link_read_in_root(host, ALTERNATIVES, name);
    return chosen && *basename(chosen) && spells_out(file, basename(chosen));
}

/* The only libraries that are run are loaders. musl's is libc.so. */
static bool is_library(const char *file)
{
    return g_str_has_suffix(file, ".so") || strstr(file, ".so.");
}

static bool is_better_name(const char *root, const char *file, const char *name)
{
    return is_library(file) ||
           !(spells_out(file, name) || is_interpreter(file) || is_role_of(root, file, name));
}

char *program_name(const char *root, const char *executable, const char *started_as)
{
    const char *file = basename(executable);
    bool is_other = started_as && *started_as && is_better_name(root, file, started_as);
    return g_strdup(is_other ? started_as : *file ? file : "unknown");
}
