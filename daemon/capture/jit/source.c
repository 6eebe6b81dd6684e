#include "capture/jit/source.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/jit/advice.h"
#include "capture/jit/jvm_attach.h"

/* A young process changes fast, so the time between two surveys, or requests, grows with its age.
 */
#define MIN_GAP_NS (NS_PER_S / 4)
#define MAX_GAP_NS (60 * NS_PER_S)
/* Files are stamped by a clock that lags by up to a tick. */
#define STAMP_SLACK_NS (10 * NS_PER_MS)

struct Source {
    uint32_t pid;
    int64_t seen_ns; /* on the boot clock, like the two below */
    int64_t survey_due_ns, attach_due_ns;
    bool may_attach, was_refused;
    char *attach_problem;

    ProcessFacts facts; /* all zero if it was gone before the first visit */
    ProcessSurvey survey;
    char *executable;

    /* All are O_PATH, because closing any other kind can wait for the file system. */
    bool is_open;
    int tmp_fd, fds[JIT_FORMAT_COUNT];
    CodeMap maps[JIT_FORMAT_COUNT];
};

Source *source_new(uint32_t pid, bool may_attach)
{
    Source *source = g_new(Source, 1);
    *source =
        (Source){pid, boot_clock_ns(), .may_attach = may_attach, .tmp_fd = -1, .fds = {-1, -1}};
    return source;
}

/* Keeps the old one if the new is -1: a file that has been deleted still has the names. */
static void replace_fd(int *place, int fd)
{
    if (fd < 0)
        return;
    g_auto(Fd) old = *place;
    *place = fd;
}

void source_close(Source *source)
{
    g_auto(Fd) tmp = g_steal_fd(&source->tmp_fd), dump = g_steal_fd(&source->fds[JIT_DUMP]),
               map = g_steal_fd(&source->fds[JIT_PERF_MAP]);
    source->is_open = false;
}

void source_free(Source *source)
{
    if (!source)
        return;
    source_close(source);
    for (int i = 0; i < JIT_FORMAT_COUNT; i++)
        code_map_clear(&source->maps[i]);
    g_free(source->survey.dump_link);
    g_free(source->executable);
    g_free(source->attach_problem);
    g_free(source);
}

static int64_t next_due_ns(const Source *source)
{
    int64_t now = boot_clock_ns();
    return now + CLAMP(now - source->seen_ns, MIN_GAP_NS, MAX_GAP_NS);
}

static bool attach_is_due(const Source *source)
{
    return source->may_attach && !source->was_refused && source->survey.runtime == RUNTIME_JVM &&
           boot_clock_ns() >= source->attach_due_ns;
}

static void attach(Source *source)
{
    g_autoptr(GError) error = NULL;
    AttachResult result = ATTACH_REFUSED;
    if (source->survey.refuses_attach)
        fail(&error, "it runs with -XX:+DisableAttachMechanism");
    else
        result = jvm_request_perf_map(&source->facts, source->tmp_fd, &error);
    source->was_refused = result == ATTACH_REFUSED;
    source->attach_due_ns = next_due_ns(source);
    g_free(source->attach_problem);
    source->attach_problem = error ? g_strdup(error->message) : NULL;
}

/* A process that is exiting has no mappings left, and must not undo what is known. */
static void survey(Source *source)
{
    ProcessSurvey found = process_survey(source->pid);
    g_autofree char *executable = process_executable(source->pid);
    g_free(executable ? source->survey.dump_link : found.dump_link);
    if (!executable)
        return;
    source->survey = found;
    source->survey_due_ns = next_due_ns(source);
    source->executable = source->executable ?: text_printable(executable);
}

static char *perf_map_name(const Source *source)
{
    return g_strdup_printf("perf-%u.map", source->facts.inner_pid);
}

/* A JVM may write its map as it exits, so this does not need the process. */
static void open_perf_map(Source *source)
{
    g_autofree char *name = perf_map_name(source);
    if (source->tmp_fd >= 0 && !process_has_successor(&source->facts))
        replace_fd(&source->fds[JIT_PERF_MAP],
                   openat(source->tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

static void visit_living(Source *source)
{
    replace_fd(&source->tmp_fd, process_open_tmp(source->pid));
    if (boot_clock_ns() >= source->survey_due_ns)
        survey(source);
    if (source->survey.dump_link && source->fds[JIT_DUMP] < 0)
        source->fds[JIT_DUMP] = open(source->survey.dump_link, O_PATH | O_CLOEXEC);
    if (attach_is_due(source))
        attach(source);
}

void source_visit(Source *source)
{
    source->is_open = true;
    if (process_read_facts(source->pid, source->seen_ns, &source->facts))
        visit_living(source);
    open_perf_map(source);
}

bool source_wants_visit(const Source *source)
{
    return !source->is_open || attach_is_due(source);
}

/* Only for a file that is new to us, because the wall clock may be stepped later. */
static bool is_from_before_start(const Source *source, const struct stat *status)
{
    int64_t started_ns = realtime_ns() - (boot_clock_ns() - source->facts.started_ns);
    int64_t slack_ns = status->st_mtim.tv_nsec ? STAMP_SLACK_NS : NS_PER_S;
    return status->st_mtim.tv_sec <= started_ns / NS_PER_S &&
           MAX(status->st_mtim.tv_sec, 0) * NS_PER_S + status->st_mtim.tv_nsec + slack_ns <
               started_ns;
}

/* Root's files pass, for the process that has since given up root. */
static bool may_believe(const Source *source, JitFormat format, GError **error)
{
    struct stat status;
    if (fstat(source->fds[format], &status))
        return fail_errno(error, "cannot be read");
    if (!S_ISREG(status.st_mode) || status.st_nlink > 1)
        return fail(error, "is a link, or not a regular file");
    if (status.st_uid != source->facts.uid && status.st_uid != 0)
        return fail(error, "belongs to another user");
    const CodeMap *map = &source->maps[format];
    bool is_known = status.st_dev == map->device && status.st_ino == map->inode;
    if (format == JIT_PERF_MAP && process_has_successor(&source->facts))
        return fail(error, "may be that of a later process with its PID");
    if (format == JIT_PERF_MAP && !is_known && is_from_before_start(source, &status))
        return fail(error, "is left from an earlier process");
    return true;
}

static bool consult(Source *source, JitFormat format, CodeQuestion question, GError **error)
{
    g_auto(Fd) fd = reopen_for_reading(source->fds[format]);
    if (fd < 0)
        return fail_errno(error, "cannot be read");
    size_t other = source_bytes(source) - code_index_bytes(&source->maps[format].index);
    question.max_bytes -= MIN(other, question.max_bytes);
    return code_map_answer(&source->maps[format], format, fd, &question, error);
}

static char *explain_unnamed(const Source *source, const char *file_problem, bool has_read)
{
    Runtime runtime = source->survey.runtime;
    if (source->attach_problem && (source->was_refused || !has_read))
        return g_strconcat("the JVM cannot be asked for its perf map: ", source->attach_problem,
                           NULL);
    if (has_read)
        return g_strdup(file_problem ?: advice_for_gaps(runtime));
    return g_strconcat(file_problem ?: "it writes no perf map", "; ", advice_for_names(runtime),
                       NULL);
}

SourceReport source_answer(Source *source, const CodeQuestion *question)
{
    source_visit(source);
    if (!source->facts.pid)
        return source_report_failure("its process was gone before its perf map could be found");

    /* Where there are both, jitdump comes first: a JVM's perf map is only a snapshot. */
    g_autofree char *problem = NULL;
    bool has_read = false;
    for (JitFormat format = 0; format < JIT_FORMAT_COUNT; format++) {
        g_autoptr(GError) error = NULL;
        if (source->fds[format] >= 0 && may_believe(source, format, &error)) {
            has_read = true;
            consult(source, format, *question, &error);
        }
        if (error && !problem)
            problem = g_strdup_printf("its %s %s", format == JIT_DUMP ? "jitdump file" : "perf map",
                                      error->message);
    }
    return (SourceReport){
        g_strconcat("code generated by ", source->executable ?: "a process", NULL),
        explain_unnamed(source, problem, has_read),
        advice_for_stacks(source->survey.runtime),
        source->survey.lacks_frame_pointers,
    };
}

SourceReport source_report_failure(const char *reason)
{
    return (SourceReport){g_strdup("generated code"), g_strdup(reason),
                          advice_for_stacks(RUNTIME_OTHER), false};
}

void source_report_clear(SourceReport *report)
{
    g_free(report->title);
    g_free(report->unnamed_reason);
}

size_t source_bytes(const Source *source)
{
    return code_index_bytes(&source->maps[JIT_DUMP].index) +
           code_index_bytes(&source->maps[JIT_PERF_MAP].index);
}

bool source_was_refused(const Source *source)
{
    return source->was_refused;
}
