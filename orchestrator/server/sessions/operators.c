#include "orchestrator/server/sessions/operators.h"

#include "base/memory.h"
#include "base/schema.h"
#include "cdp/rules.h"
#include "orchestrator/server/access/link_token.h"
#include "orchestrator/wire/messages.h"
#include "recorder/live/live.h"

#define ADDRESS_FIELD \
    { .key = "url", .type = SCHEMA_TEXT, .max = 16384, .check = cdp_url_check_typed }

struct operators {
    struct registry *registry;
    struct starting *starting;
    struct cluster *cluster;
    struct audit_log *audit;
};

struct operators *operators_new(struct registry *registry, struct starting *starting,
                                struct cluster *cluster, struct audit_log *audit) {
    struct operators *operators = memory_new(sizeof *operators);
    *operators = (struct operators){registry, starting, cluster, audit};
    return operators;
}

static bool check_body(const struct schema *fields, json_t *body, struct error *err) {
    return schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = fields}, body, err);
}

struct question {
    result_fn *on_state;
    void *user;
};

static void on_answer(void *user, json_t *answer, const struct error *failure) {
    AUTO_FREE struct question *question = user;
    question->on_state(question->user, json_at(answer, "state"), failure);
}

static void ask_for_state(const struct principal *principal, struct active_session *session,
                          const char *type, json_t *fields, result_fn *on_state, void *user) {
    struct question *question = memory_new(sizeof *question);
    *question = (struct question){on_state, user};
    json_t *message = json_pack("{ss ss}", "type", type, "key", principal->name);
    json_object_update(message, fields);
    active_session_ask(session, message, on_answer, question);
}

bool operators_check_command(json_t *body, struct error *err) {
    static const char *const actions[] = {"take",   "release", "navigate", "back",     "forward",
                                          "reload", "newTab",  "showTab",  "closeTab", "dialog",
                                          "type",   "answer",  "copy",     NULL};
    static const struct {
        const char *action, *field;
    } needs[] = {{"navigate", "url"},  {"showTab", "tab"}, {"closeTab", "tab"},
                 {"dialog", "accept"}, {"type", "text"},   {"answer", "prompt"},
                 {"answer", "accept"}};
    static const struct schema path = {.type = SCHEMA_TEXT, .max = 2048};
    static const struct schema fields[] = {
        {.key = "action", .type = SCHEMA_TEXT, .required = true, .choices = actions},
        {.key = "force", .type = SCHEMA_BOOLEAN},
        ADDRESS_FIELD,
        {.key = "tab", .type = SCHEMA_INTEGER, .min = 1, .max = INT32_MAX},
        {.key = "accept", .type = SCHEMA_BOOLEAN},
        {.key = "text", .type = SCHEMA_TEXT, .max = LIVE_TEXT_LIMIT},
        {.key = "prompt", .type = SCHEMA_INTEGER, .min = 1, .max = INT32_MAX},
        {.key = "files", .type = SCHEMA_LIST, .item = &path, .max = 100},
        {.key = "username", .type = SCHEMA_TEXT, .max = 1024},
        {.key = "password", .type = SCHEMA_TEXT, .max = 1024},
        {0},
    };
    if (!check_body(fields, body, err))
        return false;
    const char *action = json_text_at(body, "action");
    for (size_t i = 0; i < COUNT(needs); i++)
        if (text_equals(action, needs[i].action) && !json_object_get(body, needs[i].field))
            return error_set(err, ERR_INVALID, "the action %s needs \"%s\"", action,
                             needs[i].field);
    return true;
}

/* A link's holder stays with the pages that are open, and takes control from nobody but the agent
 * and the link's own maker, in whose hands a login session begins. */
static bool limit_to_link(const struct principal *principal, const struct active_session *session,
                          json_t *command, struct error *err) {
    if (!command || !(principal->role & LINKS))
        return true;
    if (text_has_word("navigate newTab", json_text_at(command, "action")))
        return error_set(err, ERR_DENIED, "a link cannot open other pages");
    const json_t *link =
        active_session_find_link(session, principal->name + strlen(LINK_NAME_START));
    const char *holder = json_text_at(session->attention, "holder");
    json_put(command, "force", json_boolean(text_equals(holder, json_text_at(link, "key"))));
    return true;
}

void operators_steer(const struct principal *principal, struct active_session *session,
                     json_t *command, result_fn *on_state, void *user) {
    unsigned roles = command ? OPERATORS | ROLE_CONTROL_LINK : EVERYONE | LINKS;
    struct error err;
    if (principal_check(principal, roles, NULL, &err) &&
        limit_to_link(principal, session, command, &err))
        ask_for_state(principal, session, MESSAGE_STEER, command, on_state, user);
    else
        callback_result(session->loop, on_state, user, NULL, &err);
}

struct login {
    json_t *url; /* or NULL */
    start_fn *on_started;
    void *user;
};

static void on_login_started(void *user, struct active_session *session,
                             const struct error *failure) {
    AUTO_FREE struct login *login = user;
    json_auto_t *url = login->url;
    if (session && url)
        active_session_tell(session, json_pack("{ss ss ss sO}", "type", MESSAGE_STEER, "key",
                                               session->key, "action", "navigate", "url", url));
    login->on_started(login->user, session, failure);
}

struct start *operators_log_in(struct operators *operators, struct principal *principal,
                               const char *identity, json_t *body, start_fn *on_started, void *user,
                               struct error *err) {
    static const struct schema fields[] = {
        ADDRESS_FIELD,
        {.key = "context", .type = SCHEMA_TEXT, .check = schema_check_name},
        {0},
    };
    if (!principal_check(principal, OPERATORS, identity, err) || !check_body(fields, body, err))
        return NULL;
    const char *context = json_text_or(body, "context", "default");
    json_t *entry = json_pack("{so ss}", "identity", json_clean(identity), "context", context);
    if (!audit_write(operators->audit, principal->name, "login", entry, err))
        return NULL;
    json_auto_t *options =
        json_pack("{so sb s{s{ss}}}", "identity", json_clean(identity), "keepAlive", true,
                  "browserSettings", "context", "id", context);
    struct login *login = memory_new(sizeof *login);
    *login = (struct login){json_incref(json_object_get(body, "url")), on_started, user};
    return starting_begin(operators->starting, principal, options, ADMIT_LOGIN, on_login_started,
                          login);
}

struct listing {
    struct operators *operators;
    struct principal *principal;
    result_fn *on_list;
    void *user;
};

static void insert_by_age(json_t *list, json_t *approval) {
    const char *requested = json_text_or(approval, "requestedAt", "");
    size_t place = json_array_size(list);
    while (place &&
           strcmp(json_text_or(json_array_get(list, place - 1), "requestedAt", ""), requested) > 0)
        place--;
    json_array_insert_new(list, place, approval);
}

static void add_approvals(json_t *list, const struct principal *principal, const json_t *record,
                          const json_t *attention) {
    if (!principal_may_see(principal, json_text_at(record, "key"),
                           json_text_at(record, "identity")))
        return;
    json_t *waiting;
    size_t index;
    json_array_foreach (json_at(attention, "approvals"), index, waiting) {
        json_t *approval = json_copy(waiting);
        json_object_set(approval, "sessionId", json_at(record, "id"));
        json_object_set(approval, "identity", json_at(record, "identity"));
        json_object_set(approval, "key", json_at(record, "key"));
        insert_by_age(list, approval);
    }
}

static json_t *collect_approvals(const struct listing *listing) {
    const struct cluster *cluster = listing->operators->cluster;
    json_t *list = json_array();
    json_auto_t *elsewhere = cluster->ops->list_live(cluster);
    REGISTRY_FOREACH(session, listing->operators->registry) {
        if (session->state == SESSION_RUNNING)
            add_approvals(list, listing->principal, session->record, session->attention);
    }
    json_t *other;
    size_t index;
    json_array_foreach (elsewhere, index, other)
        add_approvals(list, listing->principal, json_at(other, "record"),
                      json_at(other, "attention"));
    return list;
}

static void on_cluster_fresh(void *user, const struct error *failure) {
    (void)failure;
    AUTO_FREE struct listing *listing = user;
    struct error err;
    bool may = principal_check(listing->principal, OPERATORS, NULL, &err);
    json_auto_t *list = may ? collect_approvals(listing) : NULL;
    listing->on_list(listing->user, list, may ? NULL : &err);
    principal_unref(listing->principal);
}

void operators_list_approvals(struct operators *operators, struct principal *principal,
                              result_fn *on_list, void *user) {
    struct listing *listing = memory_new(sizeof *listing);
    *listing = (struct listing){operators, principal_ref(principal), on_list, user};
    operators->cluster->ops->refresh(operators->cluster, on_cluster_fresh, listing);
}

/* An approval's id is its session's, a dash and a number. */
bool operators_decide(struct operators *operators, const struct principal *principal,
                      const char *approval, json_t *body, result_fn *on_state, void *user,
                      struct error *err) {
    static const char *const decisions[] = {"approve", "deny", NULL};
    static const struct schema fields[] = {
        {.key = "decision", .type = SCHEMA_TEXT, .required = true, .choices = decisions},
        {.key = "reason", .type = SCHEMA_TEXT, .max = 1000},
        {0},
    };
    const char *dash = strrchr(approval, '-');
    AUTO_FREE char *id = memory_format("%.*s", dash ? (int)(dash - approval) : 0, approval);
    if (!principal_check(principal, OPERATORS, NULL, err) || !check_body(fields, body, err))
        return false;
    if (!operators->cluster->ops->check_ours(operators->cluster, id, err))
        return false;
    struct active_session *session = registry_find_running(operators->registry, principal, id);
    if (!session)
        return error_set(err, ERR_NOT_FOUND,
                         "no such request waits; its session may have ended. GET /v1/approvals "
                         "lists those that do");
    /* An admin may approve for a session of its own, because it could as well remove the rule. */
    bool approves = text_equals(json_text_at(body, "decision"), "approve");
    if (approves && principal->role != ROLE_ADMIN && text_equals(session->key, principal->name))
        return error_set(
            err, ERR_DENIED,
            "this key made the session, so it cannot approve its requests; ask another operator");
    json_put(body, "id", json_clean(approval));
    ask_for_state(principal, session, MESSAGE_DECIDE, body, on_state, user);
    return true;
}

bool operators_release(struct operators *operators, const struct principal *principal,
                       const char *id, json_t *body, struct error *err) {
    static const char *const statuses[] = {"REQUEST_RELEASE", NULL};
    static const struct schema fields[] = {
        {.key = "status", .type = SCHEMA_TEXT, .required = true, .choices = statuses},
        {.key = "projectId", .type = SCHEMA_TEXT}, /* Browserbase's clients send it */
        {0},
    };
    if (!principal_check(principal, DRIVERS, NULL, err) || !check_body(fields, body, err))
        return false;
    struct active_session *session = registry_find(operators->registry, id);
    if (session && principal_may_see(principal, session->key, session->identity))
        registry_end(operators->registry, session, "released", NULL, principal->name);
    return true;
}
