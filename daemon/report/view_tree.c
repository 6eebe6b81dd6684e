/* Writes a View in the formats that are a call tree. */
#include "report/view_private.h"

#include "format/folded.h"
#include "format/pyroscope_tree.h"
#include "report/page/html.h"
#include "report/svg.h"
#include "report/tables.h"

#define DEFAULT_TREE_NODES 400
#define DEFAULT_SVG_NODES 20000

static size_t tree_limit(const View *view)
{
    /* The page takes its figures from the whole tree, and limits what it draws by itself. */
    if (view->format == FORMAT_HTML)
        return 0;
    if (view->format == FORMAT_SVG)
        return view_limit(view, DEFAULT_SVG_NODES);
    return view_limit(view, view->format == FORMAT_TREE ? DEFAULT_TREE_NODES : 0);
}

void view_write_tree(const View *view, const Profile *profile, CallTreeOptions options,
                     Report *report, FILE *out)
{
    options.max_nodes = tree_limit(view);
    g_autoptr(CallTree) tree = call_tree_build(profile, &options);
    if (tree->pruned)
        report_add(report->notes,
                   "The smallest nodes are merged into \"other\". --max-nodes sets how many stay.");
    if (view->format == FORMAT_HTML && view->max_nodes && tree->count - 1 > view->max_nodes)
        report_add(report->notes, "Only the %zu widest boxes are drawn. Zoom in for the others.",
                   view->max_nodes);

    if (view->format == FORMAT_HTML) {
        html_write(tree, report, view->max_nodes, out);
    } else if (view->format == FORMAT_SVG) {
        svg_write(tree, report, out);
    } else if (view->format == FORMAT_FOLDED) {
        folded_write(tree, report->unit, out);
    } else if (view->format == FORMAT_PYROSCOPE_TREE) {
        pyroscope_tree_write(tree, report->unit, out);
    } else {
        report_write_text(report, out);
        tree_table_write(tree, report->unit, out);
    }
}
