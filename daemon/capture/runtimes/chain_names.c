#include "capture/runtimes/chain_names.h"

#include "bpf/runtimes/chain_shared.h"

void chain_names_add(const ChainLanguage *language, Dictionary *codes, const uint64_t *frames,
                     size_t count, FrameSink *sink)
{
    uint64_t id = FRAME_CODE(*frames);
    if (id == CHAIN_NAMELESS(FRAME_TAG(id)))
        return;
    g_autoptr(GBytes) sent = dictionary_get_bytes(codes, id);
    g_autoptr(CodeText) code = code_text_new(sent);
    g_autofree char *function =
        code ? language->compose(code->texts[TEXT_FUNCTION], code->texts[TEXT_CLASS],
                                 code->texts[TEXT_FILE], CHAIN_DETAIL(code->number))
             : NULL;
    bool is_named = function && *function;
    if (!is_named)
        sink->blame(sink, language->module,
                    code || id == CHAIN_UNREADABLE(FRAME_TAG(id))
                        ? "some frames could not be read from the interpreter's memory"
                        : "too much interpreted code at once: raise memory in [limits]",
                    NULL);
    for (size_t i = 0; i < count; i++) {
        Frame frame = {language->module, .module = language->module, .kind = language->kind,
                       .unnamed = !is_named};
        if (is_named) {
            frame.function = function;
            frame.file = code->texts[TEXT_FILE];
            /* Ruby lets a template begin before its first line. */
            frame.line = MAX((int32_t)CHAIN_LINE(code->number, frames[i]), 0);
        }
        sink->add(sink, i, frame);
    }
}
