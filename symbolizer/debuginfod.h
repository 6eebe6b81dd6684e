/* Fetches debug files from debuginfod servers, in the background, into a folder of bounded size.
 * What arrives is not trusted: the child checks its build ID like any other debug file's. */
#pragma once

#include <stddef.h>

typedef struct Debuginfod Debuginfod;

/* `urls` are separated by spaces. NULL if there is no server or no folder. */
Debuginfod *debuginfod_new(const char *urls, const char *folder, size_t max_bytes);
/* Abandons the download under way. */
void debuginfod_free(Debuginfod *debuginfod);

/* The path of the file, if it is there. Otherwise NULL with errno: EINPROGRESS while it is being
 * fetched, ENOENT if that has failed lately. Never waits for a server. */
char *debuginfod_find(Debuginfod *debuginfod, const char *build_id);
