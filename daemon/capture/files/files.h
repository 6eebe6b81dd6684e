/* The files that samples have met: their descriptors, and the state of their unwind tables. The
 * sampler's own table of files mirrors this one. Thread-safe, and never waits for a file system.
 *
 * A file stays open from its first sample until its stacks have been named. One that is closed or
 * forgotten is reported again by the next sample that meets it. */
#pragma once

#include "base/units.h"
#include "capture/files/opener.h"
#include "symbolizer/symbolizer.h"

/* A table that has not been needed for this long gives way to anything that could use its memory.
 */
#define ROWS_IDLE_AFTER_NS (60 * NS_PER_S)

typedef struct Files Files;

Files *files_new(Sampler *sampler, const Budget *budget);
void files_free(Files *files);

/* An eventfd that tells when a table that was waited for is there, or will not come. */
int files_change_fd(const Files *files);

/* From the sampler's messages. */
void files_report(Files *files, const struct path_message *message, const char *path);
void files_use(Files *files, const uint64_t *frames, size_t count, uint32_t epoch);

/* Whether so many files await their names that the epoch should end early. */
bool files_are_crowded(Files *files);
/* Every stack up to this epoch has its names. */
void files_finish_epoch(Files *files, uint32_t epoch);
/* Closing takes two steps. Between them the caller waits for the sampler and reads its messages,
 * which tell of any sample that still counted on the file being open. */
bool files_begin_closing(Files *files);
void files_finish_closing(Files *files);

/* A place in the row pool or a TABLE_ value. TABLE_NOT_LOADED means that it is on its way. */
uint32_t files_table(Files *files, uint32_t id);
/* Decides whose code a mapping with an origin holds at the address, unless that file has yet to be
 * read. Its table is then on its way. */
void files_place_moved_code(Files *files, struct mapping *mapping, uint64_t address);
void files_set_segments(Files *files, uint32_t id, const FileSummary *summary);
/* The next file whose table is waited for. FILE_NONE after `timeout_ns`, or once stopped. */
uint32_t files_next_wanted(Files *files, int64_t timeout_ns);
/* Whether one is being built, or is next in line. */
bool files_have_tables_coming(Files *files);
void files_stop_wanting(Files *files);
void files_set_table(Files *files, uint32_t id, uint32_t table);
/* Its table could not be built in all that a job is sure of. */
void files_note_too_big(Files *files, uint32_t id);
/* When its table was last needed, on the monotonic clock; INT64_MAX if that must stay. */
int64_t files_last_use(Files *files, uint32_t id);

/* The sampler walks that runtime's frames from now on, unless the facts hold a refusal. */
void files_set_runtime(Files *files, uint32_t id, const struct runtime_facts *facts);
/* Adds a sentence for each open file with a runtime whose frames are not walked. */
void files_add_refusals(Files *files, GPtrArray *notes);

typedef enum {
    PROBLEM_PASSING, /* no table until the next window */
    PROBLEM_NO_TABLE,
    PROBLEM_SLOW,    /* the file is left alone for some minutes */
    PROBLEM_BAD_FILE /* and this one for good */
} Problem;

/* What a symbolizer's error means for the file. */
Problem problem_of(const GError *error);

#define OVERWRITTEN "overwritten after it was sampled: replace programs by renaming"

/* Logs the reason, once. */
void files_set_problem(Files *files, uint32_t id, Problem problem, const char *reason);

/* A copy of what is known about a file, with descriptors of its own. */
typedef struct {
    SymbolFile file; /* its fd is -1 if it is not to be read; its path is always there */
    char *problem;   /* or NULL */
    uint64_t device;
    bool was_evicted; /* its table, while it was in use */
    bool was_too_big;
    FileStamp stamp;
    struct runtime_facts runtime;
} FileLoan;

/* Waits for a file that is being opened, until that counts as stuck. */
FileLoan *files_lend(Files *files, uint32_t id);
/* Whether what was read from it still belongs to the file that was sampled. */
bool file_loan_is_intact(const FileLoan *loan);
void file_loan_free(FileLoan *loan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileLoan, file_loan_free)

typedef struct {
    unsigned known, open, opening;
    size_t bytes;
    unsigned runtimes; /* files with one, found since the start */
} FilesUse;
FilesUse files_use_now(Files *files);
