/* Self and total for each function, in each scope. A recursive function counts once in a stack. */
#pragma once

#include "profile/profile.h"

#define SCOPE_SEPARATOR " / "

#define INDEX_COLUMNS 4

typedef struct {
    const char *name; /* the profile's own */
    uint32_t scope;   /* an index into `scopes` */
    uint32_t is_kernel;
    int64_t self[INDEX_COLUMNS], total[INDEX_COLUMNS]; /* the profile's first columns, summed */
    FrameId frame;                                     /* one that has this name */
    uint64_t last_stack; /* the number of the last stack that counted in the total */
} FunctionRow;

/* A service, where there are several, and the scope frames that a stack starts with. */
typedef struct {
    const char *name; /* "nginx / worker", or "" */
    int64_t total[INDEX_COLUMNS];
    size_t service_bytes; /* how much of its full name is the service's */
} ScopeRow;

typedef struct Indexer Indexer;

typedef struct {
    const Profile *profile;
    const FunctionRow *functions;
    size_t function_count;
    const ScopeRow *scopes;
    size_t scope_count;
    Indexer *owner; /* of the rows */
} FunctionIndex;

/* Of the whole profile, and valid while that is. */
FunctionIndex function_index_make(const Profile *profile);
void function_index_clear(FunctionIndex *index);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FunctionIndex, function_index_clear)

/* Sets `rows`, of uint32_t, to the function of each frame after the scopes of a stack that it has.
 */
void function_index_locate(const FunctionIndex *index, const Sample *sample, GArray *rows);

/* Takes stacks of the profile's frames one by one; they need not be in its tree. */
Indexer *indexer_new(const Profile *profile);
void indexer_free(Indexer *indexer);

/* A SampleVisitor. */
void indexer_add(const Sample *sample, void *indexer);
/* Rows are in order of first appearance, and valid until the indexer changes. */
FunctionIndex indexer_result(Indexer *indexer);

/* Sets `name` to the sample's scope, as in a ScopeRow. Returns the number of scope frames. */
size_t sample_scope_name(const Profile *profile, const Sample *sample, bool with_service,
                         GString *name);
