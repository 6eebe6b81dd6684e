/* The state of each file's unwind table, from being wanted to being there or given up. */
#include <sys/eventfd.h>

#include "bpf/moved_code.h"
#include "capture/files/files_private.h"

#define SLOW_FILE_REST_NS (300 * NS_PER_S)

void file_publish(Files *files, const File *file)
{
    bool has_all = (file->fd >= 0 && !file->closing && !file->is_orphan) ||
                   file->table == TABLE_JIT || file->unread_until_ns == INT64_MAX;
    struct file_entry entry = {file->id, file->table,
                               .report_after_ns =
                                   has_all ? REPORT_NEVER : (uint64_t)file->report_after_ns};
    memcpy(entry.code, file->code, sizeof(entry.code));
    if (file_has_walked_runtime(file)) {
        entry.runtime = file->runtime->runtime;
        entry.loop = file->runtime->loop[0].start;
    }
    sampler_set_file(files->sampler, &file->key, entry);
}

void file_give_up_table(File *file, int64_t retry_ns)
{
    if (file->table != TABLE_NOT_LOADED)
        return;
    file->table = TABLE_UNUSABLE;
    file->retry_table_ns = retry_ns;
}

void file_retry_table(File *file, int64_t now)
{
    if (!file->retry_table_ns || now < file->retry_table_ns)
        return;
    file->table = TABLE_NOT_LOADED;
    file->retry_table_ns = 0;
}

void file_queue_table(Files *files, const File *file)
{
    /* Native frames can wait, in a copy of the stack. A runtime's are lost until its file is read.
     */
    g_queue_push_nth(&files->wanted, GUINT_TO_POINTER(file->id),
                     runtime_is_likely_in(file->path) ? 0 : -1);
    g_cond_signal(&files->has_wanted);
}

static uint32_t want_table(Files *files, File *file)
{
    if (file->table != TABLE_NOT_LOADED)
        return file->table;
    if (file->fd < 0 && !file->opening_since_ns)
        return TABLE_UNUSABLE;
    if (!file->wanted && file->fd >= 0)
        file_queue_table(files, file);
    file->wanted = true;
    return TABLE_NOT_LOADED;
}

uint32_t files_table(Files *files, uint32_t id)
{
    LOCK(files);
    File *file = file_by_id(files, id);
    return file ? want_table(files, file) : TABLE_UNUSABLE;
}

void files_place_moved_code(Files *files, struct mapping *mapping, uint64_t address)
{
    static const struct code_segment NO_CODE[CODE_SEGMENTS];
    if (mapping->origin == FILE_NONE)
        return;
    LOCK(files);
    File *file = file_by_id(files, mapping->origin);
    if (!file || file->code[0].size || want_table(files, file) != TABLE_NOT_LOADED)
        place_in_origin(mapping, file ? file->code : NO_CODE, address);
}

/* The sampler hears of them with the table. */
void files_set_segments(Files *files, uint32_t id, const FileSummary *summary)
{
    LOCK(files);
    File *file = file_by_id(files, id);
    for (size_t i = 0; file && i < CODE_SEGMENTS && summary->code[i].size; i++) {
        const CodeSegment *code = &summary->code[i];
        uint64_t place = code->address - summary->image_address;
        if ((place | code->offset | code->size) > UINT32_MAX)
            break;
        file->code[i] = (struct code_segment){place, code->offset, code->size};
    }
}

uint32_t files_next_wanted(Files *files, int64_t timeout_ns)
{
    LOCK(files);
    int64_t deadline = g_get_monotonic_time() + timeout_ns / NS_PER_US;
    files->is_loading = false;
    while (!files->stopped && !files->wanted.length &&
           g_cond_wait_until(&files->has_wanted, &files->lock, deadline))
        continue;
    files->is_loading = !files->stopped && files->wanted.length;
    return files->is_loading ? GPOINTER_TO_UINT(g_queue_pop_head(&files->wanted)) : FILE_NONE;
}

bool files_have_tables_coming(Files *files)
{
    LOCK(files);
    return files->is_loading || files->wanted.length;
}

void files_stop_wanting(Files *files)
{
    LOCK(files);
    files->stopped = true;
    g_cond_signal(&files->has_wanted);
}

void files_set_table(Files *files, uint32_t id, uint32_t table)
{
    LOCK(files);
    File *file = file_by_id(files, id);
    if (!file)
        return;
    if (table == TABLE_NOT_LOADED)
        file->was_evicted = monotonic_ns() - file->used_ns < ROWS_IDLE_AFTER_NS;
    file->table = table;
    file->wanted = false;
    file_publish(files, file);
    eventfd_write(files->change_fd, 1);
}

void files_note_too_big(Files *files, uint32_t id)
{
    LOCK(files);
    File *file = file_by_id(files, id);
    if (file)
        file->was_too_big = true;
}

int64_t files_last_use(Files *files, uint32_t id)
{
    LOCK(files);
    const File *file = file_by_id(files, id);
    return id == FILE_VDSO ? INT64_MAX : file ? file->used_ns : 0;
}

/* Memory that is short now may be free in the next window. */
Problem problem_of(const GError *error)
{
    switch (error->code) {
    case SYMBOLIZER_ERROR_SYSTEM:
    case SYMBOLIZER_ERROR_TOO_BIG:
        return PROBLEM_PASSING;
    case SYMBOLIZER_ERROR_TIMEOUT:
        return PROBLEM_SLOW;
    default:
        return PROBLEM_BAD_FILE;
    }
}

void files_set_problem(Files *files, uint32_t id, Problem problem, const char *reason)
{
    LOCK(files);
    File *file = file_by_id(files, id);
    if (!file)
        return;
    if (!file->was_logged)
        g_warning("%s: %s", file->path, reason);
    file->was_logged = true;
    file->wanted = false;
    file_set_reason(file, reason);

    int64_t now = monotonic_ns();
    if (problem == PROBLEM_SLOW || problem == PROBLEM_BAD_FILE)
        file->unread_until_ns = problem == PROBLEM_SLOW ? now + SLOW_FILE_REST_NS : INT64_MAX;
    file_give_up_table(file, problem == PROBLEM_PASSING ? now
                             : problem == PROBLEM_SLOW  ? file->unread_until_ns
                                                        : 0);
    file_publish(files, file);
    eventfd_write(files->change_fd, 1);
}
