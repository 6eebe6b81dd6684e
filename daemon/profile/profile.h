/* A named profile: one call tree for each service, over shared tables of strings and frames.
 * Every string that goes in is copied, and escaped where it is not UTF-8. Not thread-safe. */
#pragma once

#include "base/lease.h"
#include "profile/cpu_set.h"
#include "profile/kinds.h"

typedef struct Profile Profile;
typedef uint32_t FrameId;
typedef uint32_t ServiceId;

/* The unit of a column that counts the events behind the one before it, and is thinned with that.
 */
#define UNIT_EVENTS_BEHIND "events behind"

typedef struct {
    int64_t start_ns; /* wall clock */
    int64_t duration_ns;
    int64_t period_ns;
    char hostname[256];
    bool foreign;          /* another tool made it, so it tells nothing of complete stacks */
    bool summarized;       /* read from the history's summaries, where it has more */
    char default_type[64]; /* the column that it asks to be shown by, or "" */
    CpuSet left_out;       /* isolated CPUs that had no timer, for all or part of the span */
    char remarks[1024];    /* on how it was captured: sentences, each with a newline */
} ProfileInfo;

/* The span comes to cover both. */
void profile_info_merge(ProfileInfo *into, const ProfileInfo *from);

/* Values stop at the ends of their range instead of wrapping. */
static inline int64_t value_sum(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        return a < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

/* The numbers are stored, so a new one goes last. */
typedef enum {
    FRAME_NATIVE,
    FRAME_KERNEL,
    FRAME_PYTHON,
    FRAME_JIT,
    FRAME_MARKER, /* one of MARKER_* */
    FRAME_SCOPE,  /* a service or a label, shown as a node */
    FRAME_JAVA,   /* of any language on the JVM */
    FRAME_JAVASCRIPT,
    FRAME_PHP,
    FRAME_RUBY,
    FRAME_PERL,
    FRAME_KIND_COUNT,
} FrameKind;

/* Whether a runtime runs it, which has native frames of its own around it. */
static inline bool frame_is_interpreted(FrameKind kind)
{
    return kind == FRAME_PYTHON || kind >= FRAME_JAVA;
}

#define MARKER_TRUNCATED "[truncated]"
#define MARKER_INCOMPLETE "[incomplete]"
#define MARKER_OVERFLOW "[overflow]"
/* Those three stand at a stack's root, and these three at its leaf. */
#define MARKER_PREEMPTED "[preempted]"
#define MARKER_OTHER "other"
#define MARKER_NO_ROOM "[no room for stacks]"
/* What follows the name of a kernel function in text. */
#define KERNEL_SUFFIX "_[k]"
/* What views show for a sample that lacks one. */
#define MARKER_NO_STACK "[no stack]"
#define MARKER_NO_SERVICE "[no service]"

bool name_is_root_marker(const char *name);

/* NULL strings read back as "". */
typedef struct {
    const char *function; /* as shown: demangled, or "module+0xOFFSET"; never with "_[k]" */
    const char
        *system_name; /* the raw symbol, where it differs; for MARKER_INCOMPLETE, the cause */
    const char *file;
    const char *module; /* the mapped file's path */
    const char *build_id;
    uint64_t address; /* ELF virtual address, inside the call instruction for a caller */
    uint32_t line;
    uint32_t start_line; /* where the function is declared, or 0 */
    FrameKind kind;
    bool inlined; /* into the frame before it, which has the same module and address */
    bool unnamed; /* no symbol covers the address */
} Frame;

typedef struct {
    const char *key;
    const char *value;
} Label;

/* Scope labels, outermost first. A reused id is told apart by a suffix: "1234", "1234#2". */
#define SCOPE_PROCESS "process"
#define SCOPE_PID "pid"
#define SCOPE_THREAD "thread"
#define SCOPE_TID "tid"
/* The systemd unit. It is a label of the service if that is a .service; any other's name holds a
 * serial number, and would make a new series each time, so it is the outermost scope label. */
#define LABEL_UNIT "unit"

typedef struct {
    ServiceId service;
    const Label *scopes;
    size_t scope_count;
    const FrameId *frames; /* root first; a marker, if any, is the first */
    size_t frame_count;
    const int64_t *values; /* one for each column */
} Sample;

/* taken = complete + truncated + incomplete + overflow */
typedef struct {
    uint64_t taken, complete, truncated, incomplete, overflow;
} Ledger;

Profile *profile_new(const Column *columns, size_t column_count);
Profile *profile_copy(const Profile *profile);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)
/* The same profile, for one more owner to free. Nobody may change it from now on. */
Profile *profile_share(const Profile *profile);

/* For whoever pays for the profile's memory. It starts empty, and ends when the profile does. */
Lease *profile_lease(Profile *profile);

ProfileInfo *profile_info(Profile *profile);
const ProfileInfo *profile_read_info(const Profile *profile);

/* Equal frames get equal ids. */
FrameId profile_intern_frame(Profile *profile, const Frame *frame);
/* Faster than one by one, above all if neighbours share strings by their pointers. Takes at most
 * FRAMES_AT_ONCE, and fewer if their texts are long, so that the profile grows in small steps.
 * Returns how many it has taken. */
#define FRAMES_AT_ONCE 16
size_t profile_intern_frames(Profile *profile, const Frame *frames, size_t count, FrameId *ids);
/* A service is a name and a set of labels (unit, pod, ...): one series on the server. */
ServiceId profile_intern_service(Profile *profile, const char *name, const Label *labels,
                                 size_t label_count);
void profile_add(Profile *profile, const Sample *sample);
/* Changes a column to a smaller unit. The caller knows that the values will fit. */
void profile_rescale(Profile *profile, size_t column, int64_t factor, const char *unit);

/* Adds `from` to `into`. Columns are matched by type and unit; the time span covers both. */
void profile_merge(Profile *into, const Profile *from);

/* A copy with the same stacks, but no lines, and addresses only where a frame has no name. */
Profile *profile_without_lines(const Profile *profile);

size_t profile_bytes(const Profile *profile);
/* At least the peak memory of holding the profile while it is copied, thinned, or encoded as pprof
 * and gzipped; and of decoding it from those bytes, which are counted too. Takes constant time. */
size_t profile_work_bytes(const Profile *profile);
/* The part of that which even an empty profile needs, mostly for gzip. */
#define PROFILE_LEAST_WORK_BYTES ((size_t)1 << 20)

/* How much more than one sample a light stack of a service stands for, in the column's unit: 0 if
 * it was never thinned. The effective period of CPU time is the profile's period plus the mean. */
typedef struct {
    double mean, coarsest; /* over its parts, which may have been thinned differently */
} Grain;

/* The same in a form that adds up when profiles merge. */
typedef struct {
    double variance; /* the mean grain times the sum of the values */
    double coarsest;
} Uncertainty;

/* Walks the stacks of a thinned service. */
Grain profile_grain(const Profile *profile, ServiceId service, size_t column);
/* The sum over all services. */
double profile_variance(const Profile *profile, size_t column);
Uncertainty service_uncertainty(const Profile *profile, ServiceId service, size_t column);
/* For values that are added from a thinned profile. */
void service_add_uncertainty(Profile *profile, ServiceId service, size_t column, Uncertainty more);

/* The samples column, split by root marker. */
Ledger profile_ledger(const Profile *profile);
void ledger_add(Ledger *ledger, const Profile *profile, const Sample *sample, uint64_t samples);
/* Why its stack is incomplete, where that is known; else NULL. */
const char *sample_failure(const Profile *profile, const Sample *sample);
/* Whether it ends in MARKER_OTHER, as in history of format 1. */
bool sample_is_pruned(const Profile *profile, const Sample *sample);

size_t profile_column_count(const Profile *profile);
const Column *profile_column(const Profile *profile, size_t index);
/* The column's index, or -1. */
int profile_find_column(const Profile *profile, const char *type);
/* The index of the column with this type and unit, which is added if there is none. */
size_t profile_match_column(Profile *profile, const Column *column);
/* Every FrameId is below this. */
size_t profile_frame_count(const Profile *profile);
Frame profile_frame(const Profile *profile, FrameId id);
size_t profile_service_count(const Profile *profile);
/* Whether more than one name is among them. */
bool profile_has_several_services(const Profile *profile);
const char *profile_service_name(const Profile *profile, ServiceId service);
/* Sorted by key. */
const Label *profile_service_labels(const Profile *profile, ServiceId service, size_t *count);

/* How many of the service's stacks have a value above 0 in the column. */
size_t profile_stack_count(const Profile *profile, ServiceId service, size_t column);

/* Visits each stack of the service that has a value of its own, in an order that depends only on
 * the order of insertion. */
typedef void (*SampleVisitor)(const Sample *sample, void *context);
void profile_visit(const Profile *profile, ServiceId service, SampleVisitor visit, void *context);
void profile_visit_all(const Profile *profile, SampleVisitor visit, void *context);
