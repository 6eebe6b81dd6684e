#include "control/window_stream.h"

#include <arpa/inet.h>
#include <string.h>

#include "history/stored.h"
#include "history/window_file.h"

typedef struct {
    uint32_t index, count, size;
} Header;

typedef struct {
    size_t index, count;
    GBytes *bytes;
} Received;

bool window_stream_write(FILE *out, StoredWindow *window, size_t index, size_t count)
{
    if (!stored_check(window))
        return true;
    Header header = {htonl(index), htonl(count), htonl(stored_size(window))};
    return fwrite(&header, sizeof header, 1, out) == 1 && stored_send(window, out);
}

static Profile *decode(void *source)
{
    const Received *received = source;
    g_autoptr(GError) error = NULL;
    Profile *window = window_decode(received->bytes, &error);
    if (!window)
        g_warning("window %zu of %zu is left out: %s", received->index + 1, received->count,
                  error->message);
    return window;
}

static void free_received(void *source)
{
    g_bytes_unref(((Received *)source)->bytes);
    g_free(source);
}

ReadAhead *window_reader_new(WindowVisitor visit, void *context)
{
    return read_ahead_new(decode, free_received, visit, context);
}

bool window_reader_feed(ReadAhead *reader, GByteArray *received)
{
    Header header;
    while (received->len >= sizeof header) {
        memcpy(&header, received->data, sizeof header);
        size_t size = ntohl(header.size);
        if (received->len - sizeof header < size)
            break;

        Received window = {ntohl(header.index), ntohl(header.count),
                           g_bytes_new(received->data + sizeof header, size)};
        g_byte_array_remove_range(received, 0, sizeof header + size);
        if (!read_ahead_add(reader, g_memdup2(&window, sizeof window), window.index, window.count))
            return false;
    }
    return true;
}
