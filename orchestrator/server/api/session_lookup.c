#include "orchestrator/server/api/session_lookup.h"

#include "base/memory.h"
#include "orchestrator/server/access/session_token.h"

struct refusal {
    const struct session_lookup *lookup;
    struct request *request;
};

bool session_lookup_check_reached(const struct session_lookup *lookup, const json_t *record,
                                  struct error *err) {
    return json_text_at(record, "endReason") ||
           lookup->cluster->ops->check_ours(lookup->cluster, json_text_at(record, "id"), err);
}

static void on_record_found(void *user, json_t *found, const struct error *failure) {
    AUTO_FREE struct refusal *refusal = user;
    const json_t *record = json_at(found, "record");
    struct error err;
    if (!failure && session_lookup_check_reached(refusal->lookup, record, &err))
        error_set(&err, ERR_CONFLICT,
                  "the session %s is not running (%s); its log and video show what it did",
                  refusal->request->params[0],
                  json_text_or(record, "endReason", "it has not started yet"));
    http_reply_error(refusal->request, failure ?: &err);
}

struct active_session *session_lookup_running(const struct session_lookup *lookup,
                                              struct request *request) {
    const char *id = request->params[0];
    struct active_session *session =
        registry_find_running(lookup->registry, request->principal, id);
    if (session)
        return session;
    if (request->principal->role & LINKS) {
        static const struct error over = {
            ERR_NOT_FOUND,
            "this link has expired or been revoked, or its session has ended; ask for a new one"};
        struct error unreached;
        bool is_ours = lookup->cluster->ops->check_ours(lookup->cluster, id, &unreached);
        http_reply_error(request, is_ours ? &over : &unreached);
        return NULL;
    }
    struct refusal *refusal = memory_new(sizeof *refusal);
    *refusal = (struct refusal){lookup, request};
    records_find(lookup->records, request->principal, id, RECORDS_BRIEF, on_record_found, refusal);
    return NULL;
}

struct active_session *session_lookup_token(const struct session_lookup *lookup, const char *token,
                                            struct error *err) {
    char id[SESSION_ID_SIZE];
    if (!session_token_read(lookup->data, token, id, sizeof id)) {
        error_set(err, ERR_UNAUTHORIZED,
                  "this is not a connect URL of this server; use a session's connectUrl");
        return NULL;
    }
    struct active_session *session = registry_find(lookup->registry, id);
    if (session && !session->policy->cdp.allow) {
        error_set(err, ERR_DENIED, POLICY_NO_CDP);
        return NULL;
    }
    if (session && session->state == SESSION_RUNNING)
        return session;
    if (lookup->cluster->ops->check_ours(lookup->cluster, id, err))
        error_set(err, ERR_NOT_FOUND, "the session %s has ended; create a new one", id);
    return NULL;
}
