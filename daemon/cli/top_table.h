/* The rows of `smolder top`: a profile's services, and the functions of one of them. */
#pragma once

#include "profile/profile.h"

typedef struct {
    char *name; /* as the profile has it, so not yet fit to print; NULL for all services */
    bool is_kernel;
    int64_t self_ns, total_ns;
} TopRow;

typedef enum {
    TOP_BY_SELF,
    TOP_BY_TOTAL
} TopOrder;

/* An array of TopRow: all services together, then each name once, the busiest first. */
GArray *top_services(const Profile *profile);

/* An array of TopRow: the functions whose name holds `filter`, in either case. `service` may be
 * NULL for all. */
GArray *top_functions(const Profile *profile, const char *service, const char *filter,
                      TopOrder order);
