#include "orchestrator/server/api/rest/audit_routes.h"

#include "base/memory.h"
#include "orchestrator/server/api/reply.h"
#include "orchestrator/server/api/send_log.h"

static void on_log_open(void *user, int fd, const struct error *failure) {
    struct request *request = user;
    AUTO_FD int log = fd;
    int64_t after = 0;
    struct error err;
    if (failure || !send_log_position(request, &after, &err))
        http_reply_error(request, failure ?: &err);
    else
        send_log(request, take_fd(&log), after, NULL);
}

static bool get_audit(void *reader, struct request *request, struct error *err) {
    (void)err;
    audit_reader_open(reader, request->principal, http_query(request, "node"),
                      http_query(request, "instance"), on_log_open, request);
    return true;
}

static bool verify_audit(void *reader, struct request *request, struct error *err) {
    (void)err;
    audit_reader_check(reader, request->principal, http_query(request, "node"),
                       http_query(request, "instance"), http_query(request, "head"), reply_ok,
                       request);
    return true;
}

static const struct route routes[] = {
    {"GET", "/v1/audit", RECORD_KEEPERS, get_audit, 0, NULL},
    {"GET", "/v1/audit/verify", RECORD_KEEPERS, verify_audit, 0, NULL},
    {0},
};

void audit_routes_add(struct router *router, struct audit_reader *reader) {
    router_add(router, routes, reader);
}
