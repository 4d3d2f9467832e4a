#include "orchestrator/server/api/rest/operations_routes.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"
#include "identity/policy/policy.h"
#include "orchestrator/server/sessions/session_options.h"

EMBED_TEXT(openapi_document, "docs/openapi.json");

static bool show_health(void *user, struct request *request, struct error *err) {
    (void)user;
    (void)err;
    http_reply_json(request, 200, json_pack("{ss}", "status", "ok"));
    return true;
}

static bool show_readiness(void *user, struct request *request, struct error *err) {
    const struct operations_routes *self = user;
    if (!capacity_check(self->capacity, err)) {
        err->kind = ERR_UNAVAILABLE;
        return false;
    }
    http_reply_json(
        request, 200,
        json_pack("{ss sI}", "status", "ready", "pool", (json_int_t)pool_ready_count(self->pool)));
    return true;
}

static bool show_metrics(void *user, struct request *request, struct error *err) {
    (void)err;
    const struct operations_routes *self = user;
    AUTO_FREE char *text = metrics_format(self->metrics);
    http_reply(request, 200, "Content-Type: " METRICS_CONTENT_TYPE "\r\n", span_of(text));
    return true;
}

static int by_name(const json_t *a, const json_t *b, void *unused) {
    (void)unused;
    return strcmp(json_text_or(a, "name", ""), json_text_or(b, "name", ""));
}

static void on_nodes_heard(void *user, const struct error *failure) {
    (void)failure;
    struct request *request = user;
    const struct operations_routes *self = request->route_user;
    json_auto_t *nodes = self->cluster->ops->list_nodes(self->cluster);
    json_auto_t *own = capacity_describe_node(self->capacity);
    json_object_update_new(json_object_get(nodes, self->cluster->node),
                           json_pack("{sb sO sI}", "self", true, "hasRoom", json_at(own, "hasRoom"),
                                     "sessions",
                                     (json_int_t)json_array_size(json_at(own, "sessions"))));
    const char *name;
    json_t *node;
    json_object_foreach (nodes, name, node)
        json_object_update_missing_new(
            node, json_pack("{sb sb sn}", "self", false, "hasRoom", false, "sessions"));
    http_reply_json(request, 200, json_sorted_values(nodes, SIZE_MAX, by_name, NULL));
}

static bool list_nodes(void *user, struct request *request, struct error *err) {
    (void)err;
    const struct operations_routes *self = user;
    self->cluster->ops->refresh(self->cluster, on_nodes_heard, request);
    return true;
}

static json_t *describe_node(void *capacity) {
    return capacity_describe_node(capacity);
}

static bool answer_node(void *user, struct request *request, struct error *err) {
    const struct operations_routes *self = user;
    if (!request->is_from_node)
        return error_set(err, ERR_DENIED, CLUSTER_NOT_A_NODE);
    json_t *answer =
        self->cluster->ops->answer_status(self->cluster, http_header(request, "vitrine-call") ?: "",
                                          describe_node, self->capacity, err);
    if (!answer)
        return false;
    http_reply_json(request, 200, answer);
    return true;
}

/* The schemas of the two largest bodies come from the tables that check them. */
static bool show_openapi(void *user, struct request *request, struct error *err) {
    const struct operations_routes *self = user;
    json_t *document = json_read_document(span_of(openapi_document), err);
    if (!document)
        return false;
    AUTO_FREE char *base = address_base(self->address, request);
    json_put(document, "servers", json_pack("[{ss}]", "url", base));
    json_put(document, "info.version", json_string(VITRINE_VERSION));
    json_put(document, "components.schemas.Policy", policy_schema());
    json_put(document, "components.schemas.SessionOptions", session_options_schema());
    http_reply_json(request, 200, document);
    return true;
}

static const struct route routes[] = {
    {"GET", "/healthz", 0, show_health, .flags = ROUTE_NO_KEY},
    {"GET", "/readyz", 0, show_readiness, .flags = ROUTE_NO_KEY},
    {"GET", "/metrics", STAFF, .handle = show_metrics},
    {"GET", "/v1/nodes", STAFF, .handle = list_nodes},
    {"GET", "/v1/nodes/self/live", 0, answer_node, .flags = ROUTE_NO_KEY},
    {"GET", "/openapi.json", EVERYONE, .handle = show_openapi},
    {0},
};

void operations_routes_add(struct router *router, struct operations_routes needs) {
    router_add(router, routes, memcpy(memory_new(sizeof needs), &needs, sizeof needs));
}
