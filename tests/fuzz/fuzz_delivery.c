/* What delivery reads and cannot trust: a file's name, a window's notes, and a server's reply. */
// Covers: daemon/history/window_file.c daemon/push/receipts.c daemon/push/answer.c
#include "history/window_file.h"
#include "push/answer.h"
#include "push/receipts.h"

#define SECRET "hunter2"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);

    WindowName name;
    if (window_name_parse(text, &name))
        g_assert(name.first <= name.last && name.start_ns >= 0 && name.start_ns <= name.end_ns);

    receipts_free(receipts_parse(text));

    Answer answer = answer_from_reply(size % 2 ? 400 : 422, text, (const char *[]){SECRET, NULL});
    g_assert(g_utf8_validate(answer.message, -1, NULL));
    g_assert(!strstr(answer.message, SECRET) && !strpbrk(answer.message, "\n\033"));
    return 0;
}
