#include "capture/runtimes/python/python.h"

#include "base/text.h"
#include "bpf/runtimes/python_shared.h"

#include <glib.h>

static const char *reason(PythonSupport support)
{
    switch (support) {
    case PYTHON_FREE_THREADED:
        return "is a free-threaded build of Python";
    case PYTHON_DEBUG_BUILD:
        return "is a debug build of Python";
    case PYTHON_TOO_MANY:
        return "came while " G_STRINGIFY(
            MAX_PYTHON_BUILDS) " other Python interpreters were in use";
    default:
        return "is a Python other than the releases of CPython 3.9 to 3.14";
    }
}

char *python_note(const char *path, PythonSupport support)
{
    if (support == PYTHON_SUPPORTED)
        return NULL;
    g_autofree char *name = text_printable(path);
    return g_strdup_printf("%s %s, so it shows native frames only.", name, reason(support));
}
