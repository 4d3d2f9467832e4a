#include "orchestrator/session/monitor/quarantine.h"

#include "base/memory.h"
#include "base/site.h"
#include "base/url.h"

#define MAX_REACHED 5000 /* further sites count as new */

struct quarantine {
    struct session *session;
    char *reasons[FLAG_KINDS];
    json_t *reached; /* sites, as keys */
};

void quarantine_begin(struct quarantine *quarantine, enum flag_kind kind, const char *reason) {
    if (flags_action(quarantine->session, kind) > MONITOR_FLAG && !quarantine->reasons[kind])
        quarantine->reasons[kind] = memory_text(reason);
}

void quarantine_lift(struct quarantine *quarantine, enum flag_kind kind) {
    free(quarantine->reasons[kind]);
    quarantine->reasons[kind] = NULL;
}

void quarantine_note_reached(struct quarantine *quarantine, const char *host) {
    if (json_object_size(quarantine->reached) < MAX_REACHED)
        json_object_set_new(quarantine->reached, site_of_host(span_of(host)).name, json_true());
}

const char *quarantine_check_write(const struct quarantine *quarantine, enum flag_kind kind) {
    return quarantine->reasons[kind];
}

const char *quarantine_check_host(const struct quarantine *quarantine, enum flag_kind kind,
                                  const char *host) {
    const char *reason = quarantine->reasons[kind];
    return reason && !json_object_get(quarantine->reached, site_of_host(span_of(host)).name)
               ? reason
               : NULL;
}

const char *quarantine_check_request(const struct quarantine *quarantine, enum flag_kind kind,
                                     const struct paused_request *paused) {
    const char *reason = quarantine->reasons[kind];
    if (!reason || paused->is_navigation || !url_method_reads(paused->method))
        return reason;
    return quarantine_check_host(quarantine, kind, site_of_url(span_of(paused->url)).name);
}

struct quarantine *quarantine_new(struct session *session) {
    struct quarantine *quarantine = memory_new(sizeof *quarantine);
    *quarantine = (struct quarantine){session, .reached = json_object()};
    return quarantine;
}

static void destroy(void *user) {
    struct quarantine *quarantine = user;
    for (enum flag_kind kind = 0; kind < FLAG_KINDS; kind++)
        quarantine_lift(quarantine, kind);
    json_decref(quarantine->reached);
    free(quarantine);
}

const struct part quarantine_part = {.free = destroy};
