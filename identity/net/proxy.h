/* Upstream proxies as a policy names them. No I/O. */
#pragma once
#include "identity/net/host.h"

#define PROXY_CREDENTIAL_SIZE 256
/* The start of the names of secrets that were moved out of a `server`. */
#define PROXY_SECRET_PREFIX "proxy-inline-"

enum proxy_scheme { PROXY_HTTP, PROXY_HTTPS, PROXY_SOCKS5 };

struct proxy {
    enum proxy_scheme scheme;
    struct host host;
    int port;
    char username[PROXY_CREDENTIAL_SIZE], password[PROXY_CREDENTIAL_SIZE];
};

/* An entry of a policy's egress.proxies. */
struct proxy_entry {
    const char *server;     /* without credentials */
    struct text_list hosts; /* it serves every host if the list is left out */
    const char *username, *username_secret, *password_secret; /* each may be NULL */
};

struct proxy_entries {
    const struct proxy_entry *items;
    size_t count;
};

/* Reads a URL, user:password@host:port, or host:port:user:password. An error never quotes it. */
bool proxy_parse(struct span text, struct proxy *out, struct error *err);
json_t *proxy_format(const struct proxy *proxy); /* without credentials */

/* Moves the credentials out of each `server` of an unchecked policy. Returns them by the names of
 * the secrets that the policy now refers to. */
json_t *proxy_take_credentials(json_t *policy);

/* Takes the credentials from `secrets`, which maps names to values. */
bool proxy_from_entry(const struct proxy_entry *entry, const json_t *secrets, struct proxy *out,
                      struct error *err);
