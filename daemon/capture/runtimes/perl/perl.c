/* Perl, a chain runtime. bpf/runtimes/perl.h reads its frames. */
#include "capture/runtimes/chain_names.h"
#include "symbolizer/runtimes/perl/layout.h"

/* Code outside of any sub has its file's name. That of a string is "(eval 12)", with a new number
 * each time. */
static char *compose(const char *sub, const char *package, const char *file, uint32_t first_line)
{
    file = g_str_has_prefix(file, "(eval ") ? "(eval)" : basename(file);
    if (!*sub)
        return g_strdup(file);
    g_autofree char *place = g_strdup_printf("[%s:%u]", file, first_line);
    bool needs_place = first_line && g_str_equal(sub, "__ANON__");
    return g_strconcat(package, *package ? "::" : "", sub, needs_place ? place : "", NULL);
}

static void name(void *codes, const uint64_t *frames, size_t count, FrameSink *sink)
{
    chain_names_add(&(ChainLanguage){"[perl]", FRAME_PERL, compose}, codes, frames, count, sink);
}

static const char *explain_refusal(uint32_t refusal)
{
    return refusal == PERL_OTHER_BUILD
               ? "is a build of Perl with long numbers, or with multiplicity but no threads"
               : "is a Perl other than the releases 5.32 to 5.44";
}

static bool is_likely_in(const char *path)
{
    return strstr(basename(path), "perl");
}

const Runtime PERL_RUNTIME = {
    .title = "Perl",
    .is_chain = true,
    .habits = CHAIN_LINKS_EARLY | CHAIN_LOOP_RESTARTS,
    .code_table = "perl_code",
    .code_memory_path = "capture;Perl code",
    .group_mask = FRAME_CODE_MASK,
    .name = name,
    .explain_refusal = explain_refusal,
    .is_likely_in = is_likely_in,
};
