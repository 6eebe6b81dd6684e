/* Pages that become resident. bpf/kinds/memory.h says how they are counted. */
#include <bpf/bpf.h>

#include "base/units.h"
#include "capture/kinds/kinds.h"
#include "capture/sampler/sampler_private.h"

/* Between a page's allocation and its use, the kernel may have to reclaim or to read from swap. */
#define UNUSED_PATIENCE_NS NS_PER_S

static bool follow(Sampler *sampler, const bool streams[STREAM_COUNT], GError **error)
{
    struct sampler_bpf *bpf = sampler->parts[PART_MEMORY];
    bool is_on = streams[STREAM_CONTINUOUS] || streams[STREAM_BURST];
    return sampler_attach(bpf->progs.memory_free, &bpf->links.memory_free, is_on, error) &&
           sampler_attach(bpf->progs.memory_alloc, &bpf->links.memory_alloc, is_on, error);
}

static enum page_use judge(const Sampler *sampler, uint64_t page)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &page, .ctx_size_in = sizeof(page));
    bpf_prog_test_run_opts(bpf_program__fd(sampler->parts[PART_MEMORY]->progs.memory_judge), &run);
    return run.retval;
}

/* A window has no use for a page once it is known to be anonymous. */
static Fate settle(const Settling *settling, const struct open_key *place,
                   const struct open_event *event)
{
    enum page_use use = judge(settling->sampler, place->place);
    Fate fate = {.is_sample = true, .count = {1, event->bytes, 0}};
    if (use == PAGE_IS_ANONYMOUS) {
        fate.ends = settling->is_last || settling->stream == STREAM_CONTINUOUS;
        fate.kinds = 1 << KIND_FAULTED | settling->is_last << KIND_RESIDENT;
    } else {
        fate.ends = settling->is_last || use == PAGE_IS_OF_FILE ||
                    settling->began_ns - (int64_t)event->began_ns > UNUSED_PATIENCE_NS;
    }
    return fate;
}

const KindDriver MEMORY_DRIVER = {
    PART_MEMORY, follow, .settle = settle,
    .mean_bytes = {[STREAM_CONTINUOUS] = 2 * MIB, [STREAM_BURST] = 64 * KIB}};
