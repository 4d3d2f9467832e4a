#include "orchestrator/server/events/webhooks.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/loop.h"
#include "base/os/process.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/server/api/address.h"
#include "orchestrator/server/events/webhook_format.h"
#include "recorder/log/narrate.h"

#define CATALOG_RETRY_MS 5000

static const int retry_seconds[] = {1, 5, 30, 120, 600, 3600, 6 * 3600, 18 * 3600};

struct endpoint {
    struct server *server;
    const json_t *setting;
    struct digest name; /* of its URL, which may itself hold a secret */
    struct timer *due;
    json_t *delivery; /* the row that is being sent */
    bool busy;
};

struct webhooks {
    size_t count;
    struct endpoint endpoints[];
};

static void complain(const struct endpoint *endpoint, const char *what, struct span why) {
    struct span host = url_split(json_span(json_at(endpoint->setting, "url"))).host;
    log_error("webhook to %.*s: %s: %.*s", (int)host.len, host.data, what, (int)why.len, why.data);
}

static void recorded(void *user, json_t *rows, const struct error *failure) {
    (void)rows;
    struct endpoint *endpoint = user;
    endpoint->busy = false;
    timer_start(endpoint->due, failure ? CATALOG_RETRY_MS : 0);
}

static void sent(void *user, int status, struct span why) {
    struct endpoint *endpoint = user;
    json_auto_t *delivery = endpoint->delivery;
    size_t attempts = (size_t)json_int_or(delivery, "attempts", 0);
    bool again = status && attempts < COUNT(retry_seconds);
    if (status)
        complain(endpoint, again ? "it will be tried again" : "it is given up", why);
    if (again)
        catalog_run_unsynced(
            endpoint->server->catalog,
            "UPDATE deliveries SET attempts = attempts + 1, due_ms = ? WHERE number = ?",
            json_pack("[IO]", (json_int_t)clock_wall_ms() + 1000LL * retry_seconds[attempts],
                      json_at(delivery, "number")),
            recorded, endpoint);
    else
        catalog_run_unsynced(endpoint->server->catalog, "DELETE FROM deliveries WHERE number = ?",
                             json_pack("[O]", json_at(delivery, "number")), recorded, endpoint);
}

static void deliver(struct endpoint *endpoint, json_t *delivery) {
    const char *id = json_text_or(delivery, "id", ""), *body = json_text_or(delivery, "body", "");
    AUTO_FREE char *seconds = memory_format("%lld", (long long)clock_wall_ms() / 1000);
    AUTO_FREE char *signature =
        webhook_sign(json_span(json_at(endpoint->setting, "secret")), id, seconds, body);
    json_auto_t *order = json_pack(
        "{sO sO ss s[ooo]}", "uid", json_at(endpoint->server->settings, "sandboxUid"), "url",
        json_at(endpoint->setting, "url"), "body", body, "headers",
        json_sprintf("webhook-id: %s", id), json_sprintf("webhook-timestamp: %s", seconds),
        json_sprintf("webhook-signature: v1,%s", signature));
    AUTO_FREE char *text = json_compact(order);
    struct path program;
    struct error err;
    const char *argv[] = {program.text, "send", NULL};
    endpoint->delivery = json_incref(delivery);
    if (!process_find_helper("vitrine-webhook", &program, &err) ||
        !process_run_online(endpoint->server->loop, argv, span_of(text), -1, sent, endpoint, &err))
        sent(endpoint, 1, span_of(err.message));
}

static void found(void *user, json_t *rows, const struct error *failure) {
    struct endpoint *endpoint = user;
    json_t *delivery = json_array_get(rows, 0);
    int64_t wait_ms = json_int_or(delivery, "due_ms", 0) - clock_wall_ms();
    endpoint->busy = delivery && wait_ms <= 0;
    if (endpoint->busy)
        deliver(endpoint, delivery);
    else if (delivery || failure)
        timer_start(endpoint->due, failure ? CATALOG_RETRY_MS : wait_ms);
}

static void look(void *user) {
    struct endpoint *endpoint = user;
    if (endpoint->busy)
        return;
    endpoint->busy = true;
    catalog_run(endpoint->server->catalog,
                "SELECT * FROM deliveries WHERE endpoint = ? ORDER BY due_ms, number LIMIT 1",
                json_pack("[s]", endpoint->name.hex), found, endpoint);
}

static void queued(void *user, json_t *rows, const struct error *failure) {
    if (!json_array_size(rows))
        complain(user, "an event is dropped",
                 span_of(failure ? failure->message : "too many wait for this endpoint"));
    look(user);
}

/* Takes `data`. */
static void announce(struct server *server, const char *event, const json_t *record, json_t *data) {
    json_auto_t *message = json_pack("{ss ss so}", "type", event, "timestamp",
                                     clock_format(clock_wall_ms()).text, "data", data);
    if (!server->webhooks->count || !text_listed(event, webhook_events))
        return;
    AUTO_FREE char *base = address_public(server);
    json_object_set(data, "sessionId", json_at(record, "id"));
    json_object_set(data, "identity", json_at(record, "identity"));
    json_object_set(data, "key", json_at(record, "key"));
    json_object_set(data, "userMetadata", json_at(record, "userMetadata"));
    json_put(data, "consoleUrl",
             json_sprintf("%s/#/sessions/%s", base, json_text_at(record, "id")));
    char id[4 + 24 + 1] = "msg_";
    crypto_random_hex(id + 4, 24);
    for (size_t i = 0; i < server->webhooks->count; i++) {
        struct endpoint *endpoint = &server->webhooks->endpoints[i];
        const json_t *wanted = json_at(endpoint->setting, "events");
        if (!wanted || json_lists(wanted, event))
            catalog_run_unsynced(
                server->catalog,
                "INSERT INTO deliveries SELECT NULL, ?1, ?2, ?3, 0, ?4 "
                "WHERE (SELECT count(*) FROM deliveries WHERE endpoint = ?1) < ?5 RETURNING number",
                json_pack("[ssOIi]", endpoint->name.hex, id, message, (json_int_t)clock_wall_ms(),
                          WEBHOOKS_MAX_WAITING),
                queued, endpoint);
    }
}

void webhooks_session_event(struct server *server, const json_t *record, const json_t *note) {
    announce(server, json_text_or(note, "event", ""), record,
             json_pack("{sO* sO*}", "summary", json_at(note, "summary"), "entry",
                       json_at(note, "entry")));
}

void webhooks_session_ended(struct server *server, const json_t *record) {
    static const char *const shown[] = {"status",    "endReason", "endMessage", "sealed",
                                        "startedAt", "endedAt",   "usage"};
    json_t *data = json_pack(
        "{so}", "summary",
        json_sprintf("Session ended: %s", narrate_ending(json_text_or(record, "endReason", ""))));
    for (size_t i = 0; i < COUNT(shown); i++)
        json_object_set(data, shown[i], json_at(record, shown[i]));
    announce(server, "session.ended", record, data);
}

void webhooks_start(struct server *server) {
    const json_t *settings = json_at(server->settings, "webhooks");
    json_t *names = json_array();
    size_t count = json_array_size(settings);
    server->webhooks = memory_new(sizeof *server->webhooks + count * sizeof(struct endpoint));
    server->webhooks->count = count;
    for (size_t i = 0; i < count; i++) {
        struct endpoint *endpoint = &server->webhooks->endpoints[i];
        *endpoint = (struct endpoint){.server = server, .setting = json_array_get(settings, i)};
        endpoint->name = crypto_digest(json_span(json_at(endpoint->setting, "url")));
        endpoint->due = timer_new(server->loop, look, endpoint);
        timer_start(endpoint->due, 0);
        json_array_append_new(names, json_string(endpoint->name.hex));
    }
    catalog_run_unsynced(
        server->catalog,
        "DELETE FROM deliveries WHERE endpoint NOT IN (SELECT value FROM json_each(?))",
        json_pack("[o]", names), NULL, NULL);
}
