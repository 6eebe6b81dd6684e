/* The host's TLS authorities, wherever its distribution keeps them. */
#pragma once

#include <curl/curl.h>

/* Makes `curl` trust them, for servers and for proxies. */
void trust_host_authorities(CURL *curl);
