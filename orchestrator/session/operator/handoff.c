#include "orchestrator/session/operator/handoff.h"

#include "base/clock.h"
#include "base/memory.h"
#include "orchestrator/session/core/journal.h"

#define REASON_LIMIT KIB
#define EXTENSION_MS 60000 /* of the timeout, each time that it finds a person in control */

struct handoff {
    struct session *session;
    json_t *pending;
    struct cdp_ticket *ticket;
    const struct cdp_client *asker;
    struct timer *timeout;
    struct subscribers subscribers;
};

void handoff_subscribe(struct handoff *handoff, const struct handoff_events *events, void *user) {
    subscribers_add(&handoff->subscribers, events, user);
}

json_t *handoff_pending(const struct handoff *handoff) {
    return handoff->pending;
}

/* `key` is NULL with a failure. */
static void reply(struct handoff *handoff, const char *key, const struct error *failure) {
    struct cdp_ticket *ticket = handoff->ticket;
    json_decref(take_json(&handoff->pending));
    handoff->ticket = NULL;
    handoff->asker = NULL;
    timer_stop(handoff->timeout);
    if (ticket)
        cdp_ticket_reply(ticket, key ? json_pack("{ss}", "key", key) : NULL, failure);
}

void handoff_complete(struct handoff *handoff, const char *key) {
    reply(handoff, key, NULL);
}

static void withdraw(struct handoff *handoff, const struct error *why) {
    journal_write(handoff->session->journal, &(struct action){"system", NULL, "relay", "handoff"},
                  json_pack("{ss ss}", "change", "withdraw", "reason", why->message));
    reply(handoff, NULL, why);
    SUBSCRIBERS_EMIT(&handoff->subscribers, handoff_events, on_changed);
}

/* A person who has come is not hurried. */
static void on_timeout(void *user) {
    struct handoff *handoff = user;
    if (session_holder(handoff->session))
        timer_start(handoff->timeout, EXTENSION_MS);
    else
        withdraw(handoff,
                 &(struct error){ERR_UNAVAILABLE, "nobody took control within timeoutSeconds"});
}

void handoff_note_client_left(struct handoff *handoff, const struct cdp_client *client) {
    if (handoff->asker == client)
        withdraw(handoff, &(struct error){ERR_UNAVAILABLE, "the client that asked has left"});
}

static bool begin(struct handoff *handoff, const struct cdp_command *command, struct error *err) {
    static const struct schema fields[] = {
        {.key = "reason", .type = SCHEMA_TEXT, .required = true, .max = REASON_LIMIT},
        {.key = "timeoutSeconds", .type = SCHEMA_INTEGER, .min = 1, .max = POLICY_MAX_SECONDS},
        {0},
    };
    static const struct schema params = {.type = SCHEMA_OBJECT, .fields = fields};
    struct journal *journal = handoff->session->journal;
    if (!schema_check(&params, command->params, err))
        return false;
    if (handoff->pending)
        return error_set(err, ERR_CONFLICT,
                         "a person has been asked for already; wait for that reply");
    json_auto_t *reason =
        journal_text(journal, json_span(json_at(command->params, "reason")), REASON_LIMIT);
    struct action action = {"agent", command_sender(command)->key, "relay", "handoff"};
    if (!journal_require(journal, &action, json_pack("{sO}", "reason", reason), err))
        return false;
    handoff->pending =
        json_pack("{sO ss}", "reason", reason, "since", clock_format(clock_wall_ms()).text);
    return true;
}

static bool answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    struct handoff *handoff = user;
    struct error err;
    if (!command_is(command, "Vitrine.requestHandoff"))
        return false;
    if (!begin(handoff, command, &err)) {
        cdp_ticket_reply(ticket, NULL, &err);
        return true;
    }
    handoff->ticket = ticket;
    handoff->asker = command->client;
    int64_t seconds = json_int_or(command->params, "timeoutSeconds", 0);
    if (seconds)
        timer_start(handoff->timeout, 1000 * seconds);
    SUBSCRIBERS_EMIT(&handoff->subscribers, handoff_events, on_changed);
    return true;
}

static void stop(void *user) {
    reply(user, NULL,
          &(struct error){ERR_UNAVAILABLE, "the session ended before control was handed back"});
}

struct handoff *handoff_new(struct session *session) {
    struct handoff *handoff = memory_new(sizeof *handoff);
    handoff->session = session;
    handoff->timeout = timer_new(session->loop, on_timeout, handoff);
    return handoff;
}

static void destroy(void *user) {
    struct handoff *handoff = user;
    timer_free(handoff->timeout);
    free(handoff);
}

const struct part handoff_part = {.stop = stop, .free = destroy};
const struct command_handler handoff_commands = {.answer = answer};
