/* How uncertain thinning has left a service's values. What is kept is the grain times the service's
 * weight, since that adds up when profiles merge, and stays as it is when fresh samples come. */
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

void service_add_variance(Profile *profile, ServiceId id, size_t column, double variance)
{
    Service *service = service_at(profile, id);
    if (!(variance > 0))
        return;
    if (column >= service->variance_count) {
        service->variances = g_renew(double, service->variances, profile->columns->len);
        while (service->variance_count < profile->columns->len)
            service->variances[service->variance_count++] = 0;
    }
    service->variances[column] += variance;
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
