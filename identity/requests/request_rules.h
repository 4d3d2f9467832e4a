/* The policy's `requests`: what may be done on a host, by method, path and fields. Servers differ
 * in how they read a request, so it is judged under each likely reading, and the strictest verdict
 * counts. No I/O. */
#pragma once
#include "identity/net/host.h"
#include "identity/requests/request_body.h"

enum request_action {
    REQUEST_ALLOW,
    REQUEST_APPROVE,
    REQUEST_BLOCK,
    REQUEST_END
}; /* ever stricter */
extern const char *const request_action_names[];

struct request_verdict {
    enum request_action action;
    int rule; /* its index; -1 if none matched */
};

struct request_rules;

bool request_rules_check_url(json_t *value, struct error *err);    /* a shape's `check` */
bool request_rules_check_method(json_t *value, struct error *err); /* the same */

struct request_rules *request_rules_new(const json_t *policy, struct error *err);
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
