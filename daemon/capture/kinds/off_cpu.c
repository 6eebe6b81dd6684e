/* Time off the CPU. bpf/kinds/off_cpu.h says how it is counted.
 *
 * Variables are reached through sampler->bpf: libbpf 1.5 does not map a .bss that is reused. */
#include "bpf/kinds/off_cpu_shared.h"
#include "capture/kinds/kinds.h"
#include "capture/kinds/sleepers.h"
#include "capture/sampler/sampler_private.h"

/* Each wait takes a place in the kernel's counts. */
#define WAITS_AT_ONCE 64

/* A second hook on every switch costs nearly as much as the first, so only a burst gets it. The
 * first leaves work to the second, so it must know of that one only while it is there. */
static bool follow(Sampler *sampler, const bool streams[STREAM_COUNT], GError **error)
{
    struct sampler_bpf *bpf = sampler->parts[PART_OFF_CPU];
    bool resumes = streams[STREAM_BURST] && bpf_program__autoload(bpf->progs.off_cpu_resume);
    if (!resumes && sampler->bpf->bss->sees_resumes) {
        sampler->bpf->bss->sees_resumes = false;
        sampler_wait(sampler);
    }
    if (!sampler_attach(bpf->progs.off_cpu_resume, &bpf->links.off_cpu_resume, resumes, error))
        return false;
    sampler->bpf->bss->sees_resumes = resumes;
    return sampler_attach(bpf->progs.off_cpu_free, &bpf->links.off_cpu_free,
                          bpf_program__autoload(bpf->progs.off_cpu_free), error) &&
           sampler_attach(bpf->progs.off_cpu_switch, &bpf->links.off_cpu_switch,
                          streams[STREAM_CONTINUOUS] || streams[STREAM_BURST], error);
}

static bool count_open_waits(Sampler *sampler, CatchUp catch_up)
{
    struct sampler_bpf *bpf = sampler->parts[PART_OFF_CPU];
    if (bpf->links.off_cpu_switch)
        sampler_visit_tasks(sampler, bpf->progs.off_cpu_count_open, WAITS_AT_ONCE, catch_up.call,
                            catch_up.context);
    return bpf->links.off_cpu_switch;
}

/* A wait's kernel stack ends in the sampler's own hook, inside the scheduler. */
static void finish_path(Profile *profile, const struct count_key *key, GArray *path,
                        guint kernel_at)
{
    for (guint i = path->len; i-- > kernel_at;) {
        if (g_str_equal(profile_frame(profile, g_array_index(path, FrameId, i)).function,
                        "__schedule")) {
            g_array_set_size(path, i + 1);
            break;
        }
    }
    if (key->detail == WAIT_FOR_CPU) {
        FrameId id =
            profile_intern_frame(profile, &(Frame){MARKER_PREEMPTED, .kind = FRAME_MARKER});
        g_array_append_val(path, id);
    }
}

const KindDriver OFF_CPU_DRIVER = {PART_OFF_CPU,  follow,           sleepers_adopt,
                                   PART_SLEEPERS, count_open_waits, .finish_path = finish_path};
