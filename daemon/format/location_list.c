#include "format/location_list.h"

#include <string.h>

#include "format/varint.h"

#define MAX_ID_BYTES 5
#define LEAST_CAPACITY 128

void location_list_clear(LocationList *list)
{
    g_free(list->frames);
    g_free(list->locations);
    g_free(list->bytes);
    *list = (LocationList){0};
}

static void start_afresh(LocationList *list, size_t capacity)
{
    location_list_clear(list);
    list->frames = g_new(FrameId, capacity);
    list->locations = g_new0(ListedLocation, capacity);
    list->bytes = g_malloc_n(capacity, MAX_ID_BYTES);
    list->capacity = capacity;
}

static ListedLocation innermost(const LocationList *list)
{
    return list->count ? list->locations[list->count - 1] : (ListedLocation){0};
}

/* A location stays only if the frame after it is the same too, which could else be inlined in it.
 */
static void keep_shared(LocationList *list, const Sample *sample)
{
    size_t shared = 0, most = MIN(innermost(list).depth, sample->frame_count);
    while (shared < most && list->frames[shared] == sample->frames[shared])
        shared++;
    while (list->count && innermost(list).depth >= shared)
        list->count--;
    for (; shared < sample->frame_count; shared++)
        list->frames[shared] = sample->frames[shared];
}

const uint8_t *location_list_update(LocationList *list, const Sample *sample, LocationPopper pop,
                                    void *context, size_t *size)
{
    if (sample->frame_count >= list->capacity)
        start_afresh(list, MAX(2 * sample->frame_count, LEAST_CAPACITY));
    keep_shared(list, sample);

    /* The new ones wait at the far end of the array, each with its id in place of its size. */
    ListedLocation kept = innermost(list), *end = list->locations + list->capacity, *next = end;
    for (size_t depth = sample->frame_count; depth > kept.depth;) {
        (--next)->depth = depth;
        next->size = pop(context, sample->frames, &depth);
    }

    uint8_t *bytes_end = list->bytes + list->capacity * MAX_ID_BYTES;
    for (*size = kept.size; next < end; next++) {
        *size += varint_size(next->size);
        varint_write(next->size, bytes_end - *size);
        list->locations[list->count++] = (ListedLocation){next->depth, *size};
    }
    return bytes_end - *size;
}
