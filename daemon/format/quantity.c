#include "format/quantity.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"

typedef struct {
    const char *name;
    double size;
} Step;

static const Step TIME_STEPS[] = {{"ns", 1},  {"us", 1e3},   {"ms", 1e6},
                                  {"s", 1e9}, {"h", 3600e9}, {NULL, 0}};
static const Step BYTE_STEPS[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                  {"GiB", 0x1p30}, {"TiB", 0x1p40}, {NULL, 0}};

int64_t unit_nanoseconds(const char *unit)
{
    if (g_str_equal(unit, "nanoseconds"))
        return 1;
    if (g_str_equal(unit, "microseconds"))
        return NS_PER_US;
    if (g_str_equal(unit, "milliseconds"))
        return NS_PER_MS;
    return g_str_equal(unit, "seconds") ? NS_PER_S : 0;
}

double rate_nanoseconds(const char *unit)
{
    return g_str_equal(unit, "bytes") ? (double)NS_PER_S / MIB : (double)unit_nanoseconds(unit);
}

static Quantity in_steps(double value, const Step *steps)
{
    const Step *step = steps;
    while (step[1].name && fabs(value) >= step[1].size)
        step++;
    value /= step->size;
    int decimals = step == steps || fabs(value) >= 1000 ? 0 : fabs(value) >= 100 ? 1 : 2;
    Quantity quantity;
    snprintf(quantity.text, sizeof(quantity.text), "%.*f %s", decimals, value, step->name);
    return quantity;
}

Quantity quantity_rounded(double value, const char *unit)
{
    if (value == 0)
        return (Quantity){"0"};
    if (unit_nanoseconds(unit))
        return in_steps(value * (double)unit_nanoseconds(unit), TIME_STEPS);
    if (g_str_equal(unit, "bytes"))
        return in_steps(value, BYTE_STEPS);

    Quantity quantity;
    if (g_str_equal(unit, UNIT_MILLIONTHS))
        snprintf(quantity.text, sizeof(quantity.text), "%.13g", round(value) / MILLION);
    else
        snprintf(quantity.text, sizeof(quantity.text), "%.0f", value);
    return quantity;
}

Quantity quantity_exact(int64_t value, const char *unit)
{
    Quantity quantity;
    if (!g_str_equal(unit, UNIT_MILLIONTHS)) {
        snprintf(quantity.text, sizeof(quantity.text), "%" PRId64, value);
        return quantity;
    }
    int end = snprintf(quantity.text, sizeof(quantity.text), "%s%jd.%06jd", value < 0 ? "-" : "",
                       imaxabs(value / MILLION), imaxabs(value % MILLION));
    while (quantity.text[end - 1] == '0')
        end--;
    quantity.text[end - (quantity.text[end - 1] == '.')] = '\0';
    return quantity;
}
