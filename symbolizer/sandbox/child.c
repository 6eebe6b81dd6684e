/* The child's side: it enters the sandbox, then answers requests until the socket closes. */
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include "symbolizer/names/elf_file.h"
#include "symbolizer/names/namer.h"
#include "symbolizer/probes/hints.h"
#include "symbolizer/probes/sites.h"
#include "symbolizer/runtimes/detect.h"
#include "symbolizer/sandbox/confine.h"
#include "symbolizer/sandbox/libraries.h"
#include "symbolizer/sandbox/wire.h"
#include "symbolizer/symbolizer.h"
#include "symbolizer/unwind/rows.h"

#define MMAP_THRESHOLD (128 * 1024)
#define IDLE_MS 250

static void receive(WireMessage *message)
{
    if (!wire_receive(WIRE_CHILD_SOCKET, G_MAXSSIZE, true, NULL, message))
        _exit(EXIT_SUCCESS);
}

G_NORETURN static void die(SymbolizerError code, const char *text)
{
    wire_send_text(WIRE_CHILD_SOCKET, WIRE_LAST_WORDS, code, text);
    _exit(EXIT_FAILURE);
}

/* GLib logs an error when an allocation fails, and so does our handler for libdw. */
static void on_log(G_GNUC_UNUSED const char *domain, GLogLevelFlags level,
                   G_GNUC_UNUSED const char *text, G_GNUC_UNUSED void *context)
{
    if (level & G_LOG_LEVEL_ERROR)
        die(SYMBOLIZER_ERROR_TOO_BIG, TOO_BIG_TEXT);
}

/* libdw crashes on some allocations that fail. A signal without a handler would put a line in the
 * kernel's log. In the sandbox, abort() ends in one of these two as well. */
static void crash_quietly(void)
{
    signal(SIGSEGV, _exit);
    signal(SIGTRAP, _exit);
}

/* Since the last trim. An answer from the cache leaves nothing to give back to the system. */
static bool has_read_a_file;

static void trim_heap(void)
{
    malloc_trim(0);
    has_read_a_file = false;
}

/* A window's requests follow each other closely, and each uses the pages that the last has freed.
 */
static void trim_heap_if_idle(void)
{
    if (has_read_a_file && poll(&(struct pollfd){WIRE_CHILD_SOCKET, POLLIN, 0}, 1, IDLE_MS) == 0)
        trim_heap();
}

static int ask_parent(Place place, const char *name)
{
    has_read_a_file = true;
    g_auto(WireMessage) answer = {0};
    wire_send_text(WIRE_CHILD_SOCKET, WIRE_WANT, place, name);
    receive(&answer);
    if (!answer.has_fd)
        return answer.detail ? -(int)answer.detail : -EMFILE;
    answer.has_fd = false;
    return answer.fd;
}

static GBytes *summarize(ElfFile *file)
{
    FileSummary *summary = g_new0(FileSummary, 1);
    g_strlcpy(summary->build_id, file->build_id, sizeof(summary->build_id));
    summary->has_symtab = elf_file_has_section(file, ".symtab");
    summary->has_dwarf = elf_file_has_dwarf(file);
    bool has_code = elf_file_has_section(file, ".text");
    const Segment *first = file->image.segment_count ? file->image.segments : NULL;
    summary->image_address = first ? first->region.address - first->offset : 0;
    GElf_Phdr segment;
    for (int i = 0, n = 0;
         has_code && n < SUMMARY_MAX_SEGMENTS && gelf_getphdr(file->image.elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            summary->code[n++] = (CodeSegment){segment.p_offset, segment.p_filesz, segment.p_vaddr};
    }
    return g_bytes_new_take(summary, sizeof(*summary));
}

static GBytes *answer_about_file(WireType type, GError **error)
{
    g_autoptr(ElfFile) file = elf_file_take(ask_parent(PLACE_SUBJECT, ""), error);
    if (!file)
        return NULL;
    if (type == WIRE_ROWS)
        return rows_build(file->image.elf, error);
    if (type == WIRE_SUMMARY)
        return summarize(file);
    struct runtime_facts facts = runtime_detect(file->image.elf);
    return g_bytes_new(&facts, sizeof(facts));
}

static GBytes *answer_about_functions(const WireMessage *request, size_t memory_bytes,
                                      GError **error)
{
    g_auto(Functions) functions = {0};
    if (!functions_open(&functions, ask_parent, memory_bytes, error))
        return NULL;
    if (request->type == WIRE_CALLER)
        return sites_of_caller(&functions, g_ascii_strtoull(request->data, NULL, 10));
    if (request->type == WIRE_NEAREST)
        return hints_nearest(&functions, request->data);
    if (request->type == WIRE_INLINED)
        return hints_inlined(&functions, request->data);
    g_auto(GStrv) patterns = g_strsplit(request->data, "\n", MAX_PATTERNS);
    return *patterns ? sites_of_functions(&functions, patterns) : sites_of_allocator(&functions);
}

/* The parent enforces the time limit. This ends an endless loop that the parent did not survive. */
static void set_alarm(time_t seconds)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

static void serve_request(Namer *namer, const ChildSetup *setup)
{
    g_auto(WireMessage) request = {0};
    receive(&request);

    size_t missing_bytes = (size_t)request.detail * 1024;
    sandbox_withhold(missing_bytes);
    set_alarm(2 * setup->timeout_ns / 1000 / G_USEC_PER_SEC + 5);
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) result =
        request.type == WIRE_NAMES
            ? namer_answer(namer, (void *)request.data, missing_bytes, &error)
        : request.type > WIRE_NAMES
            ? answer_about_functions(&request, setup->memory_bytes - missing_bytes, &error)
            : answer_about_file(request.type, &error);
    set_alarm(0);
    sandbox_withhold(0);
    /* Before the answer, upon which the parent gives the memory to others. */
    if (request.type != WIRE_NAMES || namer_has_left_holes(namer))
        trim_heap();

    if (!result) {
        wire_send_text(WIRE_CHILD_SOCKET, WIRE_FAILURE, error->code, error->message);
        return;
    }
    WireMessage reply = {.type = WIRE_RESULT};
    reply.data = (char *)g_bytes_get_data(result, &reply.size);
    wire_send(WIRE_CHILD_SOCKET, &reply, NULL);
}

void symbolizer_enter_if_child(int argc, char **argv)
{
    if (argc != 1 || strcmp(argv[0], WIRE_CHILD_NAME) != 0)
        return;

    /* Here, because posix_spawn can do it only from glibc 2.34. */
    closefrom(WIRE_CHILD_SOCKET + 1);
    prctl(PR_SET_NAME, WIRE_CHILD_NAME);
    /* Left alone, the threshold grows, and large blocks then fragment the heap. */
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    g_log_set_default_handler(on_log, NULL);
    crash_quietly();

    WireMessage first = {0};
    receive(&first);
    const ChildSetup *setup = (const void *)first.data;
    GError *error = NULL;
    if (!sandbox_enter(WIRE_CHILD_SOCKET, setup->memory_bytes, &error))
        die(error->code, error->message);
    libraries_release();

    Namer *namer = namer_new(setup, ask_parent);
    for (;;) {
        serve_request(namer, setup);
        trim_heap_if_idle();
    }
}
