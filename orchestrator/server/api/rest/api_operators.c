#include "orchestrator/server/api/rest/api_operators.h"

#include "base/memory.h"
#include "base/text.h"
#include "cdp/rules.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/nodes/forwarding.h"
#include "orchestrator/fleet/nodes/peer_sessions.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/api/rest/api_sessions.h"
#include "orchestrator/server/sessions/starting.h"
#include "recorder/live/live.h"

#define ADDRESS_FIELD \
    { .key = "url", .type = SCHEMA_TEXT, .max = 16384, .check = cdp_url_check_typed }

static void answered(void *user, struct live *live) {
    struct error err;
    if (live_check_answer(live, &err))
        http_reply_json(user, 200, json_incref(json_at(live->answer, "state")));
    else
        http_reply_error(user, &err);
}

static json_t *note_from(const struct request *request, const char *type, json_t *body) {
    json_t *note = json_pack("{ss ss}", "type", type, "key", key_name(request->key));
    json_object_update(note, body);
    return note;
}

static bool steer(struct request *request, json_t *body) {
    struct live *live = api_running_session(request);
    if (live)
        live_ask(live, note_from(request, "steer", body), answered, request);
    return true;
}

bool api_control_get(struct server *server, struct request *request, struct error *err) {
    (void)server;
    (void)err;
    return steer(request, NULL);
}

bool api_control(struct server *server, struct request *request, struct error *err) {
    static const char *const actions[] = {"take",     "release", "navigate", "back",
                                          "forward",  "reload",  "newTab",   "showTab",
                                          "closeTab", "dialog",  "type",     NULL};
    static const char *const needs[][2] = {{"navigate", "url"},
                                           {"showTab", "tab"},
                                           {"closeTab", "tab"},
                                           {"dialog", "accept"},
                                           {"type", "text"}};
    static const struct schema fields[] = {
        {.key = "action", .type = SCHEMA_TEXT, .required = true, .choices = actions},
        {.key = "force", .type = SCHEMA_BOOLEAN},
        ADDRESS_FIELD,
        {.key = "tab", .type = SCHEMA_INTEGER, .min = 1, .max = INT32_MAX},
        {.key = "accept", .type = SCHEMA_BOOLEAN},
        {.key = "text", .type = SCHEMA_TEXT, .max = LIVE_TEXT_LIMIT},
        {0},
    };
    (void)server;
    json_auto_t *body = http_read_json(request, fields, err);
    for (size_t i = 0; i < COUNT(needs); i++)
        if (text_equals(json_text_at(body, "action"), needs[i][0]) &&
            !json_object_get(body, needs[i][1]))
            return error_set(err, ERR_INVALID, "the action %s needs \"%s\"", needs[i][0],
                             needs[i][1]);
    return body && steer(request, body);
}

static bool login_started(struct live *live, struct request *request, struct error *err) {
    (void)err;
    json_auto_t *go =
        json_pack("{ss sO}", "action", "navigate", "url", json_at(request->state, "url"));
    if (go)
        channel_send_note(live->host->channel, note_from(request, "steer", go));
    http_reply_json(request, 201, api_present_session(request, live->record));
    return true;
}

bool api_login(struct server *server, struct request *request, struct error *err) {
    static const struct schema fields[] = {
        ADDRESS_FIELD,
        {.key = "context", .type = SCHEMA_TEXT, .check = schema_check_name},
        {0},
    };
    request->state = http_read_json(request, fields, err);
    const char *context = json_text_or(request->state, "context", "default");
    if (!request->state ||
        !audit_write(
            server, key_name(request->key), "login",
            json_pack("{so ss}", "identity", json_clean(request->params[0]), "context", context),
            err))
        return false;
    json_auto_t *options =
        json_pack("{so sb s{s{ss}}}", "identity", json_clean(request->params[0]), "keepAlive", true,
                  "browserSettings", "context", "id", context);
    starting_begin(request, options, ADMIT_LOGIN, login_started);
    return true;
}

/* Oldest first. */
static void add_approval(json_t *list, const json_t *waiting, const json_t *record) {
    json_t *approval = json_copy((json_t *)waiting);
    size_t place = json_array_size(list);
    json_object_set(approval, "sessionId", json_at(record, "id"));
    json_object_set(approval, "identity", json_at(record, "identity"));
    json_object_set(approval, "key", json_at(record, "key"));
    while (place && strcmp(json_text_or(json_array_get(list, place - 1), "requestedAt", ""),
                           json_text_or(approval, "requestedAt", "")) > 0)
        place--;
    json_array_insert_new(list, place, approval);
}

static void add_approvals(json_t *list, const json_t *key, const json_t *record,
                          const json_t *attention) {
    json_t *waiting;
    size_t index;
    if (api_may_see(key, record))
        json_array_foreach (json_at(attention, "approvals"), index, waiting)
            add_approval(list, waiting, record);
}

static void list_approvals(void *user) {
    struct request *request = user;
    const struct server *server = request->owner;
    json_auto_t *others = server->fleet ? peer_sessions_sessions(server->fleet->roster) : NULL;
    json_t *list = json_array(), *other;
    size_t index;
    for (const struct live *live = NULL; (live = sessions_next(server->sessions, live));)
        if (live_is_running(live))
            add_approvals(list, request->key, live->record, live->attention);
    json_array_foreach (others, index, other)
        add_approvals(list, request->key, json_at(other, "record"), json_at(other, "attention"));
    http_reply_json(request, 200, list);
}

bool api_approvals_list(struct server *server, struct request *request, struct error *err) {
    (void)err;
    if (server->fleet)
        peer_sessions_wait(server->fleet->roster, list_approvals, request);
    else
        list_approvals(request);
    return true;
}

/* An approval's id is its session's, a dash and a number. An admin key may decide for a session of
 * its own, since it could as well remove the rule. */
bool api_approval_decide(struct server *server, struct request *request, struct error *err) {
    static const char *const decisions[] = {"approve", "deny", NULL};
    static const struct schema fields[] = {
        {.key = "decision", .type = SCHEMA_TEXT, .required = true, .choices = decisions},
        {.key = "reason", .type = SCHEMA_TEXT, .max = 1000},
        {0},
    };
    const char *id = request->params[0], *dash = strrchr(id, '-');
    AUTO_FREE char *session = memory_format("%.*s", dash ? (int)(dash - id) : 0, id);
    struct live *live = sessions_find(server->sessions, session);
    json_auto_t *body = http_read_json(request, fields, err);
    if (!body || !forwarding_check_ours(server->fleet, session, err))
        return false;
    if (!live || !live_is_running(live) || !api_may_see(request->key, live->record))
        return error_set(err, ERR_NOT_FOUND,
                         "no such request waits; its session may have ended. GET /v1/approvals "
                         "lists those that do");
    if (key_role(request->key) != ROLE_ADMIN &&
        text_equals(json_text_at(live->record, "key"), key_name(request->key)) &&
        text_equals(json_text_at(body, "decision"), "approve"))
        return error_set(
            err, ERR_DENIED,
            "this key made the session, so it cannot approve its requests; ask another operator");
    json_put(body, "id", json_clean(id));
    live_ask(live, note_from(request, "decide", body), answered, request);
    return true;
}
