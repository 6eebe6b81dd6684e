#include "base/log.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

static const char *journal_prefix(GLogLevelFlags level)
{
    if (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL))
        return "<3>";
    if (level & G_LOG_LEVEL_WARNING)
        return "<4>";
    return level & G_LOG_LEVEL_MESSAGE ? "<6>" : "<7>";
}

static void write_line(G_GNUC_UNUSED const char *domain, GLogLevelFlags level, const char *message,
                       G_GNUC_UNUSED void *context)
{
    if (level & (G_LOG_LEVEL_DEBUG | G_LOG_LEVEL_INFO) && !g_getenv("SMOLDER_DEBUG"))
        return;

    g_autofree char *text = text_printable(message);
    bool journal = g_log_writer_is_journald(STDERR_FILENO);
    fprintf(stderr, "%s%s\n", journal ? journal_prefix(level) : "smolder: ", text);
}

void log_init(void)
{
    g_log_set_default_handler(write_line, NULL);
}
