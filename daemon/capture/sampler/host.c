#include "capture/sampler/host.h"

#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define INITIAL_USER_NAMESPACE_INODE 0xeffffffdU
#define VERSION(major, minor, patch) ((major)*1000000 + (minor)*1000 + (patch))

static const struct {
    const char *name;
    int number;
    bool implied; /* by CAP_SYS_ADMIN */
} NEEDED[] = {
    {"CAP_BPF", CAP_BPF, true},
    {"CAP_PERFMON", CAP_PERFMON, true},
    {"CAP_SYS_PTRACE", CAP_SYS_PTRACE, false},
    {"CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, false},
    {"CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, true},
};

uint64_t held_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct data[2] = {0};
    syscall(SYS_capget, &header, data);
    return (uint64_t)data[1].effective << 32 | data[0].effective;
}

static char *text_or_empty(const char *path)
{
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

Host host_inspect(void)
{
    g_autofree char *lockdown = text_or_empty("/sys/kernel/security/lockdown");
    g_autofree char *paranoid = text_or_empty("/proc/sys/kernel/perf_event_paranoid");
    g_autofree char *signature = text_or_empty("/proc/version_signature");
    struct stat users;
    Host host = {
        .has_btf = access(BTF_PATH, R_OK) == 0,
        .locked_down = strstr(lockdown, "[confidentiality]"),
        .own_user_namespace =
            stat("/proc/self/ns/user", &users) == 0 && users.st_ino != INITIAL_USER_NAMESPACE_INODE,
        .capabilities = held_capabilities(),
        .perf_event_paranoid = (int)g_ascii_strtoll(paranoid, NULL, 10),
    };
    uname(&host.kernel);
    g_strlcpy(host.version_signature, signature, sizeof(host.version_signature));
    return host;
}

/* "6.1.35-1" gives VERSION(6, 1, 35). Missing parts are zero. */
static int parse_version(const char *text)
{
    int version = 0;
    for (int i = 0; i < 3; i++) {
        char *end = (char *)text;
        guint64 part = g_ascii_isdigit(*text) ? g_ascii_strtoull(text, &end, 10) : 0;
        version = version * 1000 + (int)MIN(part, 999);
        text = end + (*end == '.');
    }
    return version;
}

/* Debian's and Ubuntu's releases end in ".0-ABI", and tell the patch level elsewhere. */
static int upstream_version(const Host *host)
{
    int version = parse_version(host->kernel.release);
    const char *debian = strstr(host->kernel.version, " Debian ");
    const char *ubuntu = strrchr(host->version_signature, ' ');
    int told = parse_version(debian ? debian + strlen(" Debian ") : ubuntu ? ubuntu + 1 : "");
    return told / 1000 == version / 1000 ? told : version;
}

static bool is_deadlocking_version(int version)
{
    return (version >= VERSION(5, 19, 0) && version <= VERSION(6, 1, 35)) ||
           (version >= VERSION(6, 2, 0) && version < VERSION(6, 3, 10));
}

/* The version decides only where the code does not. An older one with folios has backports of the
 * memory management in which the cause came. */
bool host_check_usercopy(const Host *host, UsercopyCode code, bool has_folios, GError **error)
{
    int version = upstream_version(host);
    if (code == USERCOPY_FIXED || code == USERCOPY_UNCHECKED)
        return true;
    if (code == USERCOPY_DEADLOCKS)
        return fail_as(
            error, ERROR_KERNEL,
            "Linux %s can deadlock when BPF reads user memory in an interrupt. Upgrade to "
            "6.1.36, 6.3.10, or a vendor's kernel with their fix. If you know that yours has it, "
            "pass --allow-unsafe-kernel.",
            host->kernel.release);
    if (is_deadlocking_version(version) ||
        (code == USERCOPY_UNSEEN && has_folios && version < VERSION(5, 19, 0)))
        return fail_as(
            error, ERROR_KERNEL,
            "Linux %d.%d.%d may deadlock when BPF reads user memory in an interrupt, and "
            "smolder cannot see the fix in its code. %s, or pass --allow-unsafe-kernel if "
            "yours has the fix.",
            version / 1000000, version / 1000 % 1000, version % 1000,
            code == USERCOPY_UNSEEN ? "Grant CAP_SYSLOG with kernel.kptr_restrict at 0 or 1"
                                    : "Upgrade to 6.1.36, 6.3.10 or later");
    return true;
}

bool host_check_btf(const Host *host, GError **error)
{
    return host->has_btf ||
           fail(error, "the kernel has no BTF: " BTF_PATH " is missing. Use a "
                       "kernel built with CONFIG_DEBUG_INFO_BTF=y, with /sys mounted.");
}

bool host_check_lockdown(const Host *host, GError **error)
{
    return !host->locked_down ||
           fail(error, "the kernel's lockdown mode \"confidentiality\" forbids BPF to read kernel "
                       "memory. Boot with lockdown=integrity.");
}

bool host_timers_need_system_admin(const Host *host)
{
    return host->perf_event_paranoid >= 3;
}

static bool holds(const Host *host, int capability)
{
    return host->capabilities >> capability & 1;
}

bool host_check_capabilities(const Host *host, GError **error)
{
    if (host->own_user_namespace)
        return fail(error, "cannot load BPF programs from inside a user namespace. Run on the "
                           "host, or in a container that shares the host's users.");

    g_autoptr(GString) missing = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(NEEDED); i++)
        if (!holds(host, NEEDED[i].number) && !(NEEDED[i].implied && holds(host, CAP_SYS_ADMIN)))
            g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", NEEDED[i].name);
    if (missing->len) {
        bool several = strchr(missing->str, ',');
        return fail(error, "cannot profile: %s %s missing. Run as root, or grant %s.", missing->str,
                    several ? "are" : "is", several ? "them" : "it");
    }
    if (host_timers_need_system_admin(host) && !holds(host, CAP_SYS_ADMIN))
        return fail(
            error,
            "cannot open timers: at kernel.perf_event_paranoid=%d CAP_PERFMON is not enough, "
            "and CAP_SYS_ADMIN is missing. Grant it, or set the level to 2.",
            host->perf_event_paranoid);
    return true;
}

bool host_require(GError **error)
{
    Host host = host_inspect();
    return host_check_btf(&host, error) && host_check_lockdown(&host, error) &&
           host_check_capabilities(&host, error);
}
