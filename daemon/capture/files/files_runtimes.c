/* Which files have a runtime in them, and which of those the sampler walks. */
#include "capture/files/files_private.h"

/* A forgotten file is reported and read again by the next sample that meets it. */
static bool forget_unused_runtime(Files *files)
{
    for (GList *link = files->by_use.tail; link; link = link->prev) {
        if (file_has_walked_runtime(link->data) && !file_is_needed(files, link->data)) {
            file_forget(files, link->data);
            return true;
        }
    }
    return false;
}

void files_set_runtime(Files *files, uint32_t id, const struct runtime_facts *facts)
{
    LOCK(files);
    File *file = file_by_id(files, id);
    if (!file || file->runtime || !facts->runtime)
        return;
    file->runtime = g_memdup2(facts, sizeof(*facts));
    files->runtimes++;
    while (file_has_walked_runtime(file) && !sampler_set_layout(files->sampler, id, facts))
        if (!forget_unused_runtime(files))
            file->runtime->refusal = RUNTIME_NO_ROOM;
    file_publish(files, file);

    if (file->runtime->refusal) {
        g_autofree char *note = runtime_explain_refusal(file->path, file->runtime);
        g_warning("%s", note);
    }
}

void files_add_refusals(Files *files, GPtrArray *notes)
{
    LOCK(files);
    for (GList *link = files->by_use.head; link; link = link->next) {
        const File *file = link->data;
        if (file->runtime && file->runtime->refusal && file->fd >= 0)
            g_ptr_array_add(notes, runtime_explain_refusal(file->path, file->runtime));
    }
}
