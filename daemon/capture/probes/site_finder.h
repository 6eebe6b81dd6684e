/* Asks the sandbox where a file's probes go, tells the sampler, and remembers the answer. One
 * thread at a time. */
#pragma once

#include "capture/probes/mapped_files.h"
#include "capture/sampler/sampler.h"

typedef struct SiteFinder SiteFinder;

/* `patterns` stay the caller's, and are NULL for allocators. */
SiteFinder *site_finder_new(Sampler *sampler, const SymbolizerOptions *options, char **patterns);
void site_finder_free(SiteFinder *finder);

/* The offsets to probe, as uint64_t, in the order in which to probe them. NULL on failure. */
const GArray *site_finder_offsets(SiteFinder *finder, const MappedFile *mapped, GError **error);
/* Whether a file that has been searched has one of the known loaders of huge pages. */
bool site_finder_moves_code(const SiteFinder *finder, const MappedFile *mapped);
/* Appends this one to a known file's, if a caller resumes there. Returns whether it is new. */
bool site_finder_add_caller(SiteFinder *finder, const MappedFile *mapped, uint64_t offset,
                            GError **error);
/* Gives back the memory that the calls so far have taken. */
void site_finder_rest(SiteFinder *finder);

/* A sentence on the first file that could not be searched, after a space; or NULL. Any thread. */
const char *site_finder_unread(const SiteFinder *finder);

/* Fails if a pattern has matched in none of the files so far, or none of them has an allocator.
 * Then it looks at them again through `revisit`, for what may have been meant. */
typedef void (*Revisit)(void *subject, FileVisitor visit, void *context);
bool site_finder_check(SiteFinder *finder, Revisit revisit, void *subject, GError **error);
