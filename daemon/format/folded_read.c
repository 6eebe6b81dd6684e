#include "format/folded.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "format/input_limits.h"
#include "format/quantity.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_NUMBER_BYTES 60

typedef struct {
    const char *start, *end;
} Text;

static Text trimmed(Text text)
{
    while (text.start < text.end && g_ascii_isspace(*text.start))
        text.start++;
    while (text.start < text.end && g_ascii_isspace(text.end[-1]))
        text.end--;
    return text;
}

/* Takes what comes before the separator, or all, off the front of `text`. */
static Text take_until(Text *text, char separator)
{
    const char *found = memchr(text->start, separator, text->end - text->start);
    Text front = {text->start, found ? found : text->end};
    text->start = found ? found + 1 : text->end;
    return front;
}

/* A number too large is left for the check of the total to refuse. */
static bool parse_number(const char *number, int64_t *whole, int64_t *millionths)
{
    if (!*number || number[strspn(number, "0123456789.eE+-")])
        return false;
    char *end;
    *whole = g_ascii_strtoll(number, &end, 10);
    *millionths = 0;
    if (!*end)
        return true;

    double value = g_ascii_strtod(number, &end), integer;
    double fraction = modf(CLAMP(value, -1.5 * MAX_INPUT_TOTAL, 1.5 * MAX_INPUT_TOTAL), &integer);
    *whole = (int64_t)integer;
    *millionths = llround(fraction * MILLION);
    return !*end;
}

static bool read_line(BareProfile *bare, Text line, GError **error)
{
    /* Files that were joined have a mark at each joint. */
    size_t mark = strlen(BYTE_ORDER_MARK);
    if ((size_t)(line.end - line.start) >= mark && memcmp(line.start, BYTE_ORDER_MARK, mark) == 0)
        line.start += mark;
    Text content = trimmed(line);
    if (content.start == content.end || *content.start == '#')
        return true;

    const char *value = content.end;
    while (value > line.start && !g_ascii_isspace(value[-1]))
        value--;
    char number[MAX_NUMBER_BYTES + 1] = {0};
    memcpy(number, value, MIN(content.end - value, MAX_NUMBER_BYTES));
    int64_t whole, millionths;
    if (value == line.start || content.end - value > MAX_NUMBER_BYTES ||
        !parse_number(number, &whole, &millionths))
        return fail(error,
                    "expected a stack, a space and a number, like \"main;work 12\" or "
                    "\"main;work 1.5\", but the line ends in \"%s\"",
                    number);

    size_t depth = 0;
    for (Text stack = {content.start, value - 1}; stack.start < stack.end;) {
        Text name = trimmed(take_until(&stack, ';'));
        if (!bare_profile_set_frame(bare, depth++, name.start, name.end - name.start, error))
            return false;
    }
    return bare_profile_add(bare, depth, whole, millionths, error);
}

bool folded_read(BareProfile *bare, const char *data, size_t size, size_t *line, GError **error)
{
    Text rest = {data, data + size};
    char line_end = memchr(data, '\n', size) ? '\n' : '\r';
    for (*line = 1; rest.start < rest.end; ++*line)
        if (!read_line(bare, take_until(&rest, line_end), error))
            return false;
    return true;
}
