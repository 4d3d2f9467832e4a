/* The policy's `requests`: what may be done on a host, by method and path. Servers differ in how
 * they read a request, so it is judged under each likely reading, and the strictest verdict counts.
 * No I/O. */
#pragma once
#include "identity/host.h"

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
struct request_verdict request_rules_judge(const struct request_rules *rules,
                                           const json_t *request);

/* Clears *whole if part of the body is a file or a stream, which the browser does not show. */
bool request_read_body(const json_t *request, struct bytes *body, bool *whole, struct error *err);
const char *request_content_type(const json_t *request); /* "" if it has none */

/* A WebSocket's path and messages cannot be seen, so any rule that refuses something on its host
 * refuses it, unless an earlier one allows all of that host for the scheme ws or wss. */
struct request_verdict request_rules_judge_websocket(const struct request_rules *rules,
                                                     const struct host *host, int port);
