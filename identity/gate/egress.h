/* Decides whether a connection may be made. A host is judged twice: by its name, before any look-up
 * (which could itself carry data out), and then by each address that would be dialled. No I/O. */
#pragma once
#include "identity/net/host.h"
#include "identity/policy/policy.h"

struct egress;

struct egress_verdict {
    bool allowed;
    char rule[HOST_NAME_SIZE + 48];    /* what decided, such as "egress.deny: admin.example.com" */
    char remedy[HOST_NAME_SIZE + 200]; /* for a refusal: why, and what to change */
};

struct egress *egress_new(const struct egress_policy *policy, struct error *err); /* keeps it */
void egress_free(struct egress *egress);

struct egress_verdict egress_judge_host(const struct egress *egress, const struct host *host,
                                        int port);
/* For a host that has passed, and one of its addresses. */
struct egress_verdict egress_judge_address(const struct egress *egress, const struct host *host,
                                           int port, const struct address *address);
/* The address that egress.hosts gives for the name: an exact entry, else the longest wildcard. */
bool egress_mapped_address(const struct egress *egress, const struct host *host,
                           struct address *out);
/* The first entry of egress.proxies that serves it, or NULL for a direct connection. */
const struct proxy_entry *egress_proxy_for(const struct egress *egress, const struct host *host,
                                           int port);
/* Turns `verdict` into a refusal, unless `rule` allows the WebSocket. */
void egress_refuse_by_rule(struct egress_verdict *verdict, const struct host *host,
                           struct request_verdict rule);
/* The same for a connection of any kind, with the verdict of request_rules_judge_host. */
void egress_refuse_by_host_rule(struct egress_verdict *verdict, struct request_verdict rule);
