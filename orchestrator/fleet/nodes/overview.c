#include "orchestrator/fleet/nodes/overview.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"
#include "orchestrator/data/search.h"
#include "orchestrator/fleet/nodes/peer_sessions.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/fleet/nodes/status_rpc.h"
#include "orchestrator/fleet/records/session_store.h"
#include "orchestrator/server/api/rest/api_sessions.h"

static const char *const unended[] = {"PENDING", "RUNNING", NULL};

static int compare_at(const json_t *a, const json_t *b, const char *field) {
    return strcmp(json_text_or(a, field, ""), json_text_or(b, field, ""));
}

static int by_name(const json_t *a, const json_t *b, void *unused) {
    (void)unused;
    return compare_at(a, b, "name");
}

static json_int_t row_number(const struct fleet *fleet, const json_t *session) {
    json_auto_t *number = archive_row_number(fleet, session);
    return json_integer_value(number);
}

/* As the catalog has them, or a page could begin before the last one's end. */
static int newest_first(const json_t *a, const json_t *b, void *fleet) {
    return compare_at(b, a, "createdAt") ?: row_number(fleet, a) > row_number(fleet, b) ? -1 : 1;
}

static json_t *standing_alone(const struct server *server) {
    const char *name = json_text_at(server->settings, "node");
    return json_pack("{s{ss ss ss ss si}}", name, "name", name, "address", server->authority,
                     "version", VITRINE_VERSION, "state", server->stopping ? "draining" : "running",
                     "silentSeconds", 0);
}

static void reply_nodes(void *user) {
    struct request *request = user;
    const struct server *server = request->owner;
    json_auto_t *nodes = server->fleet ? peers_list(server->fleet->peers) : standing_alone(server);
    json_auto_t *own = status_rpc_own(server);
    const char *name;
    json_t *node;
    json_object_foreach (nodes, name, node) {
        bool is_self = !server->fleet || text_equals(name, server->fleet->node);
        const json_t *live = is_self ? own : peer_sessions_of_node(server->fleet->roster, name);
        json_put(node, "self", json_boolean(is_self));
        json_put(node, "hasRoom", json_boolean(json_bool_or(live, "hasRoom", false)));
        json_put(node, "sessions",
                 live ? json_integer((json_int_t)json_array_size(json_at(live, "sessions")))
                      : json_null());
    }
    http_reply_json(request, 200, json_sorted_values(nodes, SIZE_MAX, by_name, NULL));
}

bool api_nodes(struct server *server, struct request *request, struct error *err) {
    (void)err;
    if (server->fleet)
        peer_sessions_wait(server->fleet->roster, reply_nodes, request);
    else
        reply_nodes(request);
    return true;
}

static bool its_node_answers(const struct fleet *fleet, const char *id) {
    AUTO_FREE char *node = memory_format("%.*s", (int)strcspn(id, "-"), id);
    return peer_sessions_of_node(fleet->roster, node) != NULL;
}

/* A session that the catalog lacks is new, and so belongs on the first page. */
static void reply_sessions(void *user) {
    struct request *request = user;
    struct fleet *fleet = ((struct server *)request->owner)->fleet;
    bool is_first_page = !http_query(request, "before");
    bool wants_unended = text_listed(http_query(request, "status") ?: "", unended);
    json_auto_t *others = peer_sessions_sessions(fleet->roster), *shown = json_object(),
                *in_rows = json_object();
    struct search_filter filter;
    size_t index;
    json_t *each;
    search_filter_init(&filter, request->query);
    json_array_foreach (request->state, index, each) {
        const char *id = json_text_or(each, "record.id", "");
        json_object_set(in_rows, id, json_at(each, "record"));
        if (!wants_unended || !its_node_answers(fleet, id))
            json_object_set_new(shown, id, api_present_session(request, json_at(each, "record")));
    }
    json_array_foreach (others, index, each) {
        const json_t *record = json_at(each, "record");
        const char *id = json_text_or(record, "id", "");
        const json_t *row = json_object_get(in_rows, id);
        if ((row ? text_listed(json_text_or(row, "status", ""), unended) : is_first_page) &&
            api_may_see(request->key, record) && search_filter_matches(&filter, record))
            json_object_set_new(shown, id,
                                api_present_attended(request, record, json_at(each, "attention")));
    }
    http_reply_json(request, 200,
                    json_sorted_values(shown, (size_t)filter.limit, newest_first, fleet));
    search_filter_clear(&filter);
}

static void searched(void *user, json_t *rows, const struct error *failure) {
    struct request *request = user;
    const char *status = http_query(request, "status");
    request->state = json_incref(rows);
    if (failure)
        http_reply_error(request, failure);
    else if (status && !text_listed(status, unended))
        reply_sessions(request);
    else
        peer_sessions_wait(((struct server *)request->owner)->fleet->roster, reply_sessions,
                           request);
}

static void search(void *user, bool in_bucket, const struct error *failure) {
    (void)in_bucket;
    struct request *request = user;
    struct error err;
    if (failure ||
        !search_sessions(request->owner, request->key, request->query, searched, request, &err))
        http_reply_error(request, failure ?: &err);
}

/* The last page may have ended with a session that the catalog lacks. */
void overview_list_sessions(struct fleet *fleet, struct request *request) {
    const char *before = http_query(request, "before");
    if (before)
        archive_look_up(fleet, before, search, request);
    else
        search(request, false, NULL);
}
