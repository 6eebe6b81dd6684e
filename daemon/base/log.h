/* Sends g_info, g_message and g_warning to standard error, one printable line each, with a
 * priority when the journal is listening. SMOLDER_DEBUG=1 adds g_debug and g_info. */
#pragma once

void log_init(void);
