/* Ruby, a chain runtime. bpf/runtimes/ruby.h reads its frames. */
#include "capture/runtimes/chain_names.h"
#include "symbolizer/runtimes/ruby/layout.h"

/* As in the backtraces of 3.4: "block in Shop::Cart#total". A label such as "<main>" is no
 * method's, and the name of a class without one is its address. */
static char *compose(const char *label, const char *class, const char *file G_GNUC_UNUSED,
                     uint32_t is_of_class)
{
    const char *in = g_strrstr(label, " in "), *method = in ? in + strlen(" in ") : label;
    if (!*class || *class == '#' || !*method || (*method == '<' && g_ascii_isalpha(method[1])))
        return g_strdup(label);
    return g_strdup_printf("%.*s%s%c%s", (int)(method - label), label, class,
                           is_of_class ? '.' : '#', method);
}

static void name(void *codes, const uint64_t *frames, size_t count, FrameSink *sink)
{
    chain_names_add(&(ChainLanguage){"[ruby]", FRAME_RUBY, compose}, codes, frames, count, sink);
}

static const char *explain_refusal(uint32_t refusal)
{
    return refusal == RUBY_UNKNOWN_LOOP ? "is a build of Ruby whose loop smolder cannot find"
                                        : "is a Ruby other than 3.1 to 4.0";
}

static bool is_likely_in(const char *path)
{
    return strstr(basename(path), "ruby");
}

const Runtime RUBY_RUNTIME = {
    .title = "Ruby",
    .is_chain = true,
    .habits = CHAIN_LINKS_EARLY,
    .code_table = "ruby_code",
    .code_memory_path = "capture;Ruby code",
    .group_mask = FRAME_CODE_MASK,
    .name = name,
    .explain_refusal = explain_refusal,
    .is_likely_in = is_likely_in,
};
