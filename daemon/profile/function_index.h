/* Self and total for each function, in each scope. A recursive function counts once in a stack. */
#pragma once

#include "profile/profile.h"

#define INDEX_COLUMNS 4

typedef struct {
    const char *name; /* the profile's own */
    uint32_t scope;   /* an index into `scopes` */
    uint32_t is_kernel;
    int64_t self[INDEX_COLUMNS], total[INDEX_COLUMNS]; /* the profile's first columns, summed */
    size_t last_stack;
} FunctionRow;

/* A service, where there are several, and the scope frames that a stack starts with. */
typedef struct {
    char *name; /* "nginx / worker", or "" */
    int64_t total[INDEX_COLUMNS];
} ScopeRow;

typedef struct {
    FunctionRow *functions;
    size_t function_count;
    ScopeRow *scopes;
    size_t scope_count;
} FunctionIndex;

/* Rows are in order of first appearance, and valid while the profile is. */
FunctionIndex function_index_make(const Profile *profile);
void function_index_clear(FunctionIndex *index);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FunctionIndex, function_index_clear)

/* Sets `name` to the sample's scope, as in a ScopeRow. Returns the number of scope frames. */
size_t sample_scope_name(const Profile *profile, const Sample *sample, bool with_service,
                         GString *name);
