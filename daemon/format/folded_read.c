#include "format/folded.h"

#include <math.h>

#include "base/error.h"
#include "format/input_limits.h"
#include "format/quantity.h"

#define MAX_NUMBER_BYTES 60

typedef struct {
    char text[MAX_NUMBER_BYTES + 1];
    int64_t whole, millionths;
} Value;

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

/* Takes the last word, and the space before it, off the line. */
static bool take_value(Slice *line, Value *value)
{
    Slice word = {slice_trimmed(*line).end, slice_trimmed(*line).end};
    while (word.start > line->start && !g_ascii_isspace(word.start[-1]))
        word.start--;
    *value = (Value){0};
    memcpy(value->text, word.start, MIN(slice_length(word), MAX_NUMBER_BYTES));
    if (word.start == line->start || slice_length(word) > MAX_NUMBER_BYTES)
        return false;
    line->end = word.start - 1;
    return parse_number(value->text, &value->whole, &value->millionths);
}

/* A line that ends in two numbers, without the last. */
typedef struct {
    Slice text;
    size_t stack_bytes; /* without the other too */
} NumberedLine;

static int compare_lines(const void *a, const void *b)
{
    Slice left = ((const NumberedLine *)a)->text, right = ((const NumberedLine *)b)->text;
    int order = memcmp(left.start, right.start, MIN(slice_length(left), slice_length(right)));
    return order
               ?: (slice_length(left) > slice_length(right)) -
                      (slice_length(left) < slice_length(right));
}

/* A difference has each stack once, unlike "worker 1 30" and "worker 2 40"; and none that goes on
 * after a value, as "phase 1;step 2 40" does after "phase 1 30". Such lines sort side by side. */
static bool shows_numbered_name(const NumberedLine *line, const NumberedLine *next)
{
    size_t length = slice_length(line->text);
    if (line->stack_bytes == next->stack_bytes)
        return memcmp(line->text.start, next->text.start, line->stack_bytes) == 0;
    return length < next->stack_bytes && next->text.start[length] == ';' &&
           memcmp(line->text.start, next->text.start, length) == 0;
}

FoldedShape folded_shape(Slice text)
{
    g_autoptr(GArray) numbered = g_array_new(false, false, sizeof(NumberedLine));
    Lines lines = lines_of(text);
    for (Slice line; lines_next_content(&lines, &line);) {
        Value value;
        bool may_be_cut = line.end == text.end && numbered->len;
        line = slice_trimmed(line);
        if (!take_value(&line, &value))
            return FOLDED_ONE_VALUE;
        Slice stack = line;
        /* In "main; 2 30" the number is all of a name. */
        if (!take_value(&stack, &value) || slice_trimmed(stack).end[-1] == ';')
            return may_be_cut ? FOLDED_NUMBERED_NAMES : FOLDED_ONE_VALUE;
        g_array_append_vals(numbered, &(NumberedLine){line, slice_length(stack)}, 1);
    }
    g_array_sort(numbered, compare_lines);
    const NumberedLine *sorted = (const NumberedLine *)numbered->data;
    for (guint i = 1; i < numbered->len; i++)
        if (shows_numbered_name(&sorted[i - 1], &sorted[i]))
            return FOLDED_NUMBERED_NAMES;
    return numbered->len ? FOLDED_TWO_VALUES : FOLDED_ONE_VALUE;
}

static bool add_stack(BareProfile *bare, Slice stack, const Value *value, GError **error)
{
    while (slice_length(stack) && g_ascii_isspace(*stack.start))
        stack.start++;
    size_t depth = 0;
    while (slice_length(stack)) {
        Slice name = slice_trimmed(slice_take_until(&stack, ';'));
        if (!bare_profile_set_frame(bare, depth++, name.start, slice_length(name), error))
            return false;
    }
    return bare_profile_add(bare, depth, value->whole, value->millionths, error);
}

static bool read_line(BareProfile *bare, BareProfile *before, Slice line, GError **error)
{
    Value value, earlier;
    if (!take_value(&line, &value))
        return fail(error,
                    "expected a stack, a space and a number, like \"main;work 12\" or "
                    "\"main;work 1.5\", but the line ends in \"%s\"",
                    value.text);
    if (before && !take_value(&line, &earlier))
        return fail(error, "expected a stack and two numbers, like \"main;work 12 30\", but the "
                           "line has one");
    return add_stack(bare, line, &value, error) &&
           (!before || add_stack(before, line, &earlier, error));
}

bool folded_read(BareProfile *bare, BareProfile *before, Slice text, size_t *line, GError **error)
{
    Lines lines = lines_of(text);
    for (Slice content; lines_next_content(&lines, &content);) {
        *line = lines.number;
        if (!read_line(bare, before, content, error))
            return false;
    }
    return true;
}
