/* Which files are Python interpreters, and which of those the sampler walks. */
#include "capture/files/files_private.h"
#include "capture/runtimes/python/python.h"

/* A forgotten file is reported and read again by the next sample that meets it. */
static bool forget_unused_python(Files *files)
{
    for (GList *link = files->by_use.tail; link; link = link->prev) {
        if (file_is_walked_python(link->data) && !file_is_needed(files, link->data)) {
            file_forget(files, link->data);
            return true;
        }
    }
    return false;
}

void files_set_python(Files *files, uint32_t id, const PythonInterpreter *python)
{
    LOCK(files);
    File *file = file_by_id(files, id);
    if (!file || file->python || python->support == PYTHON_ABSENT)
        return;
    file->python = g_memdup2(python, sizeof(*python));
    files->interpreters++;
    while (file_is_walked_python(file) && !sampler_set_python(files->sampler, id, &python->build))
        if (!forget_unused_python(files))
            file->python->support = PYTHON_TOO_MANY;
    file_publish(files, file);

    g_autofree char *note = python_note(file->path, file->python->support);
    if (note)
        g_warning("%s", note);
}

void files_add_python_notes(Files *files, GPtrArray *notes)
{
    LOCK(files);
    for (GList *link = files->by_use.head; link; link = link->next) {
        const File *file = link->data;
        if (file->python && !file_is_walked_python(file) && file->fd >= 0)
            g_ptr_array_add(notes, python_note(file->path, file->python->support));
    }
}
