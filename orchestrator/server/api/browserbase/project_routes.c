#include "orchestrator/server/api/browserbase/project_routes.h"

#include "base/memory.h"
#include "orchestrator/server/api/reply.h"

#include <sys/param.h>

struct project_routes {
    const struct identities *identities;
    struct records *records;
    int64_t max_sessions;
};

static json_t *describe(const struct project_routes *self, const char *name) {
    const struct identity *identity = identities_find(self->identities, name);
    const char *time = identity->applied_at ?: identities_built_in_date(self->identities);
    json_int_t concurrency = MIN(identity->policy->limits.sessions, self->max_sessions);
    return json_pack("{ss ss ss ss ss sI sI}", "id", name, "name", name, "ownerId",
                     identity->applied_by ?: "admin", "createdAt", time, "updatedAt", time,
                     "concurrency", concurrency, "defaultTimeout",
                     (json_int_t)identity->policy->limits.timeout_seconds);
}

static bool list(void *user, struct request *request, struct error *err) {
    (void)err;
    const struct project_routes *self = user;
    json_auto_t *names = identities_names(self->identities, request->principal);
    json_t *projects = json_array();
    for (size_t i = 0; i < json_array_size(names); i++)
        json_array_append_new(projects,
                              describe(self, json_string_value(json_array_get(names, i))));
    http_reply_json(request, 200, projects);
    return true;
}

static bool show(void *user, struct request *request, struct error *err) {
    const struct project_routes *self = user;
    const char *name =
        identities_choose_project(self->identities, request->principal, request->params[0], err);
    if (name)
        http_reply_json(request, 200, describe(self, name));
    return name != NULL;
}

static bool show_usage(void *user, struct request *request, struct error *err) {
    const struct project_routes *self = user;
    const char *name =
        identities_choose_project(self->identities, request->principal, request->params[0], err);
    if (name)
        records_sum_usage(self->records, request->principal, name, reply_ok, request);
    return name != NULL;
}

static const struct route routes[] = {
    {"GET", "/v1/projects", EVERYONE, .handle = list},
    {"GET", "/v1/projects/*", EVERYONE, show, .flags = ROUTE_NAMES_IDENTITY},
    {"GET", "/v1/projects/*/usage", EVERYONE, show_usage, .flags = ROUTE_NAMES_IDENTITY},
    {0},
};

void project_routes_add(struct router *router, const struct identities *identities,
                        struct records *records, int64_t max_sessions) {
    struct project_routes *self = memory_new(sizeof *self);
    *self = (struct project_routes){identities, records, max_sessions};
    router_add(router, routes, self);
}
