#include "symbolizer/authorities.h"

#include <glib.h>

static const char *const BUNDLES[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* RHEL, Fedora, Amazon Linux */
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* their older name for it */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/etc/ssl/cert.pem",
};

void trust_host_authorities(CURL *curl)
{
    for (size_t i = 0; i < G_N_ELEMENTS(BUNDLES); i++) {
        if (g_file_test(BUNDLES[i], G_FILE_TEST_IS_REGULAR)) {
            curl_easy_setopt(curl, CURLOPT_CAINFO, BUNDLES[i]);
            curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, BUNDLES[i]);
            return;
        }
    }
}
