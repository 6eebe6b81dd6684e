/* The daemon's own memory as a profile: a stack is an owner and its structures. Owners report only
 * what is theirs alone, so a node's self value is its size less its children's. */
#include <link.h>
#include <malloc.h>
#include <unistd.h>

#include "base/own_cost.h"
#include "control/routes.h"

static const Column MEMORY_COLUMN = {.type = "self-memory", .unit = "bytes"};

typedef struct {
    MemoryReport report;
    Profile *profile;
    ServiceId service;
    size_t total;
} Census;

static void add_path(MemoryReport *report, const char *path, size_t bytes)
{
    Census *census = (Census *)report;
    g_auto(GStrv) names = g_strsplit(path, ";", -1);
    size_t depth = g_strv_length(names);
    g_autofree FrameId *frames = g_new(FrameId, depth);
    for (size_t i = 0; i < depth; i++)
        frames[i] = profile_intern_frame(census->profile, &(Frame){.function = names[i]});

    int64_t value = (int64_t)bytes;
    Sample sample = {
        .service = census->service, .frames = frames, .frame_count = depth, .values = &value};
    profile_add(census->profile, &sample);
    census->total += bytes;
}

/* The loader writes to a library's data as it relocates it, so those pages are ours alone. */
static int add_library(struct dl_phdr_info *library, G_GNUC_UNUSED size_t size, void *report)
{
    size_t page = sysconf(_SC_PAGESIZE);
    g_autofree char *name =
        g_path_get_basename(*library->dlpi_name ? library->dlpi_name : "smolder");
    g_autofree char *path = g_strconcat("static data;", name, NULL);
    for (unsigned i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        size_t end = segment->p_vaddr % page + segment->p_filesz;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            add_path(report, path, (end + page - 1) / page * page);
    }
    return 0;
}

static Profile *take_census(G_GNUC_UNUSED Request *request, void *context,
                            G_GNUC_UNUSED GError **error)
{
    const ControlSources *sources = &((Backend *)context)->sources;
    Census census = {.report.add = add_path, .profile = profile_new(&MEMORY_COLUMN, 1)};
    census.service = profile_intern_service(census.profile, "smolder", NULL, 0);
    ProfileInfo *info = profile_info(census.profile);
    info->start_ns = realtime_ns();
    g_strlcpy(info->hostname, g_get_host_name(), sizeof info->hostname);

    capture_report_memory(sources->capture, &census.report);
    history_report_memory(sources->history, &census.report);
    pusher_report_memory(sources->pusher, &census.report);
    if (sources->pods)
        add_path(&census.report, "pods", pod_watch_stats(sources->pods).bytes);
    dl_iterate_phdr(add_library, &census.report);

    malloc_trim(0);
    g_autoptr(CaptureStats) stats = capture_stats(sources->capture);
    size_t actual = process_cost("self").anonymous_bytes + stats->bpf_map_bytes;
    if (actual > census.total)
        add_path(&census.report, "[unattributed]", actual - census.total);
    return census.profile;
}

static bool answer_self_memory(Request *request, void *backend, GError **error)
{
    return answer_profile(request, backend, MEMORY_COLUMN.type, take_census, backend, error);
}

const Route SELF_MEMORY_ROUTE = {"/v1/self-memory", HTTP_BINARY, VIEW_PARAMETERS,
                                 answer_self_memory};
