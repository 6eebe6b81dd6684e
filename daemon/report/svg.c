/* Laid out and coloured as the page is in its light theme: see page/graph.js and page/palette.js.
 */
#include "report/svg.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "format/quantity.h"

/* In pixels. */
#define WIDTH 1200
#define MARGIN 12
#define ROW 18
#define TITLE_HEIGHT 32
#define LABEL_PADDING 3
#define MIN_BOX 0.25
#define CHARACTER_WIDTH 6.7 /* of a monospace font of 11 pixels, at the widest */

#define LINE_COLUMNS ((int)((WIDTH - 2 * MARGIN) / CHARACTER_WIDTH))
#define GREW_HUE 8
#define SHRANK_HUE 208

typedef struct {
    const char *label;
    double hue, spread, chroma;
} Tint;

static const Tint UNNAMED = {"No symbol", 24, 14, 0.36}, INLINED = {"Inlined", 49, 6, 0.9};
static const Tint TINTS[] = {
    [FRAME_NATIVE] = {"Native", 25, 22, 1},
    [FRAME_KERNEL] = {"Kernel", 205, 16, 0.75},
    [FRAME_PYTHON] = {"Python", 135, 36, 0.52},
    [FRAME_JAVA] = {"Java", 92, 24, 0.56},
    [FRAME_JAVASCRIPT] = {"JavaScript", 170, 20, 0.5},
    [FRAME_PHP] = {"PHP", 232, 14, 0.5},
    [FRAME_RUBY] = {"Ruby", 300, 18, 0.46},
    [FRAME_PERL] = {"Perl", 68, 12, 0.5},
    [FRAME_JIT] = {"JIT", 262, 20, 0.66},
    [FRAME_MARKER] = {"Marker", 340, 0, 0.55},
    [FRAME_SCOPE] = {"Scope", 30, 0, 0.1},
};

typedef struct {
    const CallTree *tree;
    const Report *report;
    double *widths; /* by node, in pixels */
    FILE *out;
} Picture;

/* As 0xRRGGBB: not every program that shows SVG knows hsl(). */
static unsigned colour_of(double hue, double saturation, double lightness)
{
    unsigned colour = 0;
    for (int offset = 12; offset > 0; offset -= 4) {
        double sector = fmod(offset + hue / 30, 12);
        double level = CLAMP(MIN(sector - 3, 9 - sector), -1, 1);
        double part = lightness - saturation * MIN(lightness, 1 - lightness) * level;
        colour = colour << CHAR_BIT | (unsigned)lround(UINT8_MAX * part);
    }
    return colour;
}

/* `shade` is from -0.5 to 0.5. */
static unsigned colour_of_tint(const Tint *tint, double shade)
{
    return colour_of(tint->hue + tint->spread * shade, 0.98 * tint->chroma, 0.75 + 0.04 * shade);
}

/* `change` is from -1, gone, to 1, new. */
static unsigned colour_of_change(double change)
{
    double strength = sqrt(fabs(change));
    return colour_of(change > 0 ? GREW_HUE : SHRANK_HUE, change != 0 ? 0.4 + 0.5 * strength : 0,
                     0.88 - 0.2 * strength);
}

static const Tint *tint_of(const CallNode *node)
{
    if (node->kind == FRAME_NATIVE && (node->unnamed || node->inlined))
        return node->unnamed ? &UNNAMED : &INLINED;
    return &TINTS[node->kind];
}

/* The test of comparison_is_noise(), so that the picture and the text report agree. */
static bool is_noise(const Report *report, const CallNode *node, const char *service)
{
    Noise noise = report->noise;
    bool is_scope = node->kind == FRAME_SCOPE;
    bool holds_pruned = is_scope ? g_str_has_prefix(node->name, MISSING_SCOPE_PREFIX)
                                 : g_str_equal(node->name, MARKER_OTHER);
    if (holds_pruned && (noise.hidden || noise.baseline_hidden))
        return true;
    for (size_t i = 0; service && i < report->hidden->len; i++) {
        const Hidden *hidden = &g_array_index(report->hidden, Hidden, i);
        if (g_str_equal(hidden->service, service)) {
            noise.hidden = hidden->after;
            noise.baseline_hidden = hidden->before;
        }
    }
    if (is_scope && report->scopes_are_exact)
        noise.hidden = noise.baseline_hidden = 0;

    int64_t values[DIFFERENCE_COLUMN_COUNT] = {
        [DIFFERENCE_AFTER] = node->total,
        [DIFFERENCE_BEFORE] = node->baseline_total,
        [DIFFERENCE_DOUBT] = (int64_t)MIN(node->total_doubt, 0x1p62),
    };
    if (noise.sample_value)
        values[DIFFERENCE_SAMPLES] =
            llround((double)node->total / noise.sample_value +
                    (double)node->baseline_total / noise.baseline_sample_value);
    return difference_is_noise(values, &noise);
}

/* Cut to that many columns, with an ellipsis. */
static void write_text(const char *text, int columns, FILE *out)
{
    g_autofree char *printable = text_printable(text);
    bool is_cut = text_columns(printable) > columns;
    for (const char *at = printable; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        columns -= g_unichar_iswide(character) ? 2 : 1;
        if (is_cut && columns < 1)
            break;
        if (character == '<' || character == '>' || character == '&')
            fprintf(out, "&#%u;", character);
        else if (character == 0xfffe || character == 0xffff) /* which XML cannot hold */
            fputc('?', out);
        else
            fwrite(at, 1, g_utf8_next_char(at) - at, out);
    }
    fputs(is_cut ? "…" : "", out);
}

static void write_value(const Picture *picture, const char *label, int64_t value, int64_t whole)
{
    const Report *report = picture->report;
    fprintf(picture->out, "\n%s %.2f%%, ", label, percent((double)value, (double)whole));
    write_text(quantity_rounded((double)value, report->unit).text, INT_MAX, picture->out);
    if (report->duration_ns)
        fprintf(picture->out, ", %.3f cores", (double)value / (double)report->duration_ns);
}

/* Returns the box's colour. */
static unsigned write_change(const Picture *picture, const CallNode *node, const char *service)
{
    const Report *report = picture->report;
    const CallNode *root = picture->tree->nodes;
    write_value(picture, "Before", node->baseline_total, root->baseline_total);
    write_value(picture, "After", node->total, root->total);

    double after = (double)node->total, before = (double)node->baseline_total;
    fprintf(picture->out, "\nChange %s", after > before ? "+" : "");
    if (report->duration_ns)
        fprintf(picture->out, "%.3f cores", (after - before) / (double)report->duration_ns);
    else
        write_text(quantity_rounded(after - before, report->unit).text, INT_MAX, picture->out);
    if (after == before)
        return colour_of_change(0);
    if (is_noise(report, node, service)) {
        fputs(", within sampling noise", picture->out);
        return colour_of_change(0);
    }
    return colour_of_change(CLAMP((after - before) / MAX(fabs(after), fabs(before)), -1, 1));
}

/* Returns the box's colour. */
static unsigned write_share(const Picture *picture, const CallNode *node)
{
    write_value(picture, "Total", node->total, picture->tree->nodes->total);
    if (!picture->report->reversed)
        write_value(picture, "Self", node->self, picture->tree->nodes->total);
    double shade = (double)((g_str_hash(node->name) * 0x9e3779b1U) >> 24) / UINT8_MAX - 0.5;
    return colour_of_tint(tint_of(node), shade);
}

static void write_box(const Picture *picture, uint32_t index, double x, int y, const char *service)
{
    const CallNode *node = &picture->tree->nodes[index];
    double width = picture->widths[index];
    FILE *out = picture->out;
    fputs("<g><title>", out);
    write_text(node->name, INT_MAX, out);
    fputs(node->kind == FRAME_KERNEL ? KERNEL_SUFFIX : "", out);
    unsigned colour = picture->tree->has_baseline ? write_change(picture, node, service)
                                                  : write_share(picture, node);
    fprintf(out, "</title><rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>",
            x, y, width > 2 ? width - 1 : width, ROW - 1, colour);

    int columns = (int)((width - 2 * LABEL_PADDING) / CHARACTER_WIDTH);
    if (columns >= 3) {
        fprintf(out, "<text x=\"%.2f\" y=\"%d\">", x + LABEL_PADDING, y + ROW - 5);
        write_text(node->name, columns, out);
        fputs("</text>", out);
    }
    fputs("</g>\n", out);
}

static void write_boxes(const Picture *picture, int top, uint32_t rows)
{
    const CallTree *tree = picture->tree;
    /* For each row, where its next box starts. */
    g_autofree double *lefts = g_new0(double, rows + 1);
    const char *service = NULL;
    for (uint32_t i = 0; i < tree->count;) {
        const CallNode *node = &tree->nodes[i];
        double left = lefts[node->depth];
        lefts[node->depth] += picture->widths[i];
        if (picture->widths[i] < MIN_BOX) {
            i = node->end;
            continue;
        }
        if (node->depth == 1)
            service = node->kind == FRAME_SCOPE ? node->name : NULL;
        lefts[node->depth + 1] = left;
        write_box(picture, i++, MARGIN + left, top + (int)node->depth * ROW, service);
    }
}

/* In a diff both sides count, so that what went shows. */
static double *measure(const CallTree *tree)
{
    double *widths = g_new0(double, tree->count);
    for (size_t i = tree->count; i-- > 0;) {
        const CallNode *node = &tree->nodes[i];
        widths[i] += fabs((double)node->self) + fabs((double)node->baseline_self);
        if (i)
            widths[node->parent] += widths[i];
    }
    double scale = widths[0] > 0 ? (WIDTH - 2 * MARGIN) / widths[0] : 0;
    for (size_t i = 0; i < tree->count; i++)
        widths[i] *= scale;
    return widths;
}

static uint32_t count_rows(const Picture *picture)
{
    uint32_t rows = 0;
    for (size_t i = 0; i < picture->tree->count; i++)
        if (picture->widths[i] >= MIN_BOX)
            rows = MAX(rows, picture->tree->nodes[i].depth + 1);
    return rows;
}

/* SVG does not wrap text. */
static void add_wrapped(GPtrArray *lines, const char *text)
{
    while (g_utf8_strlen(text, -1) > LINE_COLUMNS) {
        const char *end = g_utf8_offset_to_pointer(text, LINE_COLUMNS);
        const char *space = g_strrstr_len(text, end - text, " ");
        end = space ? space + 1 : end;
        g_ptr_array_add(lines, g_strndup(text, end - text));
        text = end;
    }
    g_ptr_array_add(lines, g_strdup(text));
}

static GPtrArray *heading_lines(const Report *report)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *facts = g_strjoinv(", ", (char **)report->facts->pdata);
    if (!report->is_difference)
        add_wrapped(lines, facts);
    for (size_t i = 0; report->is_difference && i < report->facts->len; i++)
        add_wrapped(lines, report->facts->pdata[i]);
    for (size_t i = 0; i < report->notes->len; i++)
        add_wrapped(lines, report->notes->pdata[i]);
    return lines;
}

static void write_heading(const Report *report, const GPtrArray *lines, FILE *out)
{
    fprintf(out, "<text x=\"%d\" y=\"%d\" font-size=\"16\" font-weight=\"bold\">", MARGIN,
            TITLE_HEIGHT - 8);
    write_text(report->title, LINE_COLUMNS / 2, out);
    fprintf(out, "%s</text>\n", report->is_difference ? ", what changed" : "");
    for (size_t i = 0; i < lines->len; i++) {
        fprintf(out, "<text x=\"%d\" y=\"%zu\" fill=\"#6d655e\">", MARGIN,
                TITLE_HEIGHT + i * ROW + 12);
        write_text(lines->pdata[i], INT_MAX, out);
        fputs("</text>\n", out);
    }
}

/* Returns where the next one starts. */
static int write_key(const char *label, unsigned colour, int x, int y, FILE *out)
{
    fprintf(out, "<rect x=\"%d\" y=\"%d\" width=\"10\" height=\"10\" fill=\"#%06x\"/>", x, y,
            colour);
    fprintf(out, "<text x=\"%d\" y=\"%d\">%s</text>\n", x + 14, y + 9, label);
    return x + 28 + (int)((double)strlen(label) * CHARACTER_WIDTH);
}

static void write_legend(const Picture *picture, int y)
{
    int x = MARGIN;
    if (picture->tree->has_baseline) {
        x = write_key("Grew", colour_of_change(0.8), x, y, picture->out);
        x = write_key("Shrank", colour_of_change(-0.8), x, y, picture->out);
        write_key(picture->report->noise.sample_value ? "Within sampling noise" : "Same",
                  colour_of_change(0), x, y, picture->out);
        return;
    }
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    for (size_t i = 1; i < picture->tree->count; i++) {
        const Tint *tint = tint_of(&picture->tree->nodes[i]);
        if (picture->widths[i] >= MIN_BOX && g_hash_table_add(listed, (Tint *)tint))
            x = write_key(tint->label, colour_of_tint(tint, 0), x, y, picture->out);
    }
}

void svg_write(const CallTree *tree, const Report *report, FILE *out)
{
    g_autofree double *widths = measure(tree);
    Picture picture = {tree, report, widths, out};
    g_autoptr(GPtrArray) lines = heading_lines(report);
    uint32_t rows = count_rows(&picture);
    int top = TITLE_HEIGHT + (int)lines->len * ROW + MARGIN / 2;
    int foot = top + (int)rows * ROW + MARGIN, height = foot + 2 * MARGIN;

    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" font-family=\"DejaVu Sans Mono, Menlo, monospace\" "
            "font-size=\"11\" fill=\"#211d1a\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fbfaf8\"/>\n",
            WIDTH, height, WIDTH, height);
    write_heading(report, lines, out);
    write_boxes(&picture, top, rows);
    write_legend(&picture, foot);
    fputs("</svg>\n", out);
}
