/* PHP, a chain runtime. bpf/runtimes/php.h reads its frames. */
#include "capture/runtimes/chain_names.h"
#include "symbolizer/runtimes/php/layout.h"

/* A closure is "{closure}" in its namespace, and from 8.4 has a long name that begins alike. Code
 * outside of any function has its file's, which for eval() is "FILE(LINE) : eval()'d code". */
static char *compose(const char *function, const char *class, const char *file, uint32_t first_line)
{
    if (strstr(function, "{closure"))
        return g_strdup_printf("{closure:%s:%u}", basename(file), first_line);
    if (!*function)
        return g_strdup(basename(file));
    return g_strconcat(class, *class ? "::" : "", function, NULL);
}

static void name(void *codes, const uint64_t *frames, size_t count, FrameSink *sink)
{
    chain_names_add(&(ChainLanguage){"[php]", FRAME_PHP, compose}, codes, frames, count, sink);
}

static const char *explain_refusal(uint32_t refusal)
{
    return refusal == PHP_OTHER_BUILD ? "is a thread-safe or a debug build of PHP"
                                      : "is a PHP other than 7.4 to 8.5";
}

static bool is_likely_in(const char *path)
{
    return strstr(basename(path), "php");
}

const Runtime PHP_RUNTIME = {
    .title = "PHP",
    .is_chain = true,
    .habits = CHAIN_LINKS_EARLY | CHAIN_LINKS_MANY,
    .code_table = "php_code",
    .code_memory_path = "capture;PHP code",
    .group_mask = FRAME_CODE_MASK,
    .name = name,
    .explain_refusal = explain_refusal,
    .is_likely_in = is_likely_in,
};
