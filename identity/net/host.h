/* Hosts in canonical form, and the patterns by which a policy names them. No I/O. */
#pragma once
#include "base/json.h"
#include "base/text.h"
#include "identity/net/address.h"

#define HOST_NAME_SIZE 256

struct host {
    char name[HOST_NAME_SIZE]; /* lower case, punycode, no final dot; or an address, no brackets */
    bool is_address;
    struct address address;
};

bool host_parse(struct span text, struct host *out, struct error *err);
/* The host of a URL. Returns its port, or 0 if it has no valid host and port. */
int host_parse_url(struct span url, struct host *out);
bool host_is_localhost(const struct host *host);           /* localhost, or a name below it */
bool host_is_within(const char *name, const char *domain); /* the domain itself, or below it */

struct host_text {
    char text[HOST_NAME_SIZE + 16];
};

struct host_text host_format(const struct host *host, int port); /* as a policy would name it */

enum host_pattern_kind { HOST_EXACT, HOST_SUBDOMAINS, HOST_RANGE, HOST_ANY };

struct host_pattern {
    enum host_pattern_kind kind;
    struct host host;           /* for HOST_EXACT and HOST_SUBDOMAINS */
    struct address_range range; /* for HOST_RANGE, which may be one address */
    int port;                   /* 0: any */
};

/* Reads an entry as people type it: with spaces around it, in any case, as a URL without a path. */
bool host_pattern_parse(struct span text, struct host_pattern *out, struct error *err);
struct host_text host_pattern_format(const struct host_pattern *pattern);
bool host_pattern_matches(const struct host_pattern *pattern, const struct host *host, int port);
/* A schema's `check`: rewrites a JSON string to the pattern's canonical form. */
bool host_pattern_check(json_t *value, struct error *err);

struct host_list {
    struct host_pattern *patterns;
    size_t count;
};

bool host_list_init(struct host_list *list, const struct text_list *entries, struct error *err);
void host_list_clear(struct host_list *list);
/* The first match, or NULL. */
const struct host_pattern *host_list_find(const struct host_list *list, const struct host *host,
                                          int port);
/* The same for a short list that is asked seldom. A `port` of 0 matches an entry with any. */
bool host_entries_cover(const struct text_list *entries, const struct host *host, int port);
