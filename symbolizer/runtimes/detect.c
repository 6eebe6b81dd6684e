#include "symbolizer/runtimes/detect.h"

#include "symbolizer/runtimes/hotspot/detect.h"
#include "symbolizer/runtimes/perl/detect.h"
#include "symbolizer/runtimes/php/detect.h"
#include "symbolizer/runtimes/python/detect.h"
#include "symbolizer/runtimes/ruby/detect.h"
#include "symbolizer/runtimes/v8/detect.h"

/* Each returns whether the file is its runtime's, and only then fills in the facts. */
static bool (*const DETECTORS[RUNTIME_COUNT])(const Image *image, struct runtime_facts *facts) = {
    [RUNTIME_PYTHON] = python_detect, [RUNTIME_HOTSPOT] = hotspot_detect,
    [RUNTIME_V8] = v8_detect,         [RUNTIME_PHP] = php_detect,
    [RUNTIME_RUBY] = ruby_detect,     [RUNTIME_PERL] = perl_detect,
};

struct runtime_facts runtime_detect(Elf *elf)
{
    struct runtime_facts facts = {0};
    Image image;
    if (image_init(&image, elf) && image.address_size == 8)
        for (enum runtime each = 0; each < RUNTIME_COUNT && !facts.runtime; each++)
            if (DETECTORS[each] && DETECTORS[each](&image, &facts))
                facts.runtime = each;
    return facts;
}
