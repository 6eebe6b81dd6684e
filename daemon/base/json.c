#include "base/json.h"

#include "base/error.h"
#include "base/units.h"

/* What jansson allocates for an object or an array, and for a member with its key and value. */
#define BYTES_PER_GROUP 240
#define BYTES_PER_MEMBER 176
/* A tree of this size is one of the budget's small tables. */
#define UNLEASED_BYTES (512 * KIB)

/* The marks inside strings count too, which errs on the safe side. */
static size_t tree_bytes(const char *text)
{
    size_t bytes = 0;
    for (; *text; text++)
        bytes += *text == '{' || *text == '[' ? BYTES_PER_GROUP + BYTES_PER_MEMBER
                 : *text == ','               ? BYTES_PER_MEMBER
                                              : 3;
    return bytes;
}

json_t *json_load_leased(const char *text, Lease *work, int64_t patience_ns, GError **error)
{
    size_t bytes = tree_bytes(text), total = work->bytes + bytes;
    if (bytes > UNLEASED_BYTES &&
        (total > memory_floor(ACCOUNT_WORK) || !lease_await(work, total, total, patience_ns))) {
        fail_as(error, total > memory_floor(ACCOUNT_WORK) ? ERROR_FAILED : ERROR_BUSY,
                "there is no room to read it within the memory limit");
        return NULL;
    }
    json_t *tree = json_loads(text, JSON_ALLOW_NUL, NULL);
    if (!tree)
        fail_as(error, ERROR_USAGE, "it is not JSON");
    return tree;
}
