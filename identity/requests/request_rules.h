/* The policy's `requests`: what may be done on a host, by method, path and fields. Servers differ
 * in how they read a request, so it is judged under each likely reading, and the strictest verdict
 * counts. No I/O. */
#pragma once
#include "identity/net/host.h"
#include "identity/requests/request_body.h"

/* Each is stricter than the one before. */
enum request_action { REQUEST_ALLOW, REQUEST_APPROVE, REQUEST_BLOCK, REQUEST_END };
extern const char *const request_action_names[];

/* A rule as the policy has it. */
struct request_rule {
    struct text_list methods; /* any method if it is empty */
    const char *url;
    struct text_map fields;
    enum request_action action;
};

struct request_rule_list {
    const struct request_rule *items;
    size_t count;
};

struct request_verdict {
    enum request_action action;
    int rule; /* its index; -1 if none matched */
};

struct request_rules; /* a list of rules with their URLs parsed */

bool request_rules_check_url(json_t *value, struct error *err);    /* a schema's `check` */
bool request_rules_check_method(json_t *value, struct error *err); /* the same */

/* Keeps what the rules of `list` point to. */
struct request_rules *request_rules_new(const struct request_rule_list *list, struct error *err);
void request_rules_free(struct request_rules *rules);

/* `request` is CDP's: {url, method, headers}. */
struct request_verdict request_rules_judge(const struct request_rules *rules, const json_t *request,
                                           const struct request_body *body);

/* A WebSocket's messages are not seen and may do anything. So a rule that refuses something at its
 * path refuses it, whatever the rule's methods and fields, and a rule allows it only with the
 * scheme ws or wss, or with neither scheme nor methods. `address` is a URL or starts at the path.
 */
struct request_verdict request_rules_judge_websocket(const struct request_rules *rules,
                                                     const struct host *host, int port,
                                                     struct span address);
/* Whether any WebSocket to this host could be refused, so that its path has to be found out. */
bool request_rules_limit_websockets(const struct request_rules *rules, const struct host *host,
                                    int port);
