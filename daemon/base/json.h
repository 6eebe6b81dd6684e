/* JSON that someone else has written. Its tree can take 80 times the room of its text. */
#pragma once

#include <jansson.h>

#include "base/lease.h"

/* NULL if it is not JSON, or there is no room for it within `patience_ns`. A large tree is paid for
 * by `work`, a lease of ACCOUNT_WORK that must outlast it. */
json_t *json_load_leased(const char *text, Lease *work, int64_t patience_ns, GError **error);

/* NULL unless there is a string. */
static inline const char *json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}
