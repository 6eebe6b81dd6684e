/* Whether this host lets the sampler run. Each error is one line with the cause and its remedy. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/utsname.h>

#include "capture/sampler/usercopy.h"

typedef struct {
    struct utsname kernel;
    bool has_btf;
    bool locked_down;        /* lockdown=confidentiality, which forbids reading kernel memory */
    bool own_user_namespace; /* capabilities held there count for nothing in BPF */
    uint64_t capabilities;   /* the effective set */
    int perf_event_paranoid;
    char version_signature[128]; /* Ubuntu's /proc/version_signature, or "" */
} Host;

Host host_inspect(void);

bool host_check_btf(const Host *host, GError **error);
bool host_check_lockdown(const Host *host, GError **error);
bool host_check_capabilities(const Host *host, GError **error);

/* All of the above for this host, up to the first failure. */
bool host_require(GError **error);
/* With what the sampler has found in the kernel. */
bool host_check_usercopy(const Host *host, UsercopyCode code, bool has_folios, GError **error);

uint64_t held_capabilities(void);
/* Whether perf_event_open asks for CAP_SYS_ADMIN, as it does at Debian's default level. */
bool host_timers_need_system_admin(const Host *host);
