/* Reads lines of "MINOR FIRST_LINE INSTRUCTIONS TABLE_IN_BASE64", and prints for each the source
 * line of every instruction. */
#include "capture/runtimes/python/lines.h"

#include <glib.h>
#include <stdio.h>

int main(void)
{
    g_autofree char *input = NULL;
    for (size_t size = 0; getline(&input, &size, stdin) > 0;) {
        char *rest = input;
        unsigned minor = strtol(rest, &rest, 10);
        int32_t first_line = strtol(rest, &rest, 10);
        uint32_t instructions = strtol(rest, &rest, 10);
        Bytes table = {0};
        g_autofree uint8_t *decoded = g_base64_decode(rest, &table.left);
        table.at = decoded;
        for (uint32_t i = 0; i < instructions; i++)
            printf("%u ", python_line(minor, table, first_line, i));
        putchar('\n');
    }
    return 0;
}
