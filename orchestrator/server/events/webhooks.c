#include "orchestrator/server/events/webhooks.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/process.h"
#include "base/url.h"
#include "orchestrator/data/webhook_format.h"
#include "recorder/log/narrate.h"

#define MAX_WAITING 10000 /* for each endpoint; past it, new events are dropped and logged */
#define OUTBOX_RETRY_MS 5000

static const int retry_seconds[] = {1, 5, 30, 120, 600, 3600, 6 * 3600, 18 * 3600};

struct endpoint {
    const struct webhooks *webhooks;
    const char *url, *secret;
    const json_t *events; /* an array of the names that it wants; NULL for all */
    struct digest name;   /* a hash of its URL, which may hold a secret */
    struct timer *due;
    bool is_busy;             /* it is reading the outbox, sending, or recording the outcome */
    int64_t number, attempts; /* of the delivery that is being sent */
};

struct webhooks {
    uv_loop_t *loop;
    struct outbox *outbox;
    uid_t sandbox_uid;
    char *base_url;
    size_t count;
    struct endpoint endpoints[];
};

static void log_trouble(const struct endpoint *endpoint, const char *what, struct span why) {
    struct span host = url_split(span_of(endpoint->url)).host;
    log_error("webhook to %.*s: %s: %.*s", (int)host.len, host.data, what, (int)why.len, why.data);
}

static void on_outcome_recorded(void *user, const struct error *failure) {
    struct endpoint *endpoint = user;
    endpoint->is_busy = false;
    timer_start(endpoint->due, failure ? OUTBOX_RETRY_MS : 0);
}

static void on_sent(void *user, int status, struct span why) {
    struct endpoint *endpoint = user;
    struct outbox *outbox = endpoint->webhooks->outbox;
    bool tries_again = status && (size_t)endpoint->attempts < COUNT(retry_seconds);
    if (status)
        log_trouble(endpoint, tries_again ? "it will be tried again" : "it is given up", why);
    if (!tries_again) {
        outbox_remove(outbox, endpoint->number, on_outcome_recorded, endpoint);
        return;
    }
    int64_t due_ms = clock_wall_ms() + 1000LL * retry_seconds[endpoint->attempts];
    outbox_postpone(outbox, endpoint->number, due_ms, on_outcome_recorded, endpoint);
}

static void deliver(struct endpoint *endpoint, const struct delivery *delivery) {
    const struct webhooks *webhooks = endpoint->webhooks;
    AUTO_FREE char *seconds = memory_format("%lld", (long long)clock_wall_ms() / 1000);
    AUTO_FREE char *signature =
        webhook_sign(span_of(endpoint->secret), delivery->id, seconds, delivery->body);
    json_t *headers = json_pack("[ooo]", json_sprintf("webhook-id: %s", delivery->id),
                                json_sprintf("webhook-timestamp: %s", seconds),
                                json_sprintf("webhook-signature: v1,%s", signature));
    json_auto_t *order = json_pack("{sI ss ss so}", "uid", (json_int_t)webhooks->sandbox_uid, "url",
                                   endpoint->url, "body", delivery->body, "headers", headers);
    AUTO_FREE char *text = json_compact(order);
    const char *argv[] = {"vitrine-webhook", "send", NULL};
    struct error err;
    endpoint->number = delivery->number;
    endpoint->attempts = delivery->attempts;
    if (!process_run_online(webhooks->loop, argv, span_of(text), -1, on_sent, endpoint, &err))
        on_sent(endpoint, 1, span_of(err.message));
}

static void on_first_found(void *user, const struct delivery *delivery,
                           const struct error *failure) {
    struct endpoint *endpoint = user;
    int64_t wait_ms = delivery ? delivery->due_ms - clock_wall_ms() : 0;
    if (delivery && wait_ms <= 0) {
        deliver(endpoint, delivery);
        return;
    }
    endpoint->is_busy = false;
    if (failure)
        timer_start(endpoint->due, OUTBOX_RETRY_MS);
    else if (delivery)
        timer_start(endpoint->due, wait_ms);
}

static void send_next(void *user) {
    struct endpoint *endpoint = user;
    if (endpoint->is_busy)
        return;
    endpoint->is_busy = true;
    outbox_first(endpoint->webhooks->outbox, endpoint->name.hex, on_first_found, endpoint);
}

static void on_added(void *endpoint, const struct error *failure) {
    if (failure)
        log_trouble(endpoint, "an event is dropped", span_of(failure->message));
    send_next(endpoint);
}

/* Takes `data`. */
static void announce(struct webhooks *webhooks, const char *event,
                     const struct active_session *session, json_t *data) {
    json_put(data, "sessionId", json_string(session->id));
    json_object_set(data, "identity", json_at(session->record, "identity"));
    json_object_set(data, "key", json_at(session->record, "key"));
    json_object_set(data, "userMetadata", json_at(session->record, "userMetadata"));
    json_put(data, "consoleUrl", json_sprintf("%s/#/sessions/%s", webhooks->base_url, session->id));
    json_auto_t *body = json_pack("{ss ss so}", "type", event, "timestamp",
                                  clock_format(clock_wall_ms()).text, "data", data);
    char id[4 + 24 + 1] = "msg_";
    crypto_random_hex(id + 4, 24);
    for (size_t i = 0; i < webhooks->count; i++) {
        struct endpoint *endpoint = &webhooks->endpoints[i];
        if (!endpoint->events || json_lists(endpoint->events, event))
            outbox_add(webhooks->outbox, endpoint->name.hex, id, body, MAX_WAITING, on_added,
                       endpoint);
    }
}

static void on_session_event(void *webhooks, struct active_session *session,
                             const json_t *message) {
    const char *event = json_text_or(message, "event", "");
    if (text_listed(event, webhook_events))
        announce(webhooks, event, session,
                 json_pack("{sO* sO*}", "summary", json_at(message, "summary"), "entry",
                           json_at(message, "entry")));
}

static void on_session_ended(void *webhooks, struct active_session *session) {
    static const char *const shown[] = {"status",    "endReason", "endMessage", "sealed",
                                        "startedAt", "endedAt",   "usage"};
    json_t *data = json_pack(
        "{so}", "summary", json_sprintf("Session ended: %s", narrate_ending(session->end_reason)));
    for (size_t i = 0; i < COUNT(shown); i++)
        json_object_set(data, shown[i], json_at(session->record, shown[i]));
    announce(webhooks, "session.ended", session, data);
}

static void endpoint_start(struct endpoint *endpoint, const struct webhooks *webhooks,
                           const json_t *setting) {
    *endpoint = (struct endpoint){.webhooks = webhooks,
                                  .url = json_text_at(setting, "url"),
                                  .secret = json_text_at(setting, "secret"),
                                  .events = json_at(setting, "events"),
                                  .due = timer_new(webhooks->loop, send_next, endpoint)};
    endpoint->name = crypto_digest(span_of(endpoint->url));
    timer_start(endpoint->due, 0);
}

void webhooks_start(uv_loop_t *loop, const struct settings *settings, const char *authority,
                    struct outbox *outbox, struct registry *registry) {
    static const struct registry_events events = {.on_event = on_session_event,
                                                  .on_ended = on_session_ended};
    size_t count = json_array_size(settings->webhooks);
    json_auto_t *names = json_array();
    if (count) {
        struct webhooks *webhooks = memory_new(sizeof *webhooks + count * sizeof(struct endpoint));
        *webhooks = (struct webhooks){loop, outbox, settings->sandbox.uid, .count = count};
        webhooks->base_url = settings->public_url ? memory_text(settings->public_url)
                                                  : memory_format("http://%s", authority);
        for (size_t i = 0; i < count; i++) {
            endpoint_start(&webhooks->endpoints[i], webhooks,
                           json_array_get(settings->webhooks, i));
            json_array_append_new(names, json_string(webhooks->endpoints[i].name.hex));
        }
        registry_subscribe(registry, &events, webhooks);
    }
    outbox_keep_only(outbox, names);
}
