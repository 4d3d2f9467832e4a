#include "orchestrator/server/api/config_refresh.h"

#include "base/text.h"

bool config_refresh_may_help(const struct config_refresh *self, const struct request *request,
                             const struct error *refusal) {
    const struct route *route = request->route;
    if (!self->config->ops->may_be_behind(self->config) || refusal->kind != ERR_UNAUTHORIZED)
        return false;
    if (!route || route->prepare || route->flags & ROUTE_NO_KEY)
        return false;
    if (!route_presented_key(request) && !http_header(request, "cookie"))
        return false;
    if (http_header(request, "transfer-encoding"))
        return false;
    int64_t length = 0;
    return text_to_number(span_of(http_header(request, "content-length") ?: "0"), 0, HTTP_BODY_STEP,
                          &length);
}

static bool names_lacking(const struct identities *identities, const json_t *options) {
    return identities_lack(identities, json_text_at(options, "identity")) ||
           identities_lack(identities, json_text_at(options, "projectId"));
}

static bool is_wanted(const struct identities *identities, const struct request *request) {
    unsigned flags = request->route->flags;
    if (flags & ROUTE_NO_KEY)
        return false;
    if (!request->principal || flags & ROUTE_FRESH_CONFIG)
        return true;
    if (!(flags & ROUTE_NAMES_IDENTITY))
        return false;
    if (*request->params[0])
        return identities_lack(identities, request->params[0]);
    struct error err;
    json_auto_t *body = http_read_json(request, NULL, &err);
    return names_lacking(identities, request->query) || names_lacking(identities, body) ||
           identities_lack(identities, principal_own_identity(request->principal));
}

bool config_refresh_begin(const struct config_refresh *self, struct request *request,
                          done_fn *on_fresh) {
    if (!self->config->ops->may_be_behind(self->config) || !is_wanted(self->identities, request))
        return false;
    return self->config->ops->refresh(self->config, on_fresh, request);
}
