#include "control/window_stream.h"

#include <arpa/inet.h>
#include <string.h>

#include "history/window_file.h"

#define DECODE_AHEAD 3

typedef struct {
    uint32_t index, count, size;
} Header;

typedef struct {
    size_t index, count;
    GBytes *bytes;
    GThread *thread;
} Decoding;

bool window_stream_write(FILE *out, GBytes *window, size_t index, size_t count)
{
    size_t size;
    const void *data = g_bytes_get_data(window, &size);
    Header header = {htonl(index), htonl(count), htonl(size)};
    return fwrite(&header, sizeof header, 1, out) == 1 && fwrite(data, 1, size, out) == size;
}

static void *decode(void *context)
{
    const Decoding *decoding = context;
    g_autoptr(GBytes) bytes = decoding->bytes;
    g_autoptr(GError) error = NULL;
    Profile *window = window_decode(bytes, &error);
    if (!window)
        g_warning("window %zu of %zu is left out: %s", decoding->index + 1, decoding->count,
                  error->message);
    return window;
}

static void visit_oldest(WindowReader *reader)
{
    g_autofree Decoding *decoding = g_queue_pop_head(&reader->decoding);
    g_autoptr(Profile) window = g_thread_join(decoding->thread);
    if (window && !reader->stopped)
        reader->stopped = !reader->visit(window, decoding->index, decoding->count, reader->context);
}

bool window_reader_feed(WindowReader *reader, GByteArray *received)
{
    Header header;
    while (!reader->stopped && received->len >= sizeof header) {
        memcpy(&header, received->data, sizeof header);
        size_t size = ntohl(header.size);
        if (received->len - sizeof header < size)
            break;

        Decoding *decoding = g_new(Decoding, 1);
        *decoding = (Decoding){.index = ntohl(header.index),
                               .count = ntohl(header.count),
                               .bytes = g_bytes_new(received->data + sizeof header, size)};
        decoding->thread = g_thread_new("decode", decode, decoding);
        g_queue_push_tail(&reader->decoding, decoding);
        g_byte_array_remove_range(received, 0, sizeof header + size);
        if (reader->decoding.length > DECODE_AHEAD)
            visit_oldest(reader);
    }
    return !reader->stopped;
}

void window_reader_finish(WindowReader *reader)
{
    while (reader->decoding.length)
        visit_oldest(reader);
}
