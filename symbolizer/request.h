/* The words in which the parent and the child ask things of each other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define DEBUG_FOLDER "/usr/lib/debug"

/* What holds for the whole life of a child, as in SymbolizerOptions. */
typedef struct {
    size_t memory_bytes;
    int64_t timeout_ns;
    uint64_t full_names;
} ChildSetup;

/* Whether names are to come with source lines and inlined frames. */
typedef enum {
    LINES_WANTED,
    LINES_TO_KEEP, /* for the functions whose lines the cache can keep */
    LINES_UNWANTED,
    LINES_PUT_OFF,    /* those from DWARF; Go's own table is cheap enough */
    LINES_TOO_COSTLY, /* reading this file's DWARF has ended a child */
} Lines;

typedef struct {
    uint64_t file_id;    /* its lineage, if it has one */
    uint64_t lines;      /* a Lines */
    uint64_t by_address; /* as in SymbolFile */
    size_t count;
    uint64_t version; /* the file's own id */
    uint64_t offsets[];
} NamesRequest;

#define MAX_PATTERNS 64
#define MAX_NEAREST 5

typedef struct {
    uint32_t offset; /* in the file */
    uint32_t site;   /* as in probe_site.h */
} ProbeSite;

typedef struct {
    uint64_t matched; /* a bit for each pattern */
    uint64_t
        indirect; /* likewise, where it names a function that is picked as the file is loaded */
    uint64_t moves_code; /* it may copy its own code, probes and all, and run the copy */
    ProbeSite sites[];
} SiteList;

/* A hint is a digit, for how far a name is from the wanted one, and then that name. */
static inline int hint_order(const char *a, const char *b)
{
    return *a - *b ?: (int)strlen(a) - (int)strlen(b) ?: strcmp(a, b);
}

/* Whether what found no room before is worth another try. */
static inline bool is_more_room(size_t before, size_t now)
{
    return now > before + before / 16;
}

/* In a path that the child wants, this stands for the subject's name, less any ".debug". */
#define SUBJECT_NAME "\1"

/* Where the child wants a file from. */
typedef enum {
    PLACE_SUBJECT,    /* the file that the call is about */
    PLACE_ROOT,       /* a path in the process's root; a relative one starts beside the subject */
    PLACE_ROOT_DEBUG, /* a name in the subject's folder as mirrored under DEBUG_FOLDER */
    PLACE_HOST,       /* a path under the host's DEBUG_FOLDER */
    PLACE_DEBUGINFOD, /* a build ID; EINPROGRESS while it downloads */
    PLACE_COPY,       /* a role: the parent's copy of the file that had it for this subject */
    PLACE_KEEP,       /* a role, which the last file has turned out to have; no file comes */
} Place;

#define COPY_DEBUG "debug"
#define COPY_SHARED "dwz"
#define COPY_PACKAGE "dwp"

/* Returns a descriptor that the caller closes, or -errno. */
typedef int (*FileOpener)(Place place, const char *name);
