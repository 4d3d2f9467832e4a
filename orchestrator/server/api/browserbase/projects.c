#include "orchestrator/server/api/browserbase/projects.h"

#include "base/clock.h"
#include "base/text.h"
#include "identity/policy/policy.h"
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/access/keys.h"

#include <sys/stat.h>

#define MINUTE_MS 60000

static bool is_uuid(const char *text) {
    static const char pattern[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    size_t i = 0;
    while (pattern[i] && (pattern[i] == '-' ? text[i] == '-' : text_hex_digit(text[i]) >= 0))
        i++;
    return !pattern[i] && !text[i];
}

static bool exists(const struct server *server, const char *name) {
    return text_equals(name, "default") || json_object_get(server->identities, name);
}

const char *projects_identity(const struct server *server, const json_t *key, const char *project,
                              struct error *err) {
    const json_t *own = json_object_get(key, "identities");
    if (!project || (is_uuid(project) && !exists(server, project)))
        project = json_array_size(own) == 1 ? json_string_value(json_array_get(own, 0)) : "default";
    if (!key_opens(key, project))
        error_set(err, ERR_DENIED,
                  "a project is an identity, and this key does not open \"%.80s\"; GET "
                  "/v1/projects lists those that it does",
                  project);
    else if (!exists(server, project))
        identities_not_found(project, err);
    else
        return project;
    return NULL;
}

json_t *projects_of_key(const struct server *server, const json_t *key) {
    json_t *names = key_opens(key, "default") ? json_pack("[s]", "default") : json_array(), *policy;
    const char *name;
    json_object_foreach (server->identities, name, policy)
        if (!text_equals(name, "default") && key_opens(key, name))
            json_array_append_new(names, json_string(name));
    return names;
}

/* The built-in policy was applied by nobody, and dates from the first key. */
static json_t *describe(const struct server *server, const char *name) {
    json_auto_t *policy = identities_policy(server, name);
    const json_t *applied = json_object_get(server->applied, name);
    struct stat first_key = {0};
    if (!json_is_object(applied))
        fstatat(server->data.fd, DATA_ADMIN_KEY, &first_key, 0);
    struct timestamp built_in = clock_format((int64_t)first_key.st_mtime * 1000);
    const char *founded = json_text_or(server->fleet ? config_sync_content(server->fleet) : NULL,
                                       "createdAt", built_in.text);
    const char *time = json_text_or(applied, "time", founded);
    json_int_t all = json_int_or(server->settings, "maxSessions", 0);
    json_int_t own = json_int_or(policy, "limits.sessions", all);
    json_int_t seconds = json_int_or(policy, "limits.timeoutSeconds", POLICY_TIMEOUT_SECONDS);
    return json_pack("{ss ss ss ss ss sI sI}", "id", name, "name", name, "ownerId",
                     json_text_or(applied, "key", "admin"), "createdAt", time, "updatedAt", time,
                     "concurrency", own < all ? own : all, "defaultTimeout", seconds);
}

bool api_projects_list(struct server *server, struct request *request, struct error *err) {
    (void)err;
    json_auto_t *names = projects_of_key(server, request->key);
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(names); i++)
        json_array_append_new(list, describe(server, json_string_value(json_array_get(names, i))));
    http_reply_json(request, 200, list);
    return true;
}

bool api_project_get(struct server *server, struct request *request, struct error *err) {
    const char *name = projects_identity(server, request->key, request->params[0], err);
    if (name)
        http_reply_json(request, 200, describe(server, name));
    return name != NULL;
}

static void summed(void *user, json_t *rows, const struct error *failure) {
    if (failure) {
        http_reply_error(user, failure);
        return;
    }
    json_t *usage = json_copy(json_array_get(rows, 0));
    json_put(usage, "browserMinutes",
             json_integer((json_int_or(usage, "durationMs", 0) + MINUTE_MS - 1) / MINUTE_MS));
    http_reply_json(user, 200, usage);
}

/* Of the sessions that the key may see. One that runs counts with its time so far. */
bool api_project_usage(struct server *server, struct request *request, struct error *err) {
    const char *name = projects_identity(server, request->key, request->params[0], err);
    if (!name)
        return false;
    catalog_run(server->catalog,
                "SELECT count(*) AS sessions, CAST(total(iif(status = 'RUNNING',"
                "  (julianday() - julianday(record_json ->> '$.startedAt')) * 86400000,"
                "  record_json ->> '$.usage.durationMs')) AS INTEGER) AS durationMs,"
                " CAST(total((record_json ->> '$.usage.bytesSent') +"
                "  (record_json ->> '$.usage.bytesReceived')) AS INTEGER) AS proxyBytes "
                "FROM sessions INDEXED BY sessions_brief "
                "WHERE identity = ?1 AND key_name = coalesce(?2, key_name)",
                json_pack("[ss?]", name,
                          key_role(request->key) == ROLE_AGENT ? key_name(request->key) : NULL),
                summed, request);
    return true;
}
