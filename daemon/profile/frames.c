/* Gives frames their ids. In a large profile that is mostly waiting for memory, so many are looked
 * up side by side. */
#include <string.h>

#include "profile/profile_private.h"

#define FRAME_STRINGS 5
#define MAX_TEXTS 32
#define ENOUGH_TEXT_BYTES 4096

static FrameRecord make_record(const Frame *frame, const StringId strings[FRAME_STRINGS])
{
    return (FrameRecord){
        .address = frame->address,
        .function = strings[0],
        .system_name = strings[1],
        .file = strings[2],
        .module = strings[3],
        .build_id = strings[4],
        .line = frame->line,
        .start_line = frame->start_line,
        .kind = frame->kind,
        .inlined = frame->inlined,
        .unnamed = frame->unnamed,
    };
}

#define STRINGS_OF(frame)                                                                          \
    {                                                                                              \
        (frame)->function, (frame)->system_name, (frame)->file, (frame)->module, (frame)->build_id \
    }

FrameId profile_intern_frame(Profile *profile, const Frame *frame)
{
    const char *texts[] = STRINGS_OF(frame);
    StringId ids[FRAME_STRINGS];
    for (size_t i = 0; i < FRAME_STRINGS; i++)
        ids[i] = string_table_intern(&profile->strings, texts[i]);
    FrameRecord record = make_record(frame, ids);
    return table_intern(&profile->frames, &record);
}

/* Strings that differ in their pointers. */
typedef struct {
    Text texts[MAX_TEXTS];
    size_t count, bytes;
} Texts;

static uint8_t place_text(Texts *all, const char *text)
{
    for (size_t i = all->count; i-- > 0;)
        if (all->texts[i].bytes == text)
            return i;
    size_t length = strlen(text);
    all->texts[all->count] = text_make(text, length);
    all->bytes += length;
    return all->count++;
}

size_t profile_intern_frames(Profile *profile, const Frame *frames, size_t count, FrameId *ids)
{
    Texts all;
    all.count = all.bytes = 0;
    uint8_t places[FRAMES_AT_ONCE][FRAME_STRINGS];
    size_t taken = 0;
    for (; taken < MIN(count, FRAMES_AT_ONCE) && all.count + FRAME_STRINGS <= MAX_TEXTS &&
           all.bytes < ENOUGH_TEXT_BYTES;
         taken++) {
        const char *texts[] = STRINGS_OF(&frames[taken]);
        for (size_t i = 0; i < FRAME_STRINGS; i++) {
            const char *text = texts[i] ?: "";
            bool is_repeated = taken && all.texts[places[taken - 1][i]].bytes == text;
            places[taken][i] = is_repeated ? places[taken - 1][i] : place_text(&all, text);
        }
    }
    StringId text_ids[MAX_TEXTS];
    string_table_intern_all(&profile->strings, all.texts, all.count, text_ids);

    FrameRecord records[FRAMES_AT_ONCE];
    for (size_t frame = 0; frame < taken; frame++) {
        StringId strings[FRAME_STRINGS];
        for (size_t i = 0; i < FRAME_STRINGS; i++)
            strings[i] = text_ids[places[frame][i]];
        records[frame] = make_record(&frames[frame], strings);
    }
    table_intern_all(&profile->frames, records, taken, ids);
    return taken;
}
