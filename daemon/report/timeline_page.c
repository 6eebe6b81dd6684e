#include "report/timeline_page.h"

static const unsigned char PAGE[] = {
#include <timeline.html.inc>
};

GBytes *timeline_page(void)
{
    return g_bytes_new_static(PAGE, sizeof(PAGE));
}
