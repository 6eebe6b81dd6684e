/* How uncertain thinning has left a service's values. What is kept is the grain times the service's
 * weight, since that adds up when profiles merge, and stays as it is when fresh samples come.
 * The coarsest grain is kept too, since a rare function may have all its samples in one part. */
#include <math.h>

#include "profile/profile_private.h"

double service_weight(const Profile *profile, ServiceId service, size_t column)
{
    const GArray *stacks = service_at(profile, service)->stacks;
    double weight = 0;
    for (size_t i = 0; i < stacks->len; i++)
        weight += fabs((double)*stack_value(profile, column, g_array_index(stacks, uint32_t, i)));
    return weight;
}

double service_variance(const Profile *profile, ServiceId id, size_t column)
{
    const Service *service = service_at(profile, id);
    return column < service->variance_count ? service->variances[column] : 0;
}

void service_add_variance(Profile *profile, ServiceId id, size_t column, double variance,
                          double coarsest)
{
    Service *service = service_at(profile, id);
    if (!(variance > 0))
        return;
    if (column >= service->variance_count) {
        service->variances = g_renew(double, service->variances, profile->columns->len);
        service->coarsest = g_renew(double, service->coarsest, profile->columns->len);
        for (size_t i = service->variance_count; i < profile->columns->len; i++)
            service->variances[i] = service->coarsest[i] = 0;
        service->variance_count = profile->columns->len;
    }
    service->variances[column] += variance;
    service->coarsest[column] = MAX(service->coarsest[column], coarsest);
}

double profile_variance(const Profile *profile, size_t column)
{
    double variance = 0;
    for (ServiceId service = 0; service < profile->services->len; service++)
        variance += service_variance(profile, service, column);
    return variance;
}

double profile_grain(const Profile *profile, ServiceId service, size_t column)
{
    double variance = service_variance(profile, service, column);
    return variance ? variance / MAX(1, service_weight(profile, service, column)) : 0;
}

double profile_coarsest_grain(const Profile *profile, ServiceId id, size_t column)
{
    const Service *service = service_at(profile, id);
    double mean = profile_grain(profile, id, column);
    return column < service->variance_count ? MAX(mean, service->coarsest[column]) : 0;
}
