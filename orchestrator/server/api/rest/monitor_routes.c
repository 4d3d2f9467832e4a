#include "orchestrator/server/api/rest/monitor_routes.h"

#include "orchestrator/server/api/reply.h"

static bool review(void *reviews, struct request *request, struct error *err) {
    static const struct schema fields[] = {
        {.key = "verdict", .type = SCHEMA_TEXT, .required = true, .choices = review_verdicts},
        {.key = "note", .type = SCHEMA_TEXT, .max = 2000},
        {0}};
    json_auto_t *body = http_read_json(request, fields, err);
    if (body)
        reviews_set(reviews, request->principal, request->params[0], json_text_at(body, "verdict"),
                    json_text_at(body, "note"), reply_ok, request);
    return body != NULL;
}

static bool advise(void *advice, struct request *request, struct span policy, struct error *err) {
    static const struct schema fields[] = {
        {.key = "since", .type = SCHEMA_TEXT}, {.key = "until", .type = SCHEMA_TEXT}, {0}};
    if (!schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = fields}, request->query,
                      err))
        return false;
    struct advice_request asked = {request->principal, request->params[0],
                                   http_query(request, "since"), http_query(request, "until"),
                                   policy};
    policy_advice_give(advice, &asked, reply_ok, request);
    return true;
}

static bool learn(void *advice, struct request *request, struct error *err) {
    return advise(advice, request, (struct span){0}, err);
}

static bool test(void *advice, struct request *request, struct error *err) {
    return advise(advice, request, bytes_span(&request->body), err);
}

static const struct route review_routes[] = {
    {"POST", "/v1/sessions/*/review", STAFF, review, ROUTE_SESSION, NULL},
    {0},
};

static const struct route advice_routes[] = {
    {"POST", "/v1/identities/*/learn", ROLE_ADMIN, learn, ROUTE_IDENTITY | ROUTE_FRESH_CONFIG,
     NULL},
    {"POST", "/v1/identities/*/test", ROLE_ADMIN, test, ROUTE_IDENTITY | ROUTE_FRESH_CONFIG, NULL},
    {0},
};

void monitor_routes_add(struct router *router, struct reviews *reviews,
                        struct policy_advice *advice) {
    router_add(router, review_routes, reviews);
    router_add(router, advice_routes, advice);
}
