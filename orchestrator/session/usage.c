#include "orchestrator/session/usage.h"

#include "base/memory.h"
#include "orchestrator/session/network.h"

struct usage {
    struct session *session;
};

json_t *usage_report(struct usage *usage) {
    const struct session *session = usage->session;
    json_t *report = json_pack("{sI sI}", "durationMs", (json_int_t)session_ms(session), "commands",
                               (json_int_t)session->command_count);
    network_add_usage(session->network, report);
    return report;
}

void usage_start(struct usage *usage) {
    (void)usage;
}

void usage_stop(struct usage *usage) {
    (void)usage;
}

struct usage *usage_new(struct session *session) {
    struct usage *usage = memory_new(sizeof *usage);
    usage->session = session;
    return usage;
}

void usage_free(struct usage *usage) {
    free(usage);
}
