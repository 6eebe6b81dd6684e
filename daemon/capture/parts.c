#include "capture/parts.h"

SymbolizerOptions parts_symbolizer_options(const Budget *budget, const CaptureOptions *options)
{
    SymbolizerOptions symbolizer = options->symbolizer;
    symbolizer.memory_bytes = budget->symbolizer;
    symbolizer.timeout_ns = symbolizer.timeout_ns ?: CAPTURE_DEFAULT_SYMBOL_TIMEOUT_NS;
    return symbolizer;
}

void parts_make(Tables *tables, NameSources *sources, const CaptureOptions *options)
{
    const Budget *budget = &tables->budget;
    SymbolizerOptions symbolizer = parts_symbolizer_options(budget, options);
    tables->files = files_new(tables->sampler, budget);
    tables->rows = row_pool_new(sampler_row_pool(tables->sampler), budget->row_pool);
    tables->dictionary = dictionary_new(budget->dictionary);
    tables->python_code = dictionary_new(budget->dictionary);
    tables->services = services_new(tables->sampler, tables->dictionary);
    tables->jit = jit_new(budget, options->jvm_attach, symbolizer.timeout_ns);
    *sources = (NameSources){tables, symbolizer_new(&symbolizer), kernel_names_new(tables->sampler),
                             troubles_new()};
}

void parts_clear(Tables *tables, NameSources *sources)
{
    symbolizer_free(sources->symbolizer);
    kernel_names_free(sources->kernel);
    troubles_free(sources->troubles);
    jit_free(tables->jit);
    services_free(tables->services);
    dictionary_free(tables->dictionary);
    dictionary_free(tables->python_code);
    row_pool_free(tables->rows);
    files_free(tables->files);
    sampler_free(tables->sampler);
}
