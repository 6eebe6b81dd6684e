/* Names stripped frames after the fact, from programs or debug files that have their build IDs. */
#pragma once

#include "profile/profile.h"

typedef struct SymbolFolder SymbolFolder;

/* Looks at every file under `path`, whatever its name, in the symbolizer's sandbox. */
SymbolFolder *symbol_folder_open(const char *path, GError **error);
void symbol_folder_free(SymbolFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SymbolFolder, symbol_folder_free)

/* A copy with what names could be found. Warns once of each build that the folder cannot name. */
Profile *symbol_folder_name(SymbolFolder *folder, const Profile *profile);
