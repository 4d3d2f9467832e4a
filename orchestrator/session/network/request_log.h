/* Logs each request with its method, URL and outcome. Each leg of a redirect gets its own entry.
 *
 * A page reports its requests, and says whose script made them. The interceptor may refuse a
 * request before that report comes, so a refusal waits a moment for it, and the two make one entry.
 */
#pragma once
#include "orchestrator/session/browser/interceptor.h"
#include "orchestrator/session/page/script_attribution.h"

struct request_log;
extern const struct part request_log_part;

struct request_log_events {
    /* The entry of one leg has just been written. `id` is Network's, and `fields` has the entry's
     * method, resource and byScript. */
    void (*on_logged)(void *user, const char *id, const json_t *fields);
};

struct request_log *request_log_new(struct session *session, struct watchdog *watchdog,
                                    struct tabs *tabs, struct interceptor *interceptor,
                                    struct script_attribution *attribution);
void request_log_subscribe(struct request_log *log, const struct request_log_events *events,
                           void *user);

/* A client has supplied this request's response. */
void request_log_note_supplied(struct request_log *log, const char *network_id);
