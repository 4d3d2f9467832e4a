#include "orchestrator/server/api/rest/upload_routes.h"

#include "base/memory.h"

static bool prepare(void *uploads, struct request *request, struct error *err) {
    request->body_limit_name = UPLOADS_LIMIT_NAME;
    request->spool_fd = uploads_open_spool(uploads, request->principal, request->params[0],
                                           &request->body.limit, err);
    return request->spool_fd >= 0;
}

static void on_delivered(void *request, json_t *file, const struct error *failure) {
    if (failure)
        http_reply_error_advising(request, failure, false);
    else
        http_reply_json(request, 200, json_incref(file));
}

static bool upload(void *uploads, struct request *request, struct error *err) {
    return uploads_deliver(uploads, request->principal, request->params[0], request->spool_fd,
                           http_header(request, "content-type"), on_delivered, request, err);
}

static const struct route routes[] = {
    {"POST", "/v1/sessions/*/uploads", DRIVERS | ROLE_CONTROL_LINK, upload, ROUTE_SESSION, prepare},
    {0},
};

void upload_routes_add(struct router *router, struct uploads *uploads) {
    router_add(router, routes, uploads);
}
