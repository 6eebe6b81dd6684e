/* A stretch of a file's text, which the readers take apart without copying it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    const char *start, *end;
} Slice;

static inline size_t slice_length(Slice text)
{
    return text.end - text.start;
}

static inline bool slice_starts_with(Slice text, const char *prefix)
{
    return slice_length(text) >= strlen(prefix) && memcmp(text.start, prefix, strlen(prefix)) == 0;
}

static inline bool slice_is(Slice text, const char *other)
{
    return slice_length(text) == strlen(other) && slice_starts_with(text, other);
}

static inline bool slice_contains(Slice text, const char *part)
{
    return memmem(text.start, slice_length(text), part, strlen(part));
}

static inline Slice slice_trimmed(Slice text)
{
    while (text.start < text.end && g_ascii_isspace(*text.start))
        text.start++;
    while (text.start < text.end && g_ascii_isspace(text.end[-1]))
        text.end--;
    return text;
}

/* Takes what comes before the separator, or all, off the front of `text`. */
static inline Slice slice_take_until(Slice *text, char separator)
{
    const char *found = memchr(text->start, separator, slice_length(*text));
    Slice front = {text->start, found ? found : text->end};
    text->start = found ? found + 1 : text->end;
    return front;
}

typedef struct {
    Slice rest;
    char line_end;
    size_t number; /* of the line that was taken last */
} Lines;

static inline Lines lines_of(Slice text)
{
    return (Lines){text, memchr(text.start, '\n', slice_length(text)) ? '\n' : '\r', 0};
}

/* Files that were joined have a byte order mark at each joint, so every line loses one. */
static inline bool lines_next(Lines *lines, Slice *line)
{
    static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
    if (!slice_length(lines->rest))
        return false;
    *line = slice_take_until(&lines->rest, lines->line_end);
    if (slice_starts_with(*line, BYTE_ORDER_MARK))
        line->start += strlen(BYTE_ORDER_MARK);
    lines->number++;
    return true;
}

/* Skips blank lines and "#" comments. */
static inline bool lines_next_content(Lines *lines, Slice *line)
{
    while (lines_next(lines, line)) {
        Slice content = slice_trimmed(*line);
        if (slice_length(content) && *content.start != '#')
            return true;
    }
    return false;
}
