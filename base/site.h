/* A site is a registrable domain, such as example.co.uk: all of its hosts have one owner. An
 * address is a site by itself. No I/O. */
#pragma once
#include "base/bytes.h"

struct site {
    char name[256]; /* "" if there is none */
};

struct site site_of_host(struct span host); /* which is canonical */
struct site site_of_url(struct span url);   /* only http, https, ws and wss URLs have one */
