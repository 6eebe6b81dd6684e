/* What to call a program whose process was started by another name than its file's. */
#pragma once

/* `executable` is a path, and `started_as` a name as in bpf/start_name.h, or NULL. `root` is where
 * the host's files are seen. */
char *program_name(const char *root, const char *executable, const char *started_as);
