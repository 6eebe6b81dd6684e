#include "capture/runtimes/python/lines.h"

#define INSTRUCTION_BYTES 2
#define NO_LINE 0

/* 3.9: pairs of steps, in bytes of code and in lines, to where the next line starts. */
static int64_t read_starts(Bytes table, int64_t line, uint64_t offset)
{
    for (uint64_t start = 0; table.left >= 2;) {
        start += bytes_u8(&table);
        if (start > offset)
            break;
        line += (int8_t)bytes_u8(&table);
    }
    return line;
}

/* 3.10: pairs of a run's length in bytes, and the step to its line. */
static int64_t read_runs(Bytes table, int64_t line, uint64_t offset)
{
    for (uint64_t end = 0; table.left >= 2;) {
        end += bytes_u8(&table);
        int8_t step = (int8_t)bytes_u8(&table);
        if (step != INT8_MIN)
            line += step;
        if (end > offset)
            return step == INT8_MIN ? NO_LINE : line;
    }
    return NO_LINE;
}

/* From 3.11 on, only an entry's first byte has its top bit set. Below it are the entry's form, and
 * the length of its run less one. */
#define ENTRY_START 0x80
enum {
    FORM_ONE_LINE = 10, /* this and the next two step by 0, 1 and 2 lines; those before, by none */
    FORM_NO_COLUMNS = 13,
    FORM_LONG,
    FORM_NO_LOCATION,
};

/* Six bits to a byte, the lowest first; then the lowest bit is the sign. */
static int64_t read_step(Bytes table)
{
    uint64_t value = 0;
    uint8_t byte = 0x40;
    for (unsigned shift = 0; byte & 0x40 && shift < 36; shift += 6) {
        byte = bytes_u8(&table);
        value |= (uint64_t)(byte & 0x3f) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

static int64_t read_locations(Bytes table, int64_t line, uint64_t instruction)
{
    for (uint64_t end = 0; table.left;) {
        uint8_t first = bytes_u8(&table);
        if (!(first & ENTRY_START))
            continue;

        unsigned form = first >> 3 & 15;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_step(table);
        else if (form > FORM_ONE_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_ONE_LINE;
        end += (first & 7) + 1;
        if (end > instruction)
            return form == FORM_NO_LOCATION ? NO_LINE : line;
    }
    return NO_LINE;
}

uint32_t python_line(unsigned minor, Bytes table, int32_t first_line, uint32_t instruction)
{
    uint64_t offset = (uint64_t)instruction * INSTRUCTION_BYTES;
    int64_t line = minor <= 9    ? read_starts(table, first_line, offset)
                   : minor == 10 ? read_runs(table, first_line, offset)
                                 : read_locations(table, first_line, instruction);
    return line > 0 && line <= INT32_MAX ? line : NO_LINE;
}
