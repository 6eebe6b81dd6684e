/* Values with their units, as people read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The unit of counts that came with fractions. */
#define UNIT_MILLIONTHS "millionths"
#define MILLION 1000000

/* Text that is returned by value, to be passed straight to printf. */
typedef struct {
    char text[48];
} Quantity;

/* "1.25 s", "3.1 MiB", "1200". */
Quantity quantity_rounded(double value, const char *unit);
/* The bare number with every digit, as folded text has it. */
Quantity quantity_exact(int64_t value, const char *unit);

/* Nanoseconds in one of the unit, or 0 if it is not a unit of time. */
int64_t unit_nanoseconds(const char *unit);

/* The time in which one of the unit makes a rate of 1: a core or a thread, or a MiB a second. */
double rate_nanoseconds(const char *unit);

static inline Quantity quantity_of_ns(int64_t ns)
{
    return quantity_rounded((double)ns, "nanoseconds");
}

static inline double percent(double part, double whole)
{
    return whole != 0 ? 100 * part / whole : 0;
}
