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

Uncertainty service_uncertainty(const Profile *profile, ServiceId id, size_t column)
{
    const Service *service = service_at(profile, id);
    return column < service->uncertainty_count ? service->uncertainties[column] : (Uncertainty){0};
}

void service_add_uncertainty(Profile *profile, ServiceId id, size_t column, Uncertainty more)
{
    Service *service = service_at(profile, id);
    if (!(more.variance > 0))
        return;
    if (column >= service->uncertainty_count) {
        size_t columns = profile->columns->len;
        service->uncertainties = g_renew(Uncertainty, service->uncertainties, columns);
        for (size_t i = service->uncertainty_count; i < columns; i++)
            service->uncertainties[i] = (Uncertainty){0};
        service->uncertainty_count = columns;
    }
    Uncertainty *sum = &service->uncertainties[column];
    sum->variance += more.variance;
    sum->coarsest = MAX(sum->coarsest, more.coarsest);
}

double profile_variance(const Profile *profile, size_t column)
{
    double variance = 0;
    for (ServiceId service = 0; service < profile->services->len; service++)
        variance += service_uncertainty(profile, service, column).variance;
    return variance;
}

Grain profile_grain(const Profile *profile, ServiceId service, size_t column)
{
    Uncertainty kept = service_uncertainty(profile, service, column);
    if (!kept.variance)
        return (Grain){0};
    double mean = kept.variance / MAX(1, service_weight(profile, service, column));
    return (Grain){mean, MAX(mean, kept.coarsest)};
}
