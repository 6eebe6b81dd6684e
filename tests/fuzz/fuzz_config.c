/* A configuration file, and then the rules that it holds. The last line also serves as a cgroup's
 * path and an executable's, which any user can choose. */
// Covers: daemon/config/*.c daemon/targets/*.c
#include <string.h>

#include "config/config.h"
#include "config/file.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? data : "", size);
    g_autoptr(Config) config = config_new();
    g_autoptr(GError) error = NULL;
    bool ok = config_read_text(config, "/nonexistent/x.conf", size ? data : "", size, &error);
    g_assert_true(ok == !error);
    if (!ok) {
        config_free(config);
        config = config_new();
    }
    json_auto_t *json = config_to_json(config);
    g_assert_nonnull(json_object_get(json, "rules"));

    /* {file:PATH} would open whatever the input names, also with an invisible character in it. */
    if (strstr(text, "file") || strpbrk(text, "\x8b\xbb"))
        return 0;
    const char *path = strrchr(text, '\n') ?: text;
    config->targets.containers = containers_new("/nonexistent", NULL);
    g_autoptr(Targets) targets = targets_new(&config->targets);
    g_autoptr(Target) target = targets_resolve(targets, path, path, NULL, 0);
    g_assert_true(*target->service && g_utf8_validate(target->service, -1, NULL));
    return 0;
}
