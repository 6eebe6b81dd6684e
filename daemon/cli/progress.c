#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/units.h"

#define REDRAW_NS (100 * NS_PER_MS)
#define BAR "##############################"
#define ERASE_LINE "\r\033[K"

Progress progress_start(const char *title)
{
    return (Progress){
        .title = title,
        .next_draw_ns = isatty(STDERR_FILENO) ? monotonic_ns() + REDRAW_NS : INT64_MAX,
    };
}

void progress_tell(Progress *progress, const char *text)
{
    if (monotonic_ns() < progress->next_draw_ns)
        return;
    fprintf(stderr, ERASE_LINE "%s %s", progress->title, text);
    progress->next_draw_ns = monotonic_ns() + REDRAW_NS;
    progress->drawn = true;
}

void progress_update(Progress *progress, size_t done, size_t total)
{
    size_t width = sizeof BAR - 1;
    g_autofree char *bar = g_strdup_printf("[%-*.*s] %zu/%zu", (int)width,
                                           (int)(width * done / MAX(total, 1)), BAR, done, total);
    progress_tell(progress, bar);
}

void progress_end(Progress *progress)
{
    if (progress->drawn)
        fputs(ERASE_LINE, stderr);
    progress->drawn = false;
}
