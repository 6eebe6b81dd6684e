/* What a service tells systemd, by the protocol of sd_notify(3). Without systemd, nothing. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Sends lines such as "READY=1". Any thread may call it. */
G_GNUC_PRINTF(1, 2) void service_notify(const char *format, ...);

/* How long systemd waits for "WATCHDOG=1", or 0 if it expects none of this process. */
int64_t service_watchdog_us(void);
